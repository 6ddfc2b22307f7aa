"""The Hypothesis machines of `onceward fuzz`, one for each fuzzing scope of each spec."""

import hypothesis
import pytest
from hypothesis.stateful import run_state_machine_as_test

from onceward.spec import fuzzing
from onceward.spec.machine import Machine
from onceward.spec.outcomes import Outcome
from onceward.tooling.specs import PAIRS

TARGETS = [
    pair.target(Machine(pair.spec, scope), fuzzing=True)
    for pair in PAIRS.values()
    for scope in pair.spec.fuzz_scopes
]


@pytest.mark.parametrize("target", TARGETS, ids=lambda it: f"{it.machine.spec.name}-{it.machine.name}")
def test_the_kernel_keeps_step_with_the_model(target):
    outcome = Outcome("fuzz", target.machine.spec.name, target.machine.name)
    machine = hypothesis.seed(1)(fuzzing.state_machine(target, outcome))
    run_state_machine_as_test(machine, settings=fuzzing.settings(examples=25))
    assert outcome.steps > 100
    assert outcome.witnessed
