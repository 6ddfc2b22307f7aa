"""Progress on standard error: one live line at a terminal, and a new line every few seconds in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from onceward.cli.terminal import printable
from onceward.spec.report import Report

LOG_EVERY_SECONDS = 5
Figures = TypeVar("Figures")


@contextmanager
def showing(title: str) -> Iterator[Callable[[Report], None]]:
    print(printable(title), file=sys.stderr, flush=True)
    with _updating(_line) as show:
        yield show


def counting_states() -> AbstractContextManager[Callable[[int], None]]:
    began = time.monotonic()
    return _updating(lambda states: f"{time.monotonic() - began:4.0f} s  {states:,} states")


@contextmanager
def _updating(line: Callable[[Figures], str]) -> Iterator[Callable[[Figures], None]]:
    live, logged = sys.stderr.isatty(), time.monotonic()

    def show(figures: Figures) -> None:
        nonlocal logged
        if live:
            print(f"\r{line(figures)}\x1b[K", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= logged + LOG_EVERY_SECONDS:
            logged = time.monotonic()
            print(line(figures), file=sys.stderr, flush=True)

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
