"""An episode runs one thread at a time, and is quicker if each hands over to the next on the same core."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PROCESSOR = 36  # Its place in /proc/PID/stat, after the program's name.


@contextmanager
def staying_on_this_core() -> Iterator[None]:
    """Between episodes the system is free to choose another."""
    if sys.platform != "linux":
        yield
        return
    allowed = os.sched_getaffinity(0)
    with suppress(OSError):
        core = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[_PROCESSOR]
        os.sched_setaffinity(0, [int(core)])
    try:
        yield
    finally:
        with suppress(OSError):
            os.sched_setaffinity(0, allowed)


def bring_here(pid: int) -> None:
    """And so whatever it forks next."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(pid, os.sched_getaffinity(0))
