"""Erases a log's rows, and then rewrites the tables, since a deleted row stays in their files."""

from functools import partial

from onceward.kernel.errors import StoreError
from onceward.stores.backoff import attempts
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import Session

ERASED = -1  # The length of a tombstone.
_TABLES = ("onceward.records", "onceward.checkpoints", "onceward.logs")  # The keys are only digests.

_TOMBSTONE = f"""
    UPDATE onceward.logs SET name = '', length = {ERASED}, state = '', since = 0, owner = '', labels = NULL
    WHERE log = $1 AND length IN ($2::bigint, {ERASED}) RETURNING true"""
_COUNT_IT = "UPDATE onceward.store SET erasures = erasures + 1"
_DELETE = f"""
    WITH gone AS (DELETE FROM onceward.records WHERE log = $1 RETURNING position, keys),
    keys AS (
        DELETE FROM onceward.keys USING gone, generate_series(1, length(gone.keys), 16) AS at
        WHERE key = substr(gone.keys, at, 16) AND keys.position = gone.position),
    checkpoint AS (DELETE FROM onceward.checkpoints WHERE log = $1)
    {_COUNT_IT}"""
BLANK = f"""
    WITH blanked AS (
        UPDATE onceward.records SET record = decode(repeat('00', length(record)), 'hex')
        WHERE log = $1 AND position IN (SELECT position FROM onceward.keys WHERE key = $2) RETURNING true)
    {_COUNT_IT} WHERE EXISTS (SELECT FROM blanked)"""

# With a transaction id that is later than that of each of those erasures.
_DUE = "SELECT erasures, txid_current() % 4294967296 FROM onceward.store WHERE scrubbed < erasures"
_AGE = "age($1::bigint::text::xid)"
_CAN_STILL_SEE_THEM = f"""
    SELECT FROM pg_stat_activity WHERE backend_type <> 'autovacuum worker' AND (
        age(backend_xid) > {_AGE}
        OR coalesce(datname, current_database()) = current_database() AND age(backend_xmin) > {_AGE})"""
# VACUUM FULL copies any row that an older transaction may want, and freezes only up to that transaction.
_IS_CLEAN = f"""
    SELECT age(relfrozenxid) <= {_AGE}, pg_has_role(relowner, 'USAGE'), relfilenode
    FROM pg_class WHERE oid = $2::text::regclass"""


def erase(log_id: bytes, length: int, session: Session) -> bool:
    """Two statements, so that the second sees a checkpoint that the first had to wait for."""
    with session.transaction():
        if is_erased := bool(session.run(_TOMBSTONE, [log_id, length])):
            session.run(_DELETE, [log_id])
    return is_erased


def scrub(server: Server) -> None:
    for erasures, now in server.run(_DUE):
        if all(server.run(_CAN_STILL_SEE_THEM, [now]) for _ in attempts(server.timeout, longest_pause=0.2)):
            raise _held_back(server)
        for table in _TABLES:
            server.run_alone(partial(_rewrite, table, now))
        server.run("UPDATE onceward.store SET scrubbed = greatest(scrubbed, $1::bigint)", [erasures])


def _rewrite(table: str, now: int, session: Session) -> None:
    *_, file_before = session.run(_IS_CLEAN, [now, table.encode()])[0]
    session.run(f"VACUUM FULL {table}", None)  # To a role that may not, it gives only a warning.
    is_clean, is_mine, file = session.run(_IS_CLEAN, [now, table.encode()])[0]
    if file == file_before and not is_mine:
        raise StoreError("store-read-only", f"{session}: only the owner of {table} can rewrite it")
    if not is_clean:
        raise _held_back(session)


def _held_back(where: object) -> StoreError:
    return StoreError(
        "store-unavailable",
        f"{where}: an older transaction, replication slot or standby still holds those rows",
    )
