"""Keeps a result that the store has not taken, and offers it again until it does."""

import logging
import os
import threading
import time
from collections.abc import Callable
from math import inf

from onceward.kernel.errors import Refused, StoreError
from onceward.stores.backend import Backend

logger = logging.getLogger(__name__)

PASSING = ("store-busy", "store-full", "store-read-only", "store-unavailable", "write-unknown")
LONGEST_PAUSE = 0.5  # Seconds.
GRACE_AT_EXIT = 60.0  # Seconds for which it holds up a program that has otherwise ended.


class _Keeper:
    def __init__(self, log: str, write: Callable[[], object], then: Callable[[bool], object]):
        self._log, self._write, self._then = log, write, then
        self._offering, self._has_warned = threading.Lock(), False

    def persist(self) -> None:
        pause, ended_at = LONGEST_PAUSE / 32, inf
        while self in _keepers:
            if not threading.main_thread().is_alive():
                ended_at = min(ended_at, time.monotonic())
            if not self.offer(is_the_last=time.monotonic() >= ended_at + GRACE_AT_EXIT):
                time.sleep(pause := min(2 * pause, LONGEST_PAUSE))

    def offer(self, *, is_the_last: bool = False) -> bool:
        """Whether it is over."""
        with self._offering:
            if self not in _keepers:
                return True
            try:
                self._write()
            except Exception as error:
                may_pass = isinstance(error, StoreError | Refused) and error.code in PASSING
                if may_pass and not is_the_last:
                    if not self._has_warned:
                        logger.warning(
                            "a result for %r is kept until the store takes it: %s", self._log, error
                        )
                    self._has_warned = True
                    return False
                logger.warning("a result for %r could not be stored, and is in doubt: %s", self._log, error)
                self._end(is_stored=False)
            else:
                self._end(is_stored=True)
            return True

    def _end(self, *, is_stored: bool) -> None:
        try:
            self._then(is_stored)
        finally:
            del _keepers[self]


_keepers: dict[_Keeper, tuple[bytes, str]] = {}  # With the key of its store, and its log.
os.register_at_fork(after_in_child=_keepers.clear)


def keep(backend: Backend, log: str, write: Callable[[], object], then: Callable[[bool], object]) -> None:
    """Returns at once. `write` must be safe to repeat, and `then` is told whether it succeeded."""
    _keepers[keeper := _Keeper(log, write, then)] = backend.permit_key, log
    threading.Thread(target=keeper.persist, name="onceward-keeper", daemon=False).start()


def offer_now(backend: Backend, log: str) -> None:
    """So that a caller's retry finds the result stored, and not still in flight."""
    for keeper, kept_for in _keepers.copy().items():
        if kept_for == (backend.permit_key, log):
            keeper.offer()
