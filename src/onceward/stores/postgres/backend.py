"""The tables, in the schema `onceward`. Each call is one statement."""

import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256

from onceward.kernel.errors import StoreError
from onceward.stores import errors, rows
from onceward.stores.postgres.owners import AdvisoryOwners
from onceward.stores.postgres.server import ConnectionLostError, Server, Session, lock_key

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# Logs and keys go by digests, which fit in an index however long the names are, in any encoding.
_TABLES = """
    CREATE TABLE onceward.store (onceward_format int NOT NULL, permit_key bytea NOT NULL);
    CREATE TABLE onceward.logs (log bytea PRIMARY KEY, name bytea NOT NULL, length bigint NOT NULL)
        WITH (fillfactor = 70);
    CREATE TABLE onceward.records (
        log bytea, position bigint, token bigint NOT NULL, record bytea NOT NULL,
        PRIMARY KEY (log, position));
    CREATE TABLE onceward.keys (key bytea, position bigint, PRIMARY KEY (key, position));
    CREATE TABLE onceward.checkpoints (log bytea PRIMARY KEY, checkpoint bytea NOT NULL);
    REVOKE ALL ON ALL TABLES IN SCHEMA onceward FROM PUBLIC"""
_SURVEY = """
    SELECT count(pg_class.oid), bool_or(relname = 'store' AND attname IS NOT NULL),
        count(pg_namespace.oid) > 0
    FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
    LEFT JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'onceward_format'
    WHERE nspname = 'onceward'"""

# Only the row that `grown` returns lets the record in. Keys come as one string of digests.
_TURN = "pg_advisory_xact_lock_shared($1::bigint) IS NOT NULL"
_BEGIN_LOG = f"INSERT INTO onceward.logs SELECT $2, $7, 1 WHERE {_TURN} ON CONFLICT DO NOTHING"
_GROW_LOG = f"UPDATE onceward.logs SET length = length + 1 WHERE log = $2 AND length = $3::bigint AND {_TURN}"
_ADD_KEYS = """, keys AS (
    INSERT INTO onceward.keys SELECT substr($6::bytea, at, 16), $3::bigint
    FROM grown, generate_series(1, length($6::bytea), 16) AS at)"""
_APPEND = """
    WITH grown AS ({} RETURNING log){}
    INSERT INTO onceward.records SELECT log, $3::bigint, $4::bigint, $5::bytea FROM grown RETURNING true"""
_APPEND_FIRST = _APPEND.format(_BEGIN_LOG, _ADD_KEYS)
_APPEND_NEXT = _APPEND.format(_GROW_LOG, _ADD_KEYS)
_APPEND_WITHOUT_KEYS = _APPEND.format(_GROW_LOG, "")
_NOTHING_NEW = """
    SELECT true FROM onceward.logs WHERE log = $1 AND length = $2::bigint AND NOT EXISTS (
        SELECT FROM generate_series(1, length($3::bytea), 16) AS at,
        LATERAL (SELECT FROM onceward.keys WHERE key = substr($3::bytea, at, 16) LIMIT 1) AS used)"""
_WAS_KEPT = (
    "SELECT true FROM onceward.records WHERE log = $1 AND position = $2::bigint AND token = $3::bigint"
)
_READ = """
    SELECT length, position, record FROM onceward.logs LEFT JOIN LATERAL (
        SELECT position, record FROM onceward.records
        WHERE log = $1 AND position >= $2::bigint AND length > $2::bigint ORDER BY position LIMIT $3::bigint
    ) AS page ON true WHERE log = $1 ORDER BY position"""
_FIND = """
    SELECT (SELECT record FROM onceward.records WHERE log = $1 AND position = keys.position)
    FROM onceward.keys WHERE key = $2 AND position < $3::bigint ORDER BY position DESC LIMIT 1"""
_SAVE = """
    INSERT INTO onceward.checkpoints SELECT log, $2 FROM onceward.logs WHERE log = $1
    ON CONFLICT (log) DO UPDATE SET checkpoint = excluded.checkpoint"""


def _digest(name: str, within: bytes = b"") -> bytes:
    return sha256(within + name.encode()).digest()[:16]


def _digests(keys: Sequence[str], log_id: bytes) -> bytes:
    return b"".join({_digest(key, log_id) for key in keys})


