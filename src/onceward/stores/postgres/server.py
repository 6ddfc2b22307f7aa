"""One backend's use of the pool: its own time limit, its retries, and its turns."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from threading import get_ident
from typing import Any, TypeVar

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.backoff import attempts
from onceward.stores.postgres.groups import Groups
from onceward.stores.postgres.pool import LogQueue, pool_for
from onceward.stores.postgres.session import (
    ConnectionLostError,
    Parameters,
    Rows,
    Session,
    address,
    is_main_thread,
    parse_url,
)

Value = TypeVar("Value")
_SPELL = 0.2  # Seconds. Less than the server takes to call a wait a deadlock.


class Server:
    def __init__(self, url: str, timeout: float):
        parameters = parse_url(url)
        self.pool, self.timeout, self._address = pool_for(parameters), timeout, address(parameters)
        self._is_open = False

    def __str__(self) -> str:
        return self._address

    def use(self, work: Callable[[Session], Value]) -> Value:
        """Lend `work` a session, which is that of the thread's turn if it has one."""
        if session := self.pool.loans.get(self.pool.turns.get(get_ident())):
            return work(session)
        borrower = object()
        try:
            value = work(self.borrow(borrower))
            self.pool.give_back(borrower)
            return value
        except BaseException:
            self.pool.give_back(borrower, closed=True)  # It may be in a transaction.
            raise

    def borrow(self, borrower: object) -> Session:
        if not self._is_open:
            self.pool.join(self)
            self._is_open = True
        session = self.pool.borrow(borrower)
        session.lock_timeout = self.timeout
        return session

    def groups(self, kind: str, permit_key: bytes) -> Groups[Any]:
        """Backends share statements if they have opened the same store, and would wait equally long."""
        return self.pool.groups((kind, permit_key, self.timeout))

    def may_share(self) -> bool:
        """A turn has its own session. A signal handler may wait for threads that wait for the main one."""
        return not is_main_thread() and get_ident() not in self.pool.turns

    def run(self, sql: str, parameters: Parameters = ()) -> Rows:
        """For a statement that is harmless to repeat."""
        return self.repeat(lambda session: session.run(sql, parameters))

    def repeat(self, work: Callable[[Session], Value]) -> Value:
        """`use`, again if the connection breaks."""
        began = time.monotonic()
        return self.use(lambda session: self.insist(lambda: work(session), began))

    def run_alone(self, work: Callable[[Session], None]) -> None:
        """`repeat`, for work that locks whole tables. Others queue behind it, so it waits in spells."""

        def briefly(session: Session) -> None:
            session.lock_timeout = _SPELL
            try:
                work(session)
            finally:
                session.lock_timeout = self.timeout

        for _ in attempts(self.timeout, longest_pause=_SPELL):
            try:
                return self.repeat(briefly)
            except StoreError as error:
                if error.code != "store-busy":
                    raise
        raise errors.busy(f"a table of {self}", self.timeout)

    def insist(self, attempt: Callable[[], Value], began: float) -> Value:
        """Try until the time is up. It counts from `began`, so that those in a queue wait side by side."""
        try:
            return attempt()  # One more than the time allows, in case the connection was merely old.
        except ConnectionLostError:
            self.pool.watch.note_outage()
        for _ in attempts(began + self.timeout - time.monotonic(), longest_pause=0.2):
            try:
                return attempt()
            except ConnectionLostError as error:
                lost = error
                self.pool.watch.note_outage()
        raise lost

    def write(self, log: str, work: Callable[[Session], Value]) -> Value:
        """`use`, for work that waits for the log's lock. Only another process can make it `store-busy`."""
        queue, began = self.pool.queue(log), time.monotonic()
        turns = queue.turns

        def attempt(session: Session) -> Value:
            self.check_not_hopeless(log, queue, began)
            return work(session)

        try:
            return self.use(attempt)
        except StoreError as error:
            if error.code != "store-busy" or get_ident() in self.pool.turns:
                raise
            if queue.turns == turns and not queue.is_taken:
                queue.busy_at = time.monotonic()
                raise
        with self.turn(log, began):
            return self.use(work)

    def check_not_hopeless(self, log: str, queue: LogQueue, began: float) -> None:
        """Those who queued behind a wait that failed do not each wait as long again."""
        if queue.busy_at > began and time.monotonic() > began + self.timeout:
            raise errors.busy(f"{log!r} in {self}", self.timeout)

    def turn(self, log: str, began: float) -> AbstractContextManager[object]:
        """A thread has one turn at a time, or two could wait for each other."""
        return nullcontext() if get_ident() in self.pool.turns else Turn(self, log, began)

    def end_turn(self) -> None:
        """For a thread that is unwinding. An exception on the threshold of `__exit__` skips all of it."""
        if isinstance(turn := self.pool.turns.get(get_ident()), Turn):
            turn.end(closed=True)

    def close(self) -> None:
        self.end_turn()
        self._is_open = False
        self.pool.leave(self)


class Turn:
    """Appends share the log's lock, a turn has it alone, and the server grants it in the order asked."""

    def __init__(self, server: Server, log: str, began: float):
        self._server, self._pool, self._log, self._began = server, server.pool, log, began
        self._queue = server.pool.queue(log)
        self._has_the_queue = False

    def __enter__(self) -> None:
        try:
            self._queue.lock.acquire()
            self._has_the_queue = self._queue.is_taken = True
            self._pool.turns[get_ident()] = self
            self._session = self._server.borrow(self)
            self._server.check_not_hopeless(self._log, self._queue, self._began)
            self._server.run("SELECT pg_advisory_lock($1::bigint)", [self._queue.turn])
        except BaseException as error:
            if isinstance(error, StoreError) and error.code == "store-busy":
                self._queue.busy_at = time.monotonic()
            self.end(closed=True)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None and self in self._pool.loans and self._session.socket is not None:
                with suppress(StoreError):
                    self._session.run("SELECT pg_advisory_unlock($1::bigint)", [self._queue.turn])
                    self.end(closed=False)
        finally:
            self.end(closed=True)

    def end(self, *, closed: bool) -> None:
        """It may be cut short, and called again."""
        self._pool.give_back(self, closed=closed)
        self._pool.turns.pop(get_ident(), None)
        if self._has_the_queue:
            self._queue.turns += 1
            self._has_the_queue = self._queue.is_taken = False
        with suppress(RuntimeError):  # It was not held.
            self._queue.lock.release()
