"""Waiting for something that can only be asked, not queued for."""

import secrets
import time
from collections.abc import Iterator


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
