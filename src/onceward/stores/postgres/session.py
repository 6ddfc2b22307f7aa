"""One connection: opened on demand, closed by whatever interrupts it, and never used across a fork."""

import os
import select
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from struct import Struct
from threading import get_ident, main_thread
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg import generators, waiting
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGconn, PGresult

from onceward.kernel.errors import StoreError

Rows = list[Any]
Parameters = Sequence[int | bytes]  # A statement casts each int to bigint.

BYTEA, BIGINT, TEXT = 17, 20, 25  # The server's numbers for these types.
_ARRAY_HEADER = Struct("!5i")  # Dimensions, flags, type, length and first index.
_NULL = b"\xff" * 4
_BINARY, _FAILED = Format.BINARY, ExecStatus.FATAL_ERROR
_THREADS_ARE_REAL = waiting.wait is getattr(waiting, "wait_c", None)  # Under gevent, psycopg picks another.
# Unless the URL says otherwise.
CLIENT_DEFAULTS = {
    "fallback_application_name": "onceward",
    "target_session_attrs": "primary",  # A standby sees no locks, and so takes every owner for dead.
    # These make a server that has vanished an error, not a wait without end.
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# A setting that this server's version lacks is passed over.
_CONFIGURE = """
    SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
        ('default_transaction_isolation', 'read committed'),
        ('synchronous_commit',
            CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END),
        -- Only a warning tells of a commit that did not wait for its standby.
        ('client_min_messages', 'warning'),
        -- An owner may be idle for as long as its effect takes, but not outlive its host.
        ('idle_session_timeout', '0'),
        ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'),
        -- Plans are kept, and one made while a table was small must still suit it when it is large.
        ('enable_seqscan', 'off'), ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off')
    ) AS settings (name, wanted) USING (name)"""
_SET_LOCK_TIMEOUT = "SELECT set_config('lock_timeout', $1::text, false)"
_ERROR_CODES = {
    "55P03": "store-busy",
    "53100": "store-full",
    **dict.fromkeys(("25006", "42501"), "store-read-only"),
    **dict.fromkeys(("23505", "42P01", "XX001", "XX002"), "store-corrupted"),
}
_STRANGE_PREPARED_STATEMENT = ("42P05", "26000")
_NO_STANDBY = "the synchronous standby did not confirm a write"
POOLER_ADVICE = "a connection pooler must be in session mode"


class ConnectionLostError(StoreError):
    """The connection could not be made, broke, or stopped waiting for a standby.

    Whatever it was running may still have been committed.
    """


def array(kind: int, values: Collection[bytes | None]) -> bytes:
    """A parameter, in the binary form. psycopg's own dumper for lists takes several times as long."""
    items = [_NULL if it is None else len(it).to_bytes(4) + it for it in values]
    return _ARRAY_HEADER.pack(1, 0, kind, len(items), 1) + b"".join(items)


def parse_url(url: str) -> dict[str, Any]:
    """libpq quotes what it cannot parse, and takes part of an unescaped password for the host."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    with suppress(psycopg.Error, ValueError):
        if not {"@", "/", "?"} & set(credentials) and "\0" not in url:
            return CLIENT_DEFAULTS | conninfo_to_dict(url)
    raise StoreError(
        "invalid-store-url",
        "use postgresql://user:password@host:port/database?option=value, with libpq's options; "
        "percent-encode any of @ / ? & % and space within a part",
    )


def address(parameters: Mapping[str, Any]) -> str:
    """Without the password."""
    host, port, database = (parameters.get(part, "") for part in ("host", "port", "dbname"))
    return f"postgresql://{host}{f':{port}' if port else ''}/{database}"


def is_main_thread() -> bool:
    """Signal handlers run there, and nowhere else."""
    return get_ident() == main_thread().ident


def _results(wire: PGconn) -> list[PGresult]:
    """Not `connection.wait`, which answers Ctrl-C with more I/O, and may raise that one's error instead."""
    results: list[PGresult] = waiting.wait(generators.execute(wire), wire.socket, 0.1)
    return results


class Session:
    """For one thread at a time."""

    def __init__(self, parameters: Mapping[str, Any]):
        self._connection: psycopg.Connection[Any] | None = None
        self._parameters = parameters
        self.socket: int | None = None
        self.lock_timeout = 0.0  # For the next statement.
        self._lock_timeout: float | None = None  # As the server has it.
        _sessions.add(self)

    def __str__(self) -> str:
        return address(self._parameters)

    def run(self, sql: str, parameters: Parameters | None = (), *, patience: float | None = None) -> Rows:
        """One round trip, and one transaction. With None for parameters, `sql` may be several statements.

        After `patience` seconds without an answer, it is cancelled.
        """
        result = self._ask(sql, parameters, patience)
        if not (length := result.ntuples):
            return []
        self._rows.set_pgresult(result)
        return self._rows.load_rows(0, length, tuple)

    def count(self, sql: str, parameters: Parameters) -> int:
        """`run`, for the number of rows that it wrote or found."""
        return self._ask(sql, parameters, None).command_tuples or 0

    def _ask(self, sql: str, parameters: Parameters | None, patience: float | None) -> PGresult:
        try:
            connection = self._connection or self._connect()
            if self.lock_timeout != self._lock_timeout:
                self._execute(connection, _SET_LOCK_TIMEOUT, [b"%d" % max(1, self.lock_timeout * 1000)])
                self._lock_timeout = self.lock_timeout
            return self._execute(connection, sql, parameters, patience)
        except psycopg.Error as error:
            # Only the primary message: the details can quote a record.
            detail = f"{self}: {error.diag.message_primary or ' '.join(str(error).split())}"
            if self._connection is None or error.diag.severity_nonlocalized != "ERROR":
                self.close()
                raise ConnectionLostError("store-unavailable", detail) from None
            if error.sqlstate in _STRANGE_PREPARED_STATEMENT:
                detail = f"{detail}; {POOLER_ADVICE}"
            raise StoreError(_ERROR_CODES.get(error.sqlstate or "", "store-unavailable"), detail) from None
        except BaseException:  # Such as a signal handler's. The statement may be under way, or hold a lock.
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            self.run("BEGIN")
            yield
            self.run("COMMIT")
        except BaseException:
            self.close()
            raise

    def has_news(self, seconds: float = 0) -> bool:
        """Whether the server has spoken. To an idle session it does so only to end it."""
        if (socket := self.socket) is None:
            return True
        poll = select.poll()
        poll.register(socket, select.POLLIN)
        return bool(poll.poll(seconds * 1000))

    def _execute(
        self,
        connection: psycopg.Connection[Any],
        sql: str,
        parameters: Parameters | None,
        patience: float | None = None,
    ) -> PGresult:
        """Beneath psycopg's cursors, which would add a sixth to the cost of a commit."""
        wire = connection.pgconn
        if parameters is None:
            wire.send_query(sql.encode())
        else:
            if (name := self._prepared.get(sql)) is None:
                wire.send_prepare(name := b"onceward_%d" % len(self._prepared), sql.encode())
                self._checked(connection, _results(wire))
                self._prepared[sql] = name
            values = [it.to_bytes(8, signed=True) if isinstance(it, int) else it for it in parameters]
            formats = [_BINARY] * len(values)
            if patience is None and _THREADS_ARE_REAL and not is_main_thread():
                # Deaf to signals, but it hands the GIL over once and not at every step.
                return self._checked(connection, [wire.exec_prepared(name, values, formats, _BINARY)])
            wire.send_query_prepared(name, values, formats, _BINARY)
        if patience is not None and not self.has_news(patience):
            connection.cancel_safe()  # A server that waits for its standby would not notice a hang-up.
            raise ConnectionLostError("store-unavailable", f"{self}: {_NO_STANDBY} in {patience:g} s")
        return self._checked(connection, _results(wire))

    def _checked(self, connection: psycopg.Connection[Any], results: list[PGresult]) -> PGresult:
        for result in results:
            if result.status == _FAILED:
                raise psycopg.errors.error_from_result(result, connection.info.encoding)
        # A wait for the standby that is cancelled ends in success, with a warning in the server's language.
        if self._warners:
            if "syncrep.c" in self._warners:
                raise ConnectionLostError("store-unavailable", f"{self}: {_NO_STANDBY}")
            self._warners.clear()
        return results[0]

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **self._parameters)
        try:
            self.socket, self._rows = connection.fileno(), Transformer(connection)
            self._prepared: dict[str, bytes] = {}
            self._lock_timeout = None
            self._warners = warners = list[str | None]()  # The source file of each warning.
            connection.add_notice_handler(lambda notice: warners.append(notice.source_file))
            self._execute(connection, _CONFIGURE, ())
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def close(self) -> None:
        self.socket = None
        if self._connection:
            self._connection.close()
        self._connection = None

    __del__ = close

    def abandon(self) -> None:
        """In a forked child. Saying goodbye would end the parent's session; keeping it would outlast it."""
        if (socket := self.socket) is not None:
            nowhere = os.open(os.devnull, os.O_RDWR)
            os.dup2(nowhere, socket)
            os.close(nowhere)
        self.close()


_sessions: WeakSet[Session] = WeakSet()


def _forget_in_child() -> None:
    for session in list(_sessions):
        session.abandon()


os.register_at_fork(after_in_child=_forget_in_child)