class PostgresBackend(AdvisoryOwners):
    def __init__(self, url: str, *, create: bool, lock_timeout: float):
        super().__init__(Server(url, lock_timeout))
        try:
            with self._server.session() as session:
                self.permit_key = self._open(session, create=create)
        except BaseException:
            self.close()
            raise

    def _open(self, session: Session, *, create: bool) -> bytes:
        """It tries only once, so that a wrong address or password is reported at once."""
        if self._schema_needed(session):
            if not create:
                raise errors.not_found(self._server)
            session.run("BEGIN")
            session.run("SELECT pg_advisory_xact_lock($1::bigint)", [lock_key("schema", "")])
            if schema := self._schema_needed(session):
                session.run(schema)
                key = secrets.token_bytes(32)
                session.run("INSERT INTO onceward.store VALUES ($1::bigint, $2)", [FORMAT_VERSION, key])
            session.run("COMMIT")
        if not (version := session.run("SELECT onceward_format FROM onceward.store")):
            raise errors.lost_key(self._server)
        errors.check_format(self._server, version[0][0], FORMAT_VERSION)
        if session.run("SHOW fsync")[0][0] != "on":
            logger.warning(
                "%s runs with fsync off, so a power cut can lose acknowledged writes", self._server
            )
        return bytes(session.run("SELECT permit_key FROM onceward.store")[0][0])

    def _schema_needed(self, session: Session) -> str | None:
        """What would make the store, unless it is there. Refuses, untouched, someone else's schema."""
        relations, is_ours, has_schema = session.run(_SURVEY)[0]
        if relations and not is_ours:
            raise errors.foreign(f"the schema onceward of {self._server}")
        # Even with IF NOT EXISTS, making a schema takes a right that its owner need not have.
        return None if relations else _TABLES if has_schema else f"CREATE SCHEMA onceward; {_TABLES}"

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        log_id, turn = _digest(log), lock_key("turn", log)
        values: list[int | bytes] = [
            turn,
            log_id,
            position,
            int.from_bytes(os.urandom(8), signed=True),
            record,
        ]
        if position == 0:
            statement = _APPEND_FIRST, [*values, _digests(keys, log_id), log.encode()]
        elif keys:
            statement = _APPEND_NEXT, [*values, _digests(keys, log_id)]
        else:
            statement = _APPEND_WITHOUT_KEYS, values
        with self._server.session() as session:
            if session.socket is None:
                self._server.run("SELECT")  # If this fails, nothing was sent and nothing is in doubt.
            try:
                return bool(session.run(*statement))
            except ConnectionLostError:
                pass
            # The first try may still be running. At most one of the two lands, and both carry the token.
            try:
                return bool(self._server.run(*statement) or self._server.run(_WAS_KEPT, values[1:4]))
            except StoreError as error:
                raise errors.unknown_write(log, error.detail) from None

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        if not (found := self._server.run(_READ, [_digest(log), position, limit])):
            return None
        page = [(at, record) for _, at, record in found if at is not None]
        return rows.page(log, self._server, page, position=position, limit=limit, length=found[0][0])

    def find(self, log: str, key: str, before: int) -> bytes | None:
        log_id = _digest(log)
        return rows.found(log, self._server, self._server.run(_FIND, [log_id, _digest(key, log_id), before]))

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        log_id = _digest(log)
        return bool(self._server.run(_NOTHING_NEW, [log_id, length, _digests(keys, log_id)]))

    def logs(self) -> Sequence[str]:
        return sorted(name.decode() for (name,) in self._server.run("SELECT name FROM onceward.logs"))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        self._server.run(_SAVE, [_digest(log), checkpoint])

    def load_checkpoint(self, log: str) -> bytes | None:
        found = self._server.run("SELECT checkpoint FROM onceward.checkpoints WHERE log = $1", [_digest(log)])
        return found[0][0] if found else None

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        """Appends share this lock, and the server grants it in the order asked."""
        key = [lock_key("turn", log)]
        with self._server.session() as session:
            self._server.run("SELECT pg_advisory_lock($1::bigint)", key)
            try:
                yield
            finally:
                try:
                    if session.socket is not None:
                        session.run("SELECT pg_advisory_unlock($1::bigint)", key)
                except StoreError:
                    session.close()

    def close(self) -> None:
        super().close()
        self._server.close()
