"""`explore` beside a bare loop, and what `diff` costs. bench_peers.py takes its lock-step rows from here."""

import json
import resource
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

from attrs import evolve

from onceward.spec import explore

ROOT = Path(__file__).resolve().parent.parent
WORKERS = 2
MANAGERS = 7
# For each layer, a line of its model and another that means the same.
REWRITES = {
    "authority": ("budgets.py", "return unanswered >= 2", "return unanswered > 1"),
    "driver": ("operation.py", "number = op.steps - 1", "number = -1 + op.steps"),
}


def explored(*arguments):
    command = [sys.executable, "-m", "onceward", *arguments, f"--jobs={WORKERS}", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert report["verdict"] != "violation"
    return report["explore"]


def lock_step(layer, seconds):
    """Steps a second, first in the scopes of `check` and then in wider ones."""
    figures = explored("explore", f"--layer={layer}", f"--seconds={seconds}")
    return figures["steps"] / figures["seconds"]


def empty_machine():
    """Steps a second of a Hypothesis state machine whose one rule does nothing."""
    from hypothesis import settings
    from hypothesis import strategies as st
    from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

    steps = []

    class Empty(RuleBasedStateMachine):
        @rule(number=st.integers())
        def step(self, number):
            steps.append(number)

    began = time.perf_counter()
    run_state_machine_as_test(Empty, settings=settings(max_examples=200, deadline=None, database=None))
    return len(steps) / (time.perf_counter() - began)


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
    for title, search in {
        "a bare loop": lambda: bare_loop(model),
        "explore, one core": lambda: explore(spec).states,
        f"explore, {WORKERS} cores": lambda: explore(spec, jobs=WORKERS).states,
    }.items():
        began = time.perf_counter()
        rates.append((states := search()) / (time.perf_counter() - began))
        print(
            f"{title:20}{states:9,} states{rates[-1]:9,.0f} a second{rates[-1] / rates[0]:6.2f}x", flush=True
        )


def diff_of_one_line(layer):
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        file, old, new = REWRITES[layer]
        path = Path(folder, "model", layer, "transitions", file)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "onceward", "diff", f"--jobs={WORKERS}", "--json"]
        report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
        used, seconds = (
            sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used,
            time.perf_counter() - began,
        )
    compared = f"{report['states']:,} states, {report['steps_sampled']:,} steps sampled"
    print(f"diff of one line of the {layer}: {used:.0f} CPU-seconds, {seconds:.0f} s; {compared}", flush=True)


def main():
    two_phase_commit()
    for layer in REWRITES:
        diff_of_one_line(layer)


if __name__ == "__main__":
    main()
