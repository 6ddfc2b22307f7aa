"""The tables, in the schema `onceward`. Each call is one statement."""

import logging
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from hashlib import sha256

from onceward.kernel.errors import StoreError
from onceward.stores import errors, rows
from onceward.stores.postgres.owners import AdvisoryOwners
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import ConnectionLostError, Parameters, Session, lock_key

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
REMEMBERED_LOGS = 4096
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
_MAY_WRITE = """pg_advisory_xact_lock_shared($1::bigint) IS NOT NULL
    AND (SELECT sha256(permit_key) FROM onceward.store) = $6"""
_BEGIN_LOG = f"INSERT INTO onceward.logs SELECT $2, $8, 1 WHERE {_MAY_WRITE} ON CONFLICT DO NOTHING"
_GROW_LOG = f"""
    UPDATE onceward.logs SET length = length + 1 WHERE log = $2 AND length = $3::bigint AND {_MAY_WRITE}"""
_ADD_KEYS = """, keys AS (
    INSERT INTO onceward.keys SELECT substr($7::bytea, at, 16), $3::bigint
    FROM grown, generate_series(1, length($7::bytea), 16) AS at)"""
_APPEND = """
    WITH grown AS ({} RETURNING log){}
    INSERT INTO onceward.records SELECT log, $3::bigint, $4::bigint, $5::bytea FROM grown RETURNING true"""
_APPEND_FIRST = _APPEND.format(_BEGIN_LOG, _ADD_KEYS)
_APPEND_NEXT = _APPEND.format(_GROW_LOG, _ADD_KEYS)
_APPEND_WITHOUT_KEYS = _APPEND.format(_GROW_LOG, "")
_NOTHING_NEW = """
    SELECT sha256(permit_key) FROM onceward.store, onceward.logs
    WHERE log = $1 AND length = $2::bigint AND NOT EXISTS (
        SELECT FROM generate_series(1, length($3::bytea), 16) AS at,
        LATERAL (SELECT FROM onceward.keys WHERE key = substr($3::bytea, at, 16) LIMIT 1) AS used)"""
_WAS_KEPT = (
    "SELECT true FROM onceward.records WHERE log = $1 AND position = $2::bigint AND token = $3::bigint"
)
# Locking a row is a write to the WAL, so this commit waits until the standby has all that came before it.
_AWAIT_STANDBY = "SELECT FROM onceward.logs WHERE log = $1 FOR KEY SHARE"
_READ = """
    SELECT sha256(permit_key), current_setting('synchronous_standby_names') <> '', length, position, record
    FROM onceward.store LEFT JOIN onceward.logs ON log = $1 LEFT JOIN LATERAL (
        SELECT position, record FROM onceward.records
        WHERE log = $1 AND position >= $2::bigint AND length > $2::bigint ORDER BY position LIMIT $3::bigint
    ) AS page ON true ORDER BY position"""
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
        self._replicated: dict[bytes, int] = {}  # By log: a length that the standby is known to have.
        try:
            self.permit_key = self._server.use(partial(self._open, create=create))
        except BaseException:
            self.close()
            raise
        self._identity = sha256(self.permit_key).digest()

    def _open(self, session: Session, *, create: bool) -> bytes:
        """It connects only once, so that a wrong address or password is reported at once."""
        if session.socket is not None:
            with suppress(
                ConnectionLostError
            ):  # Another backend left it open, and it may have been cut since.
                session.run("SELECT")
        if self._schema_needed(session):
            if not create:
                raise errors.not_found(self._server)
            session.run("BEGIN")
            session.run("SELECT pg_advisory_xact_lock($1::bigint)", [lock_key("schema", "")])
            if schema := self._schema_needed(session):
                session.run(schema, None)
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
            self._identity,
        ]
        if position == 0:
            statement = _APPEND_FIRST, [*values, _digests(keys, log_id), log.encode()]
        elif keys:
            statement = _APPEND_NEXT, [*values, _digests(keys, log_id)]
        else:
            statement = _APPEND_WITHOUT_KEYS, values
        if is_kept := self._server.write(log, partial(self._append, log, statement, time.monotonic())):
            self._note_replicated(log_id, position + 1)
        return is_kept

    def _append(self, log: str, statement: tuple[str, Parameters], began: float, session: Session) -> bool:
        insist, values = self._server.insist, statement[1]
        if session.has_news():  # It is closed, or was cut while it lay idle.
            insist(lambda: session.run("SELECT"), began)  # If this fails, nothing is in doubt.
        try:
            return bool(session.run(*statement))
        except ConnectionLostError:
            pass

        def settle() -> bool:
            """The first try may still be running. At most one of the two lands, and both carry the token."""
            if session.run(*statement):
                return True
            if is_kept := bool(session.run(_WAS_KEPT, values[1:4])):
                self._await_standby(session, _digest(log))
            return is_kept

        try:
            return insist(settle, time.monotonic())
        except StoreError as error:
            raise errors.unknown_write(log, error.detail) from None

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        if not (found := self._server.run(_READ, [log_id := _digest(log), position, limit])):
            raise errors.lost_key(self._server)
        identity, has_standby, length, _, _ = found[0]
        if identity != self._identity:
            raise StoreError(
                "store-not-found", f"the store at {self._server} was replaced by another after it was opened"
            )
        if length is None:
            return None
        if has_standby and length > self._replicated.get(log_id, 0):
            self._vouch_for(log_id, length)
        page = [(at, record) for *_, at, record in found if at is not None]
        return rows.page(log, self._server, page, position=position, limit=limit, length=length)

    def _vouch_for(self, log_id: bytes, length: int) -> None:
        """A commit whose wait for the standby was cut short is visible, though a failover would undo it."""
        server, began = self._server, time.monotonic()
        try:
            server.use(lambda session: server.insist(partial(self._await_standby, session, log_id), began))
        except StoreError as error:
            if error.code != "store-read-only":  # An onlooker cannot ask, but nor can it act.
                raise
        self._note_replicated(log_id, length)

    def _await_standby(self, session: Session, log_id: bytes) -> None:
        session.run(_AWAIT_STANDBY, [log_id], patience=max(self._server.timeout, 1))

    def _note_replicated(self, log_id: bytes, length: int) -> None:
        if len(self._replicated) > REMEMBERED_LOGS:
            self._replicated = {}
        self._replicated[log_id] = length

    def find(self, log: str, key: str, before: int) -> bytes | None:
        log_id = _digest(log)
        return rows.found(log, self._server, self._server.run(_FIND, [log_id, _digest(key, log_id), before]))

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        log_id = _digest(log)
        return self._server.run(_NOTHING_NEW, [log_id, length, _digests(keys, log_id)]) == [(self._identity,)]

    def logs(self) -> Sequence[str]:
        return sorted(name.decode() for (name,) in self._server.run("SELECT name FROM onceward.logs"))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        self._server.run(_SAVE, [_digest(log), checkpoint])

    def load_checkpoint(self, log: str) -> bytes | None:
        found = self._server.run("SELECT checkpoint FROM onceward.checkpoints WHERE log = $1", [_digest(log)])
        return found[0][0] if found else None

    def turn(self, log: str) -> AbstractContextManager[object]:
        return self._server.turn(log, time.monotonic())
