"""Connections to one database: opened on demand, opened again when cut, and never used across a fork."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from hashlib import sha256
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg import generators
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.patience import attempts

Rows = list[Any]
Parameters = Sequence[int | bytes]  # A statement casts each int to bigint.

_BINARY = Format.BINARY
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


def _result(connection: psycopg.Connection[Any]) -> PGresult:
    results: list[PGresult] = connection.wait(generators.execute(connection.pgconn))
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result, connection.info.encoding)
    return results[0]


class Session:
    """One connection, for one thread at a time."""

    def __init__(self, server: "Server"):
        self._server = server
        self._connection: psycopg.Connection[Any] | None = None
        self._prepared: dict[str, bytes] = {}
        self.socket: int | None = None
        _sessions.add(self)

    def run(self, sql: str, parameters: Parameters | None = None) -> Rows:
        """One round trip, and one transaction. Without parameters, `sql` may be several statements."""
        try:
            connection = self._connection or self._connect()
            if parameters is None:
                cursor = connection.execute(sql.encode(), prepare=False)
                return cursor.fetchall() if cursor.description else []
            return self._run_prepared(connection, sql, parameters)
        except psycopg.Error as error:
            # Only the primary message: the details can quote a record.
            detail = f"{self._server}: {error.diag.message_primary or ' '.join(str(error).split())}"
            is_cut = self._connection is None or self._connection.closed
            if is_cut or error.diag.severity_nonlocalized in ("FATAL", "PANIC"):
                self.close()
                raise ConnectionLostError("store-unavailable", detail) from None
            if error.sqlstate in _STRANGE_PREPARED_STATEMENT:
                detail = f"{detail}; {POOLER_ADVICE}"
            raise StoreError(_ERROR_CODES.get(error.sqlstate or "", "store-unavailable"), detail) from None

    def _run_prepared(self, connection: psycopg.Connection[Any], sql: str, parameters: Parameters) -> Rows:
        """Beneath psycopg's cursors, which would add a sixth to the cost of a commit."""
        wire = connection.pgconn
        if (name := self._prepared.get(sql)) is None:
            wire.send_prepare(name := b"onceward_%d" % len(self._prepared), sql.encode())
            _result(connection)
            self._prepared[sql] = name
        values = [it.to_bytes(8, signed=True) if isinstance(it, int) else it for it in parameters]
        wire.send_query_prepared(name, values, [_BINARY] * len(values), _BINARY)
        result = _result(connection)
        self._rows.set_pgresult(result)
        return self._rows.load_rows(0, result.ntuples, tuple) if result.ntuples else []

    def _connect(self) -> psycopg.Connection[Any]:
        self._connection = connection = psycopg.connect(autocommit=True, **self._server.parameters)
        self.socket, self._prepared, self._rows = connection.fileno(), {}, Transformer(connection)
        try:
            self._run_prepared(connection, _CONFIGURE, [b"%d" % max(1, round(self._server.timeout * 1000))])
        except BaseException:
            self.close()
            raise
        return connection

    def close(self) -> None:
        connection, self._connection, self.socket = self._connection, None, None
        if connection:
            connection.close()

    def abandon(self) -> None:
        """In a forked child. Saying goodbye would end the parent's session; keeping it would outlast it."""
        if (socket := self.socket) is not None:
            nowhere = os.open(os.devnull, os.O_RDWR)
            os.dup2(nowhere, socket)
            os.close(nowhere)
        self.close()


class _Loan(threading.local):
    """`with loan as session:` lends a thread a session. While it has one, it gets the same one again."""

    session: Session
    depth = 0

    def __init__(self, server: "Server", idle: list[Session], vacancies: SimpleQueue[None]):
        self._server, self._idle, self._vacancies = server, idle, vacancies

    def __enter__(self) -> Session:
        if not self.depth:
            try:
                self._vacancies.get(timeout=self._server.timeout)
            except Empty:
                raise errors.busy(f"every connection to {self._server}", self._server.timeout) from None
            with self._server.lending:
                self.session = self._idle.pop()
        self.depth += 1
        return self.session

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.depth -= 1
        if not self.depth:
            if error and not isinstance(error, Exception):  # Interrupted, perhaps with a lock half taken.
                self.session.close()
            self._idle.append(self.session)
            self._vacancies.put(None)


class Server:
    """Lends each thread a session."""

    def __init__(self, url: str, timeout: float):
        self.parameters: dict[str, Any] = CLIENT_DEFAULTS | parse_url(url)
        self.timeout = timeout
        self._start_afresh()
        _servers.add(self)

    def _start_afresh(self) -> None:
        self.lending = threading.Lock()
        self._idle = [Session(self) for _ in range(MAX_CONNECTIONS)]  # The last used is lent first.
        vacancies: SimpleQueue[None] = SimpleQueue()
        for _ in self._idle:
            vacancies.put(None)
        self._loan = _Loan(self, self._idle, vacancies)

    def __str__(self) -> str:
        host, port, database = (self.parameters.get(part, "") for part in ("host", "port", "dbname"))
        return f"postgresql://{host}{f':{port}' if port else ''}/{database}"

    def session(self) -> AbstractContextManager[Session]:
        return self._loan

    def reconnections(self) -> Iterator[None]:
        """One attempt, one more in case the connection was merely old, and then others until time is up."""
        yield
        yield from attempts(self.timeout, longest_pause=0.2)

    def run(self, sql: str, parameters: Parameters = ()) -> Rows:
        """For a statement that is harmless to repeat."""
        with self.session() as session:
            for _ in self.reconnections():
                try:
                    return session.run(sql, parameters)
                except ConnectionLostError as error:
                    lost = error
        raise lost

    def close(self) -> None:
        with self.lending:
            for session in self._idle:
                session.close()


_sessions: WeakSet[Session] = WeakSet()
_servers: WeakSet[Server] = WeakSet()


def _forget_in_child() -> None:
    for session in list(_sessions):
        session.abandon()
    for server in list(_servers):
        server._start_afresh()


os.register_at_fork(after_in_child=_forget_in_child)
