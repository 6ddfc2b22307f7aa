"""Waiting for a lock: threads queue for each other, and keep asking for what another process holds."""

import secrets
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

from onceward.stores import errors

Value = TypeVar("Value")
DEADLOCK = 60.0  # Seconds for which a queue may stand still, if `lock_timeout` is shorter.
_NO_WAITS: Iterator[None] = iter(())


def attempts(seconds: float, longest_pause: float = 0.004) -> Iterator[None]:
    """Yields at once, and again after each pause until the time is up.

    Pauses stay short and random. If they kept growing, whoever had waited longest would ask least often.
    """
    yield
    deadline, pause = time.monotonic() + seconds, longest_pause / 16
    while time.monotonic() < deadline:
        time.sleep(pause * secrets.randbelow(1000) / 1000)
        pause = min(2 * pause, longest_pause)
        yield


def pauses_for_a_peer() -> Iterator[float]:
    """Seconds between two looks at work that someone else is doing, which may take any time."""
    pause = 0.001
    while True:
        yield pause
        pause = min(2 * pause, 0.05)


class TakenError(Exception):
    """Someone outside the queue holds the lock."""


class Queue:
    """The threads of this process that want one lock. Only a wait for someone else counts against a timeout.

    `let_go` frees whatever an attempt took, and must be harmless to repeat. A thread may enter again.
    """

    def __init__(self, what: object, let_go: Callable[[], None]):
        self.lock = threading.RLock()
        self.wins = 0  # For an attempt to raise when it gets the lock, which starts every timeout anew.
        self._what, self._let_go = what, let_go
        self._inside: int | None = None
        self._entries = 0

    @property
    def is_mine(self) -> bool:
        return self._inside == threading.get_ident()

    def run(self, attempt: Callable[[], Value], timeout: float) -> Value:
        held = self.hold(attempt, timeout)
        try:
            return next(held)
        finally:
            held.close()  # Unlike the exit of a context manager in Python, no signal can come before this.

    def hold(self, attempt: Callable[[], Value], timeout: float) -> Generator[Value, None, None]:
        """Yields the result of the first attempt that raises no `TakenError`, and stays at the front."""
        outermost = self._inside != (me := threading.get_ident())
        wins, waits, patience = -1, _NO_WAITS, timeout if timeout > DEADLOCK else DEADLOCK
        while True:
            entries = self._entries
            # A signal handler may raise after any call, so each step is undone whether or not it was reached.
            try:
                while not self.lock.acquire(True, patience if patience < threading.TIMEOUT_MAX else -1):
                    if entries == (entries := self._entries):
                        raise errors.busy(self._what, patience)
                self._inside, self._entries = me, self._entries + 1
                try:
                    value = attempt()
                except TakenError:
                    if wins != self.wins:
                        wins, waits = self.wins, attempts(timeout)
                else:
                    yield value
                    return
            finally:
                leaving = outermost and self._inside == me
                try:
                    if leaving:
                        self._let_go()
                except BaseException:
                    self._let_go()
                    raise
                finally:
                    if leaving:
                        self._inside = None
                    try:  # noqa: SIM105
                        self.lock.release()
                    except RuntimeError:
                        pass
            if next(waits, "over") == "over":
                raise errors.busy(self._what, timeout)
