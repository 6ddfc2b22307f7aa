"""Logs in the tables of the schema `onceward`. Each read and each append is one statement."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from hashlib import sha256

from onceward.kernel.errors import StoreError
from onceward.stores import errors, rows
from onceward.stores.backend import FORMAT
from onceward.stores.index import NO_ENTRY, IndexEntry, Query, kind_of
from onceward.stores.postgres import erasing, schema
from onceward.stores.postgres.erasing import ERASED
from onceward.stores.postgres.owners import AdvisoryOwners
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import ConnectionLostError, Parameters, Session, lock_key

logger = logging.getLogger(__name__)

REMEMBERED_LOGS = 4096

# Only the row that `grown` returns lets the record in. Keys come as one string of digests.
_MAY_WRITE = """pg_advisory_xact_lock_shared($1::bigint) IS NOT NULL
    AND (SELECT sha256(permit_key) FROM onceward.store) = $6"""
_BEGIN_LOG = f"""
    INSERT INTO onceward.logs
    SELECT $2, $11, 1, $8::text, $9::bigint, $10::text, string_to_array(nullif($12::text, ''), ',')
    WHERE {_MAY_WRITE} ON CONFLICT DO NOTHING"""
_GROW_LOG = f"""
    UPDATE onceward.logs SET length = length + 1 {{}}
    WHERE log = $2 AND length = $3::bigint AND {_MAY_WRITE}"""
_ADD_KEYS = """, keys AS (
    INSERT INTO onceward.keys SELECT substr($7::bytea, at, 16), $3::bigint
    FROM grown, generate_series(1, length($7::bytea), 16) AS at)"""
_APPEND = """
    WITH grown AS ({} RETURNING log){}
    INSERT INTO onceward.records SELECT log, $3::bigint, $4::bigint, $5::bytea, $7::bytea FROM grown
    RETURNING true"""
_APPEND_FIRST = _APPEND.format(_BEGIN_LOG, _ADD_KEYS)
_APPEND_WITH_ENTRY = _APPEND.format(
    _GROW_LOG.format(", state = $8::text, since = $9::bigint, owner = $10::text"), _ADD_KEYS
)
_APPEND_NEXT = _APPEND.format(_GROW_LOG.format(""), _ADD_KEYS)
_APPEND_WITHOUT_KEYS = _APPEND.format(_GROW_LOG.format(""), "")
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
    SELECT length, position, (SELECT record FROM onceward.records WHERE log = $1 AND position = last.position)
    FROM onceward.logs LEFT JOIN (
        SELECT position FROM onceward.keys WHERE key = $2 AND position < $3::bigint
        ORDER BY position DESC LIMIT 1
    ) AS last ON true WHERE log = $1"""
# The row's lock makes it wait for an erasure, and an erasure for it.
_SAVE = f"""
    INSERT INTO onceward.checkpoints
    SELECT log, $2, {FORMAT} FROM onceward.logs WHERE log = $1 AND length <> {ERASED} FOR SHARE
    ON CONFLICT (log) DO UPDATE SET checkpoint = excluded.checkpoint"""
_SEARCH = f"""
    SELECT found.* FROM unnest(string_to_array($3::text, ',')) AS wanted, LATERAL (
        SELECT name, state, since, owner FROM {{}} WHERE {schema.KIND} = $1 AND state = wanted
        AND since <= $4::bigint AND substring(name FOR length($2::bytea)) = $2
        ORDER BY since DESC LIMIT $5::bigint
    ) AS found"""
_SEARCH_BY_STATE = _SEARCH.format("onceward.logs")
_SEARCH_BY_LABEL = f"""
    WITH labelled AS MATERIALIZED (SELECT * FROM onceward.logs WHERE labels @> string_to_array($6::text, ','))
    {_SEARCH.format("labelled")}"""


def _digest(name: str, within: bytes = b"") -> bytes:
    return sha256(within + name.encode()).digest()[:16]


