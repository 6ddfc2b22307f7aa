"""`explore` beside a bare loop, and what `diff` costs."""

import json
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import tables
from attrs import evolve
from features.timing import ROOT, cpu_seconds

from onceward.spec import explore

WORKERS = 2
MANAGERS = 7
# For each layer, a line of its model and another that means the same.
REWRITES = {
    "authority": ("budgets.py", "return unanswered >= 2", "return unanswered > 1"),
    "driver": ("operation.py", "number = op.steps - 1", "number = -1 + op.steps"),
}


def bare_loop(model):
    """The least that checks the model: its rule on each new state, with no trace and no hard case."""
    enabled, step = model["enabled"], model["step"]
    frontier = deque([model["initial"](MANAGERS)])
    seen = set(frontier)
    while frontier:
        state = frontier.popleft()
        for action in enabled(MANAGERS, state):
            after, _ = step(MANAGERS, state, action)
            if after not in seen:
                assert not {"committed", "aborted"} <= set(after.managers)
                seen.add(after)
                frontier.append(after)
    return len(seen)


def two_phase_commit():
    model = run_path(ROOT / "examples/two_phase_commit.py")
    spec, rates = evolve(model["spec"], scopes=[MANAGERS]), []
    tables.head("two-phase commit", "states", "states a second", "against the bare loop")
    for title, search in {
        "a bare loop": lambda: bare_loop(model),
        "`explore`, one core": lambda: explore(spec).states,
        f"`explore`, {WORKERS} cores": lambda: explore(spec, jobs=WORKERS).states,
    }.items():
        began = time.perf_counter()
        rates.append((states := search()) / (time.perf_counter() - began))
        tables.row(title, states, rates[-1], tables.ratio(rates[-1] / rates[0]))


def diff_of_one_line(layer):
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        file, old, new = REWRITES[layer]
        path = Path(folder, "model", layer, "transitions", file)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        began, used = time.perf_counter(), cpu_seconds()
        command = [sys.executable, "-m", "onceward", "diff", f"--jobs={WORKERS}", "--json"]
        report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
        used, seconds = cpu_seconds() - used, time.perf_counter() - began
    tables.row(f"the {layer}", report["states"], report["steps_sampled"], used, seconds)


def main():
    two_phase_commit()
    tables.head("`diff` of one line of", "states", "steps sampled", "CPU-seconds", "seconds")
    for layer in REWRITES:
        diff_of_one_line(layer)


if __name__ == "__main__":
    main()
