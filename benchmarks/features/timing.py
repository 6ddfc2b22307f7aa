"""How a case is declared and timed."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
STORE = "sqlite:///onceward.db"  # The default, of the API and of the commands.
CASES = []


class Case(NamedTuple):
    play: Callable  # Takes a `Clock` and a size.
    unit: str
    sizes: Callable  # From a scale to a small, a medium and a large one.
    warms_up: bool
    now: Callable  # In seconds.

    @property
    def names(self):
        return {self.play.__name__, self.play.__module__.rpartition(".")[2]}


def by(unit, large, *, warms_up=True):
    """Declares a case. Its small size is a fortieth of the large, and its medium a quarter."""

    def sizes(scale):
        return [max(1, round(large * scale / it)) for it in (40, 4, 1)]

    return lambda play: CASES.append(Case(play, unit, sizes, warms_up, cpu_seconds))


def among(unit, *sizes):
    """Declares a case of commands with three sizes of its own. At a lower scale, each is the first.

    Its time is elapsed time, since the simulation's processes are not counted as a command's children.
    """

    def scaled(scale):
        return sizes if scale >= 1 else sizes[:1] * 3

    return lambda play: CASES.append(Case(play, unit, scaled, warms_up=False, now=time.perf_counter))


def cpu_seconds():
    """Of this process, and of the children that it has waited for."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Reading(NamedTuple):
    units: int
    ms: float

    @property
    def per_unit(self):
        return self.ms / self.units


class Clock:
    def __init__(self, size, now):
        self.readings, self._size, self._now = {}, size, now

    @contextmanager
    def __call__(self, job):
        began = self._now()
        yield
        self.readings[job] = Reading(self._size, (self._now() - began) * 1000)

    def command(self, job, *words, stdin="", statuses=(0,), units=None):
        """`units` finds the size of the job in the command's JSON report."""
        line = [sys.executable, "-m", "onceward", *map(str, words), *["--json"] * bool(units)]
        with self(job):
            done = subprocess.run(line, input=stdin, capture_output=True, text=True)
        assert done.returncode in statuses, (words, done.returncode, done.stdout[-2000:], done.stderr[-2000:])
        if units:
            self.readings[job] = self.readings[job]._replace(units=units(json.loads(done.stdout)))
        return done.stdout