def _digests(keys: Sequence[str], log_id: bytes) -> bytes:
    return b"".join({_digest(key, log_id) for key in keys})


def _columns(entry: IndexEntry) -> Parameters:
    return entry.state.encode(), entry.since_ms, entry.owner.encode()


def _words(words: Iterable[str]) -> bytes:
    return ",".join(words).encode()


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
        if schema.needed(session):
            if not create:
                raise errors.not_found(self._server)
            schema.make(session)
        self._format = schema.format_of(session)
        if session.run("SHOW fsync")[0][0] != "on":
            logger.warning(
                "%s runs with fsync off, so a power cut can lose acknowledged writes", self._server
            )
        return bytes(session.run("SELECT permit_key FROM onceward.store")[0][0])

    def migrate(self) -> None:
        if self._format < FORMAT:
            try:
                self._server.run_alone(schema.migrate)
            except StoreError as error:
                if error.code != "store-read-only":
                    raise
                advice = f"run `onceward migrate` as the owner of its tables, to bring it to format {FORMAT}"
                raise StoreError(error.code, f"{error.detail}; {advice}") from None
            self._format = FORMAT

    def _is_up_to_date(self) -> bool:
        if self._format < FORMAT:
            self._format = self._server.repeat(schema.format_of)  # Someone else may have migrated it.
        return self._format == FORMAT

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        self.migrate()
        log_id, turn = _digest(log), lock_key("turn", log)
        values: list[int | bytes] = [
            turn,
            log_id,
            position,
            int.from_bytes(os.urandom(8), signed=True),
            record,
            self._identity,
            _digests(keys, log_id),
        ]
        if position == 0:
            entry = entry or NO_ENTRY
            statement = _APPEND_FIRST, [*values, *_columns(entry), log.encode(), _words(entry.labels)]
        elif entry:
            statement = _APPEND_WITH_ENTRY, [*values, *_columns(entry)]
        else:
            statement = _APPEND_NEXT if keys else _APPEND_WITHOUT_KEYS, values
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
        if length == ERASED:
            raise errors.Erased(log)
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
        found = self._server.run(_FIND, [log_id, _digest(key, log_id), before])
        if found and found[0][0] == ERASED:
            raise errors.Erased(log)
        return rows.found(log, self._server, [it[1:] for it in found])

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        log_id = _digest(log)
        return self._server.run(_NOTHING_NEW, [log_id, length, _digests(keys, log_id)]) == [(self._identity,)]

    def logs(self) -> Sequence[str]:
        names = self._server.run(f"SELECT name FROM onceward.logs WHERE length <> {ERASED}")
        return sorted(name.decode() for (name,) in names)

    def search(self, query: Query) -> Mapping[str, IndexEntry] | None:
        if not self._is_up_to_date():
            return None
        prefix, states, labels, *bounds = query
        values: Parameters = [kind_of(prefix).encode(), prefix.encode(), _words(states), *bounds]
        statement = (_SEARCH_BY_LABEL, [*values, _words(labels)]) if labels else (_SEARCH_BY_STATE, values)
        return {name.decode(): IndexEntry(*entry) for name, *entry in self._server.run(*statement)}

    def erase(self, log: str, length: int) -> bool:
        self.migrate()
        return self._server.repeat(partial(erasing.erase, _digest(log), length))

    def blank(self, log: str, key: str) -> None:
        self.migrate()
        self._server.run(erasing.BLANK, [log_id := _digest(log), _digest(key, log_id)])

    def scrub(self) -> None:
        if self._is_up_to_date():
            erasing.scrub(self._server)

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        self.migrate()
        self._server.run(_SAVE, [_digest(log), checkpoint])

    def load_checkpoint(self, log: str) -> bytes | None:
        found = self._server.run("SELECT checkpoint FROM onceward.checkpoints WHERE log = $1", [_digest(log)])
        return found[0][0] if found else None

    def turn(self, log: str) -> AbstractContextManager[object]:
        return self._server.turn(log, time.monotonic())
