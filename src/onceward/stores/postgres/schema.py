"""The tables of each format, in the schema `onceward`, and how a store is made or brought up to date."""

import secrets

from onceward.stores import errors
from onceward.stores.backend import FORMAT
from onceward.stores.index import UNSTATED
from onceward.stores.postgres.names import lock_key
from onceward.stores.postgres.session import Session

KIND = "substring(name FOR position('/'::bytea IN name))"
# By format: what makes it from the one before. A new store goes through them all.
STEPS = {
    1: """
    CREATE TABLE onceward.store (onceward_format int NOT NULL, permit_key bytea NOT NULL);
    CREATE TABLE onceward.logs (log bytea PRIMARY KEY, name bytea NOT NULL, length bigint NOT NULL)
        WITH (fillfactor = 70);
    CREATE TABLE onceward.records (
        log bytea, position bigint, token bigint NOT NULL, record bytea NOT NULL,
        PRIMARY KEY (log, position));
    CREATE TABLE onceward.keys (key bytea, position bigint, PRIMARY KEY (key, position));
    CREATE TABLE onceward.checkpoints (log bytea PRIMARY KEY, checkpoint bytea NOT NULL);
    REVOKE ALL ON ALL TABLES IN SCHEMA onceward FROM PUBLIC""",
    # No new table, so that the grants on the old ones are still enough.
    # A worker of format 1 that is still connected leaves `keys` and `format` out, which now fails.
    # The planner's statistics would hold samples of what is later erased. Naming a column's type drops them.
    # Up to half a page, a record is cheapest as it is, in its own row.
    2: f"""
    ALTER TABLE onceward.store ADD erasures bigint NOT NULL DEFAULT 0, ADD scrubbed bigint NOT NULL DEFAULT 0,
        ADD identity bytea GENERATED ALWAYS AS (sha256(permit_key)) STORED;
    ALTER TABLE onceward.logs ADD state text NOT NULL DEFAULT '{UNSTATED}',
        ADD since bigint NOT NULL DEFAULT 0, ADD owner text NOT NULL DEFAULT '',
        ADD labels text[], ALTER name TYPE bytea;
    ALTER TABLE onceward.records ADD keys bytea NOT NULL DEFAULT '', ALTER record TYPE bytea;
    ALTER TABLE onceward.checkpoints ADD format smallint NOT NULL DEFAULT 1, ALTER checkpoint TYPE bytea;
    ALTER TABLE onceward.logs ALTER name SET STATISTICS 0, ALTER labels SET STATISTICS 0;
    ALTER TABLE onceward.records ALTER keys DROP DEFAULT, ALTER record SET STATISTICS 0;
    ALTER TABLE onceward.checkpoints ALTER format DROP DEFAULT, ALTER checkpoint SET STATISTICS 0;
    ALTER TABLE onceward.records SET (toast_tuple_target = 4080);
    CREATE INDEX logs_by_state ON onceward.logs ({KIND}, state, since);
    CREATE INDEX logs_by_label ON onceward.logs USING gin (labels) WITH (fastupdate = off)
        WHERE labels IS NOT NULL""",
}
_SURVEY = """
    SELECT count(pg_class.oid), bool_or(relname = 'store' AND attname IS NOT NULL),
        count(pg_namespace.oid) > 0
    FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
    LEFT JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'onceward_format'
    WHERE nspname = 'onceward'"""


def needed(session: Session) -> str | None:
    """What would make the store, unless it is there. Refuses, untouched, someone else's schema."""
    relations, is_ours, has_schema = session.run(_SURVEY)[0]
    if relations and not is_ours:
        raise errors.foreign(f"the schema onceward of {session}")
    # Even with IF NOT EXISTS, making a schema takes a right that its owner need not have.
    return None if relations else ";".join([*["CREATE SCHEMA onceward"] * (not has_schema), *STEPS.values()])


def make(session: Session) -> None:
    with session.transaction():
        session.run("SELECT pg_advisory_xact_lock($1::bigint)", [lock_key("schema", "")])
        if statements := needed(session):
            session.run(statements, None)
            session.run(
                "INSERT INTO onceward.store VALUES ($1::bigint, $2)", [FORMAT, secrets.token_bytes(32)]
            )


def format_of(session: Session) -> int:
    if not (found := session.run("SELECT onceward_format FROM onceward.store")):
        raise errors.lost_key(session)
    errors.check_format(session, found[0][0], FORMAT)
    return int(found[0][0])


def migrate(session: Session) -> None:
    """In one transaction, so that a kill leaves all of it or none."""
    if format_of(session) < FORMAT:
        with session.transaction():
            session.run("LOCK onceward.store, onceward.logs, onceward.records, onceward.checkpoints")
            for version in range(format_of(session) + 1, FORMAT + 1):
                session.run(f"{STEPS[version]}; UPDATE onceward.store SET onceward_format = {version}", None)
