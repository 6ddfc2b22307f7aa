"""An append is one statement and one commit, which the threads of a process share when they can.

A shared commit decides only what it kept. Any other append in it is then made alone, so that each has its
own wait for a lock, its own error and its own verdict.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.index import NO_ENTRY, IndexEntry
from onceward.stores.postgres.names import key_ids, log_id
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import BIGINT, BYTEA, TEXT, ConnectionLostError, Session, array
from onceward.stores.postgres.standby import Standby

LARGEST_SHARED = 64 * 1024  # Bytes. Writing more costs more than a commit does.

# The parameters of every statement here, of which each takes as many as it needs:
#   $1 the store's identity   $2 the token   $3 the turn's lock   $4 the log   $5 the position   $6 the record
#   $7 the keys, as one string of digests   $8, $9, $10 the index entry   $11 the log's name   $12 its labels
_IS_THIS_STORE = "(SELECT identity FROM onceward.store) = $1"
_MAY_WRITE = f"pg_advisory_xact_lock_shared($3::bigint) IS NOT NULL AND {_IS_THIS_STORE}"
_EACH_KEY = "substr({0}, generate_series(1, length({0}), 16), 16)"
_LABELS = "string_to_array(nullif({}, ''), ',')"
_BEGIN_LOG = f"""
    INSERT INTO onceward.logs SELECT $4, $11, 1, $8::text, $9::bigint, $10::text, {_LABELS.format("$12")}
    WHERE {_MAY_WRITE} ON CONFLICT DO NOTHING"""
_GROW_LOG = f"""
    UPDATE onceward.logs SET length = length + 1 {{}}
    WHERE log = $4 AND length = $5::bigint AND {_MAY_WRITE}"""
_MOVE_LOG = _GROW_LOG.format(", state = $8::text, since = $9::bigint, owner = $10::text")
_ADD_KEYS = f", keys AS (INSERT INTO onceward.keys SELECT {_EACH_KEY.format('$7::bytea')}, $5 FROM grown)"
# Only the row that `grown` returns lets the record in.
_APPEND = """
    WITH grown AS ({} RETURNING log){}
    INSERT INTO onceward.records SELECT log, $5::bigint, $2::bigint, $6::bytea, $7::bytea FROM grown"""
# By the number of parameters, and by whether there are keys: the server pays for a part that does nothing.
_ALONE = {
    (count, has_keys): _APPEND.format(change, _ADD_KEYS * has_keys)
    for count, change in ((7, _GROW_LOG.format("")), (10, _MOVE_LOG), (12, _BEGIN_LOG))
    for has_keys in (False, True)
}

# From $3 on they are arrays. There is no join, so no plan can read a whole table. It passes over a log whose
# turn is taken, and soon gives up on any other lock of a row, since that concerns only one of its callers.
_AT = "array_position($4::bytea[], log)"
_MAY_SHARE = f"""{_IS_THIS_STORE} AND (SELECT set_config('lock_timeout', '50ms', true)) IS NOT NULL
        AND pg_try_advisory_xact_lock_shared(($3::bigint[])[{_AT}])"""
_TOGETHER = f"""
    WITH grown AS (
        UPDATE onceward.logs SET length = length + 1, state = coalesce(($8::text[])[{_AT}], state),
            since = coalesce(($9::bigint[])[{_AT}], since), owner = coalesce(($10::text[])[{_AT}], owner)
        WHERE log = ANY($4) AND length = ($5::bigint[])[{_AT}] AND {_MAY_SHARE} RETURNING log),
    begun AS (
        INSERT INTO onceward.logs
        SELECT log, ($11::bytea[])[at], 1, $8[at], $9[at], $10[at], {_LABELS.format("($12::text[])[at]")}
        FROM (SELECT $4[at] AS log, at FROM unnest(array_positions($5, 0)) AS at) AS first
        WHERE {_MAY_SHARE} ON CONFLICT DO NOTHING RETURNING log),
    kept AS (SELECT log, {_AT} AS at FROM (TABLE grown UNION ALL TABLE begun) AS either),
    keys AS (INSERT INTO onceward.keys SELECT {_EACH_KEY.format("($7::bytea[])[at]")}, $5[at] FROM kept)
    INSERT INTO onceward.records SELECT log, $5[at], $2::bigint, ($6::bytea[])[at], ($7::bytea[])[at]
    FROM kept RETURNING log"""
_ARRAYS = BIGINT, BYTEA, BIGINT, BYTEA, BYTEA, TEXT, BIGINT, TEXT, BYTEA, TEXT
_WAS_KEPT = "SELECT FROM onceward.records WHERE log = $1 AND position = $2::bigint AND token = $3::bigint"


class Append:
    def __init__(
        self,
        log: str,
        turn: bytes,
        position: int,
        record: bytes,
        keys: Sequence[str],
        entry: IndexEntry | None,
    ):
        self.log, self.log_id, self.position, self.has_keys = log, log_id(log), position, bool(keys)
        self.token = b""  # Of a try that may have landed.
        digests = b"".join(key_ids(log, keys)) if keys else b""
        self.values = [turn, self.log_id, position.to_bytes(8, signed=True), record, digests]  # From $3 on.
        if entry := entry or (None if position else NO_ENTRY):
            self.values += entry.state.encode(), entry.since_ms.to_bytes(8, signed=True), entry.owner.encode()
            if not position:
                self.values += log.encode(), ",".join(entry.labels).encode()


class Appender:
    def __init__(self, server: Server, standby: Standby, permit_key: bytes):
        self._server, self._standby, self._identity = server, standby, sha256(permit_key).digest()
        self._groups = server.groups("append", permit_key)

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None
    ) -> bool:
        append = Append(log, self._server.pool.queue(log).turn, position, record, keys, entry)
        if self._server.may_share() and len(record) <= LARGEST_SHARED:
            is_kept = self._groups.ask(append, self._alone, self._together)
        else:
            is_kept = self._alone(append)
        if is_kept:
            self._standby.note(log, position + 1)
        return is_kept

    def _alone(self, append: Append) -> bool:
        if append.token:
            return self._server.use(partial(self._settle, append))
        return self._server.write(append.log, partial(self._try, append, time.monotonic()))

    def _try(self, append: Append, began: float, session: Session) -> bool:
        if session.has_news():  # It is closed, or was cut while it lay idle.
            self._server.insist(lambda: session.run("SELECT"), began)  # If this fails, nothing is in doubt.
        append.token = os.urandom(8)
        try:
            return self._send(append, session)
        except ConnectionLostError:
            return self._settle(append, session)

    def _send(self, append: Append, session: Session) -> bool:
        values = [self._identity, append.token, *append.values]
        return bool(session.count(_ALONE[len(values), append.has_keys], values))

    def _settle(self, append: Append, session: Session) -> bool:
        """The first try may still be running. At most one of the two lands, and both carry the token."""

        def attempt() -> bool:
            if self._send(append, session):
                return True
            if is_kept := bool(session.count(_WAS_KEPT, [append.log_id, append.position, append.token])):
                self._standby.wait(append.log, session)
            return is_kept

        try:
            return self._server.insist(attempt, time.monotonic())
        except StoreError as error:
            raise errors.unknown_write(append.log, error.detail) from None

    def _together(self, appends: Sequence[Append]) -> Sequence[bool | None]:
        """The first for each log, in the order of the logs, which is the one that other processes lock in."""
        firsts = {it.log_id: it for it in reversed(appends)}
        with suppress(ConnectionLostError):
            self._server.use(partial(self._send_together, [firsts[it] for it in sorted(firsts)]))
            return [True if it.token else None for it in appends]
        return ()

    def _send_together(self, appends: Sequence[Append], session: Session) -> None:
        """If it returns, those that were kept have a token. If it raises, those that may have been."""
        token = os.urandom(8)
        columns = zip(*(it.values + [None] * (len(_ARRAYS) - len(it.values)) for it in appends), strict=True)
        values = [self._identity, token, *map(array, _ARRAYS, columns)]
        try:
            if session.has_news():
                session.run("SELECT")
            for it in appends:
                it.token = token
            kept = session.run(_TOGETHER, values)
        except ConnectionLostError:
            raise
        except StoreError:
            kept = []
        for it in appends:
            if (it.log_id,) not in kept:
                it.token = b""
