"""Connections to one database: opened on demand, opened again when cut, and never used across a fork."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from queue import Empty, LifoQueue
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.patience import attempts

Rows = list[Any]

MAX_CONNECTIONS = 8
# Unless the URL says otherwise. They make a server that has vanished an error, not a wait without end.
CLIENT_DEFAULTS = {
    "fallback_application_name": "onceward",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# A setting that this server's version lacks is passed over.
_CONFIGURE = """
    SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
        ('lock_timeout', $1::text),
        ('default_transaction_isolation', 'read committed'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
        -- An owner may be idle for as long as its effect takes, but not outlive its host.
        ('idle_session_timeout', '0'),
        ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'),
        -- Plans are kept, and one made while a table was small must still suit it when it is large.
        ('enable_seqscan', 'off'), ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off')
    ) AS settings (name, wanted) USING (name)"""
_ERROR_CODES = {
    "55P03": "store-busy",
    "53100": "store-full",
    "25006": "store-read-only",
    **dict.fromkeys(("23505", "42P01", "XX001", "XX002"), "store-corrupted"),
}
_STRANGE_PREPARED_STATEMENT = ("42P05", "26000")
POOLER_ADVICE = "a connection pooler must be in session mode"


class ConnectionLostError(StoreError):
    """The connection could not be made, or broke. Whatever it was running may still have been committed."""


def lock_key(kind: str, name: str) -> int:
    return int.from_bytes(sha256(f"onceward {kind} {name}".encode()).digest()[:8], signed=True)


def parse_url(url: str) -> dict[str, Any]:
    """libpq quotes what it cannot parse, and takes part of an unescaped password for the host."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    with suppress(psycopg.Error, ValueError):
        if not {"@", "/", "?"} & set(credentials) and "\0" not in url:
            return conninfo_to_dict(url)
    raise StoreError(
        "invalid-store-url",
        "use postgresql://user:password@host:port/database?option=value, with libpq's options; "
        "percent-encode any of @ / ? & % and space within a part",
    )


class Session:
    """One connection, for one thread at a time."""

    def __init__(self, server: "Server"):
        self._server = server
        self._cursor: psycopg.RawCursor[Any] | None = None
        _sessions.add(self)

    @property
    def socket(self) -> int | None:
        return (
            self._cursor.connection.fileno() if self._cursor and not self._cursor.connection.closed else None
        )

    def run(self, sql: str, parameters: Sequence[object] | None = None) -> Rows:
        """One round trip, and one transaction. Without parameters, `sql` may be several statements."""
        try:
            cursor = self._cursor or self._connect()
            is_one = parameters is not None
            cursor.execute(sql.encode(), parameters, prepare=is_one, binary=is_one)
            return cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            # Only the primary message: the details can quote a record.
            detail = f"{self._server}: {error.diag.message_primary or ' '.join(str(error).split())}"
            if self.socket is None or error.diag.severity_nonlocalized in ("FATAL", "PANIC"):
                self.close()
                raise ConnectionLostError("store-unavailable", detail) from None
            if error.sqlstate in _STRANGE_PREPARED_STATEMENT:
                detail = f"{detail}; {POOLER_ADVICE}"
            raise StoreError(_ERROR_CODES.get(error.sqlstate or "", "store-unavailable"), detail) from None

    def _connect(self) -> "psycopg.RawCursor[Any]":
        connection = psycopg.connect(autocommit=True, **self._server.parameters)
        self._cursor = cursor = psycopg.RawCursor(connection)
        try:
            cursor.execute(_CONFIGURE, [str(max(1, round(self._server.timeout * 1000)))])
        except BaseException:
            self.close()
            raise
        return cursor

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor:
            cursor.connection.close()

    def abandon(self) -> None:
        """In a forked child. Saying goodbye would end the parent's session; keeping it would outlast it."""
        if (socket := self.socket) is not None:
            nowhere = os.open(os.devnull, os.O_RDWR)
            os.dup2(nowhere, socket)
            os.close(nowhere)
        self.close()


class Server:
    """Lends each thread a session."""

    def __init__(self, url: str, timeout: float):
        self.parameters: dict[str, Any] = CLIENT_DEFAULTS | parse_url(url)
        self.timeout = timeout
        self._start_afresh()
        _servers.add(self)

    def _start_afresh(self) -> None:
        self._borrowed = threading.local()
        self._idle: LifoQueue[Session] = LifoQueue()
        for _ in range(MAX_CONNECTIONS):
            self._idle.put(Session(self))

    def __str__(self) -> str:
        host, port, database = (self.parameters.get(part, "") for part in ("host", "port", "dbname"))
        return f"postgresql://{host}{f':{port}' if port else ''}/{database}"

    @contextmanager
    def session(self) -> Iterator[Session]:
        """While a thread has one, it gets the same one again."""
        borrowed, idle = self._borrowed, self._idle
        if session := getattr(borrowed, "session", None):
            yield session
            return
        try:
            borrowed.session = session = idle.get(timeout=self.timeout)
        except Empty:
            raise errors.busy(f"every connection to {self}", self.timeout) from None
        try:
            yield session
        except BaseException as error:
            if not isinstance(error, Exception):  # Interrupted, perhaps with a lock half taken.
                session.close()
            raise
        finally:
            borrowed.session = None
            idle.put(session)

    def reconnections(self) -> Iterator[None]:
        """One attempt, one more in case the connection was merely old, and then others until time is up."""
        yield
        yield from attempts(self.timeout, longest_pause=0.2)

    def run(self, sql: str, parameters: Sequence[object] = ()) -> Rows:
        """For a statement that is harmless to repeat."""
        with self.session() as session:
            for _ in self.reconnections():
                try:
                    return session.run(sql, parameters)
                except ConnectionLostError as error:
                    lost = error
        raise lost

    def close(self) -> None:
        with self._idle.mutex:
            for session in self._idle.queue:
                session.close()


_sessions: WeakSet[Session] = WeakSet()
_servers: WeakSet[Server] = WeakSet()


def _forget_in_child() -> None:
    for session in list(_sessions):
        session.abandon()
    for server in list(_servers):
        server._start_afresh()


os.register_at_fork(after_in_child=_forget_in_child)
