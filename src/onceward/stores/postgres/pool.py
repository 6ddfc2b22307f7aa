"""The connections of one process to one database, which every backend with that URL shares.

A signal handler can raise after any call. So a loan is one entry in a dict, and undoing it twice is harmless.
"""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from onceward.kernel.sizes import SIZES
from onceward.stores.postgres.groups import Groups
from onceward.stores.postgres.keeper import Keeper
from onceward.stores.postgres.names import lock_key
from onceward.stores.postgres.session import Session
from onceward.stores.postgres.watch import Watch

MAX_CONNECTIONS = 8


class LogQueue:
    """What the threads of this process are doing to one log."""

    def __init__(self, log: str):
        self.turn = lock_key("turn", log)  # The server's lock.
        self.lock = threading.RLock()  # For the length of a turn.
        self.turns = 0  # How many have ended.
        self.is_taken = False
        self.busy_at = 0.0  # When another process last held it for too long.


def _queue(queues: WeakValueDictionary[str, LogQueue], lock: "threading.RLock", log: str) -> LogQueue:
    with lock:
        return queues.setdefault(log, LogQueue(log))


class Pool:
    def __init__(self, parameters: Mapping[str, Any]):
        self._parameters = parameters
        self.users: WeakSet[object] = WeakSet()
        self._groups: WeakValueDictionary[object, Groups[Any]] = WeakValueDictionary()
        self.start_afresh()

    def start_afresh(self) -> None:
        self.keeper, self.watch = Keeper(self._parameters, self), Watch()
        self.turns: dict[int, object] = {}  # By thread: the borrower of its turn's session.
        self.loans: dict[object, Session] = {}  # By borrower.
        self._lock = threading.RLock()
        self._sessions = [Session(self._parameters) for _ in range(MAX_CONNECTIONS)]
        self._returns: SimpleQueue[None] = SimpleQueue()
        self.queue = lru_cache(SIZES.cached_logs)(partial(_queue, WeakValueDictionary(), self._lock))
        for groups in self._groups.values():
            groups.start_afresh()

    def borrow(self, borrower: object) -> Session:
        """Waits for as long as it takes: this process's own work is no reason to fail."""
        while True:
            with self._lock:
                for session in self._sessions:
                    if session not in self.loans.values():
                        self.loans[borrower] = session
                        return session
            with suppress(Empty):
                self._returns.get(timeout=1)  # Whoever took the last hint may have been interrupted.

    def give_back(self, borrower: object, *, closed: bool = False) -> None:
        with self._lock:
            if session := self.loans.get(borrower):
                if closed or not self.users:
                    session.close()
                del self.loans[borrower]
        if self._returns.qsize() < MAX_CONNECTIONS:
            self._returns.put(None)

    def groups(self, key: object) -> Groups[Any]:
        with self._lock:
            return self._groups.setdefault(key, Groups())

    def join(self, user: object) -> None:
        with self._lock:
            self.users.add(user)

    def leave(self, user: object) -> None:
        """The last to leave closes what is not in use."""
        with self._lock:
            self.users.discard(user)
            if self.users:
                return
            for session in self._sessions:
                if session not in self.loans.values():
                    session.close()
        self.keeper.rest()


_lock = threading.RLock()
_pools: WeakValueDictionary[object, Pool] = WeakValueDictionary()


def pool_for(parameters: Mapping[str, Any]) -> Pool:
    """libpq fills in from the environment what a URL leaves out, so that is part of the address."""
    environment = {name: os.environ[name] for name in os.environ if name.startswith("PG")}
    key = frozenset(parameters.items()), frozenset(environment.items())
    with _lock:
        return _pools.get(key) or _pools.setdefault(key, Pool(parameters))


def _forget_in_child() -> None:
    global _lock
    _lock = threading.RLock()
    for pool in list(_pools.values()):
        pool.start_afresh()


os.register_at_fork(after_in_child=_forget_in_child)
