"""Owners on any host: each is an advisory lock, which the server releases when its session ends."""

import os
import secrets
import select
import threading
from contextlib import suppress

from onceward.kernel.errors import StoreError
from onceward.stores.postgres.server import POOLER_ADVICE, ConnectionLostError, Server, Session, lock_key

# Shared, so that two who ask at once do not take each other for the owner.
_IS_HELD = "SELECT NOT pg_try_advisory_xact_lock_shared($1::bigint)"


class AdvisoryOwners:
    """The locks have a session to themselves, so that nothing that befalls a query can release them."""

    def __init__(self, server: Server):
        self._server = server
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._session = Session(self._server)
        self._mine: set[str] = set()

    def _own_lock(self) -> threading.RLock:
        if self._process != os.getpid():
            _holding.discard(self)
            self._start_afresh()
        return self._lock

    def acquire_owner(self) -> str:
        for _ in self._server.reconnections():
            try:
                return self._acquire()
            except ConnectionLostError as error:
                lost = error
        raise lost

    def _acquire(self) -> str:
        key = lock_key("owner", owner := secrets.token_hex(8))
        with self._own_lock():
            self._run("SELECT pg_advisory_lock($1::bigint)", key)
            self._mine.add(owner)
            _holding.add(self)
        try:
            if not self._server.run(_IS_HELD, [key])[0][0]:
                self._run("SELECT $1::bigint", key)  # Raises if the lock went with its connection.
                raise ConnectionLostError(
                    "store-unavailable",
                    f"{self._server} does not keep a session's locks; {POOLER_ADVICE}",
                )
        except BaseException:
            self.release_owner(owner)
            raise
        return owner

    def release_owner(self, owner: str) -> None:
        with self._own_lock():
            if owner in self._mine:
                self._mine.remove(owner)
                try:
                    self._run("SELECT pg_advisory_unlock($1::bigint)", lock_key("owner", owner))
                except StoreError:
                    self._end_session()  # The only other way to let go.
            if not self._mine:
                _holding.discard(self)

    def is_alive(self, owner: str) -> bool:
        with self._own_lock():
            if owner in self._mine and self._is_quiet():
                return True
        return bool(self._server.run(_IS_HELD, [lock_key("owner", owner)])[0][0])

    def _is_quiet(self) -> bool:
        """A server that ends a session says so, or hangs up. That saves asking about our own owners."""
        if (socket := self._session.socket) is None:
            return False
        poll = select.poll()
        poll.register(socket, select.POLLIN)
        if not poll.poll(0):
            return True
        with suppress(StoreError):
            self._run("SELECT $1::bigint", 0)
        return False

    def _run(self, sql: str, key: int) -> None:
        with self._lock:
            try:
                self._session.run(sql, [key])
            except ConnectionLostError:
                self._end_session()
                raise

    def _end_session(self) -> None:
        """Its owners are dead, and are never locked again."""
        self._mine.clear()
        _holding.discard(self)
        self._session.close()

    def close(self) -> None:
        with self._own_lock():
            if not self._mine:
                self._end_session()


# A lock must outlive the backend object that took it.
_holding: set[AdvisoryOwners] = set()
