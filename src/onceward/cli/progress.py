"""Progress on standard error: one live line at a terminal, and a new line every few seconds in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from onceward.checker.summary import Summary
from onceward.cli.terminal import printable

LOG_EVERY_SECONDS = 5


@contextmanager
def showing(title: str) -> Iterator[Callable[[Summary], None]]:
    print(printable(title), file=sys.stderr, flush=True)
    live, logged = sys.stderr.isatty(), time.monotonic()

    def show(summary: Summary) -> None:
        nonlocal logged
        if live:
            print(f"\r{_line(summary)}\x1b[K", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= logged + LOG_EVERY_SECONDS:
            logged = time.monotonic()
            print(_line(summary), file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _line(summary: Summary) -> str:
    figures = {
        "explore": f"{summary.total('explore', 'states'):,} states",
        "fuzz": f"{summary.total('fuzz', 'steps'):,} steps",
        "prove": f"{summary.total('prove', 'complete')} confirmed",
    }
    stages = "; ".join(f"{stage} {figures[stage]}" for stage in summary.plan.stages if summary.stage(stage))
    return f"{time.monotonic() - summary.began:4.0f} s  {stages}"
