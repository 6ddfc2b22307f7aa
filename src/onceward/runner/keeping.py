"""Keeps a result that the store has not taken, and offers it again until it does."""

import logging
import threading
import time
from collections.abc import Callable

from onceward.kernel.errors import Refused, StoreError

logger = logging.getLogger(__name__)

PASSING = ("store-busy", "store-full", "store-read-only", "store-unavailable", "write-unknown")
LONGEST_PAUSE = 0.5  # Seconds.
GRACE_AT_EXIT = 60.0  # Seconds for which it holds up a program that has otherwise ended.


def keep(what: str, write: Callable[[], object], then: Callable[[bool], object]) -> None:
    """Returns at once. `write` must be safe to repeat, and `then` is told whether it succeeded."""

    def persist() -> None:
        is_stored = False
        try:
            is_stored = _offer(what, write)
        finally:
            then(is_stored)

    threading.Thread(target=persist, name="onceward-keeper", daemon=False).start()


def _offer(what: str, write: Callable[[], object]) -> bool:
    pause, give_up_at, has_warned = LONGEST_PAUSE / 32, time.monotonic() + GRACE_AT_EXIT, False
    while True:
        try:
            write()
            return True
        except (StoreError, Refused) as error:
            if threading.main_thread().is_alive():
                give_up_at = time.monotonic() + GRACE_AT_EXIT
            if error.code not in PASSING or time.monotonic() > give_up_at:
                logger.warning("%s could not be stored, and is in doubt: %s", what, error)
                return False
            if not has_warned:
                logger.warning("%s is kept until the store takes it: %s", what, error)
            has_warned = True
        time.sleep(pause := min(2 * pause, LONGEST_PAUSE))
