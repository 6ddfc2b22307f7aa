"""Threads, locks, queues, event loops and clocks that wait by handing over to the scheduler.

Each is the real thing in a thread that is not scheduled.
"""

import queue
import selectors
import threading
import time
from collections.abc import Callable
from typing import Any

from onceward.tooling.simulation.inside.runtime import RUNTIME

EPOCH = 4_000_000_000.0  # Long after any file's time, so that whatever goes by age finds it old.

_REAL_LOCK, _REAL_RLOCK = threading.Lock, threading.RLock
LOCK_TYPES = (type(_REAL_LOCK()), type(_REAL_RLOCK()))


def wait(ready: Callable[[], object], timeout: float | None) -> bool:
    until = None if timeout is None or timeout < 0 else RUNTIME.now + timeout
    while not ready():
        if until is not None and RUNTIME.now >= until:
            return False
        RUNTIME.pause("waiting", ready, until)
    return True


class Lock:
    def __init__(self, real: Any = None, *, is_a_modules: bool = False):
        self._real: Any = real or _REAL_LOCK()
        self._depth, self._is_a_modules = 0, is_a_modules
        if hasattr(self._real, "_is_owned"):  # A `Condition` asks this of a lock that may be taken again.
            self._is_owned = self._real._is_owned

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if RUNTIME.current is None:
            taken = bool(self._real.acquire(blocking, timeout))
        else:
            RUNTIME.pause("lock")
            taken = self._real.acquire(False) or (
                blocking and wait(self.is_free, timeout) and self._real.acquire(False)
            )
        self._count(taken)
        return taken

    def is_free(self) -> bool:
        """A handler of `fork` may have taken the real lock."""
        if self._depth or not self._real.acquire(False):
            return False
        self._real.release()
        return True

    def release(self) -> None:
        self._real.release()
        self._count(-1)

    def _count(self, more: int) -> None:
        self._depth += more
        if self._is_a_modules and (thread := RUNTIME.current):
            thread.modules_locks += more

    def locked(self) -> bool:
        return bool(self._real.locked())

    def _at_fork_reinit(self) -> None:
        self._real._at_fork_reinit()
        self._depth = 0

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()


class SimpleQueue(queue.SimpleQueue[Any]):
    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        if block and RUNTIME.current:
            wait(self.qsize, timeout)
            block = False
        return super().get(block, timeout)


class Selector(selectors.PollSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        look = super().select
        if RUNTIME.current is None:
            return look(timeout)
        wait(lambda: look(0), None if timeout is None else max(timeout, 0))
        return look(0)


def _either(real: Callable[..., Any], simulated: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **options: (simulated if RUNTIME.current else real)(*arguments, **options)


def _sleep(seconds: float) -> None:
    RUNTIME.pause("waiting", lambda: False, RUNTIME.now + seconds)


def _join(thread: threading.Thread, timeout: float | None = None) -> None:
    wait(lambda: not RUNTIME.is_running(thread), timeout)


def _is_alive(thread: threading.Thread) -> bool:
    return RUNTIME.is_running(thread) or thread is threading.main_thread()


_SIMULATED: list[tuple[object, str, Callable[..., Any]]] = [
    (time, "sleep", _sleep),
    (time, "monotonic", lambda: RUNTIME.now),
    (time, "perf_counter", lambda: RUNTIME.now),
    (time, "monotonic_ns", lambda: int(RUNTIME.now * 1e9)),
    (time, "time", lambda: EPOCH + RUNTIME.now),
    (time, "time_ns", lambda: int((EPOCH + RUNTIME.now) * 1e9)),
    (threading, "current_thread", lambda: RUNTIME.current and RUNTIME.current.public),
    (threading.Thread, "start", RUNTIME.spawn),
    (threading.Thread, "join", _join),
    (threading.Thread, "is_alive", _is_alive),
]
# Where each is, its name, and what takes its place.
STAND_INS: list[tuple[object, str, object]] = [
    *((owner, name, _either(getattr(owner, name), it)) for owner, name, it in _SIMULATED),
    (threading.Thread, "__hash__", lambda thread: hash(thread.name)),  # A set of them then has one order.
    (threading, "Lock", Lock),
    (threading, "_allocate_lock", Lock),
    (threading, "RLock", lambda: Lock(_REAL_RLOCK())),
    (queue, "SimpleQueue", SimpleQueue),
    (selectors, "DefaultSelector", Selector),
]
