"""How far `explore` gets with the model alone. bench_peers.py takes its lock-step row from here."""

import json
import resource
import subprocess
import sys
import time

WORKERS = 2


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


def main():
    figures = explored("explore", "--model-only", "--layer=authority", "--seconds=60")
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{figures['states']:,} states and {figures['steps']:,} steps in {figures['seconds']} s")
    print(f"{WORKERS} workers, the larger of which peaked at {largest:.2f} GB")


if __name__ == "__main__":
    main()
