"""Progress on standard error: one live line at a terminal, and a new line every few seconds in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from onceward.cli.terminal import printable
from onceward.spec.report import Report

LOG_EVERY_SECONDS = 5


@contextmanager
def showing(title: str) -> Iterator[Callable[[Report], None]]:
    print(printable(title), file=sys.stderr, flush=True)
    live, logged = sys.stderr.isatty(), time.monotonic()

    def show(report: Report) -> None:
        nonlocal logged
        if live:
            print(f"\r{_line(report)}\x1b[K", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= logged + LOG_EVERY_SECONDS:
            logged = time.monotonic()
            print(_line(report), file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _line(report: Report) -> str:
    figures = {
        "explore": f"{report.total('explore', 'states'):,} states",
        "fuzz": f"{report.total('fuzz', 'steps'):,} steps",
        "simulate": f"{report.total('simulate', 'states'):,} episodes",
        "prove": f"{report.total('prove', 'complete')} confirmed",
    }
    stages = "; ".join(f"{stage} {figures[stage]}" for stage in report.plan.stages if report.stage(stage))
    return f"{time.monotonic() - report.began:4.0f} s  {stages}"
