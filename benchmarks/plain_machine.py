"""How many planted faults does a plain Hypothesis state machine catch?

The machine is what a careful engineer would write with no model: one rule for each thing that a caller can
do, on real SQLite, and invariants over what the API shows. Races come from running a second operation inside
an executor. Run this file to try it on each fault of the authority runtime and its stores.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

from onceward import Done, Effect, Failed, Kernel, Operation, Refused

SECONDS_PER_FAULT = 10
NODES = st.sampled_from("ab")
ENDINGS = st.sampled_from(["done", "done", "failed", "raised"])


@st.composite
def operations(draw):
    node = draw(NODES)
    name = draw(
        st.sampled_from(
            ["start", "start", "perform", "perform", "complete", "fail", "recover", "replan", "stop"]
        )
    )
    if name not in ("start", "perform"):
        return Operation(name, node=node)
    numbers = draw(st.lists(st.integers(0, 3), min_size=name == "perform", max_size=2, unique=True))
    return Operation(
        name, node=node, effects=[Effect(f"{node}{it}", "work", reserve={"tokens": 1}) for it in numbers]
    )


class PlainMachine(RuleBasedStateMachine):
    permits = Bundle("permits")

    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.succeeded, self.reported, self.results, self.winners = Counter(), Counter(), {}, {}
        self.script, self.calls_when_exhausted = [], 0
        self.kernel = Kernel.open(f"sqlite:///{self.folder.name}/s.db", executor=self.execute)
        self.kernel.create("s", nodes={"a": {"commands": 2}, "b": {"commands": 2}}, limits={"tokens": 50})

    def execute(self, effect):
        ending, meanwhile = self.script.pop() if self.script else ("done", None)
        self.calls_when_exhausted += self.reported[effect.id[0]] >= 2
        if meanwhile:
            self.present(meanwhile)
        self.succeeded[effect.id] += ending != "failed"
        if ending == "raised":
            raise OSError
        self.reported[effect.id[0]] += 1
        return Done(1, {"commands": 1}) if ending == "done" else Failed("no", {"commands": 1})

    def present(self, held):
        operation, permit = held
        was_ended = self.kernel.status("s").ended
        result = self.kernel.run(operation, permit)
        if permit.permit_id in self.results:
            assert result == self.results[permit.permit_id]
        elif result.operation_receipt:
            assert not was_ended
            assert result.operation_receipt.revision == self.kernel.status("s").revision
            assert self.winners.setdefault(permit.expected_revision, permit) is permit
            self.results[permit.permit_id] = result

    @rule(target=permits, operation=operations())
    def issue(self, operation):
        try:
            return operation, self.kernel.issue_permit("s", operation)
        except Refused:
            return multiple()

    @rule(held=permits, ending=ENDINGS, meanwhile=st.none() | permits)
    def run(self, held, ending, meanwhile):
        self.script = [(ending, meanwhile)]
        self.present(held)

    @rule(operation=operations())
    def run_without_a_permit(self, operation):
        assert self.kernel.run(operation, None).outcome == "blocked"

    @rule()
    def restart(self):
        self.kernel.close()
        self.kernel = Kernel.open(f"sqlite:///{self.folder.name}/s.db", executor=self.execute)

    @invariant()
    def nothing_happens_twice_and_all_is_charged(self):
        status = self.kernel.status("s")
        assert max(self.succeeded.values(), default=0) <= 1
        assert all(status.nodes[node].used["commands"] == self.reported[node] for node in "ab")
        assert not self.calls_when_exhausted
        assert status.held["tokens"] == sum(it.status == "unknown" for it in status.effects.values())
        assert status.ended or "stop" in [offer.operation for offer in status.offers]

    def teardown(self):
        self.kernel.close()
        self.folder.cleanup()


def hunt():
    """Exits 1 at the first failure, and 0 once its share of processor time is used."""
    quick = settings(
        max_examples=20,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    for number in range(10**6):
        if time.process_time() > SECONDS_PER_FAULT:
            return
        run_state_machine_as_test(seed(number)(PlainMachine), settings=quick)


def finds(mutant):
    from onceward.tooling.mutants.trial import plant

    with TemporaryDirectory() as folder:
        plant(mutant, Path(folder))
        command, environment = (
            [sys.executable, Path(__file__).resolve(), "hunt"],
            {**os.environ, "PYTHONPATH": folder},
        )
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode != 0


def main():
    from onceward.tooling.mutants.catalogue import Mutant, listed

    assert not finds(Mutant("no fault", ())), "the machine fails on the sound kernel"
    faults = {
        it.number: it for it in reversed(listed(in_model=False)) if it.number and not 28 <= it.number <= 33
    }
    missed = sorted(number for number, fault in faults.items() if not finds(fault))
    print(
        f"{len(faults) - len(missed)} of {len(faults)} caught in {SECONDS_PER_FAULT} s each; missed: {missed}"
    )


if __name__ == "__main__":
    hunt() if sys.argv[1:] == ["hunt"] else main()
