"""The Hypothesis machines of `onceward fuzz`, one for each fuzzing scope of each layer."""

import hypothesis
import pytest
from hypothesis.stateful import run_state_machine_as_test

from onceward.spec import fuzzing
from onceward.spec.outcomes import Outcome
from onceward.spec.shrink import Trial
from onceward.tooling.specs import LAYERS

TRIALS = [Trial(layer, scope, "live") for layer in LAYERS.values() for scope in layer.fuzz_scopes]


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: f"{trial.layer.name}-{trial.scope.name}")
def test_the_kernel_keeps_step_with_the_model(trial):
    outcome = Outcome("fuzz", trial.layer.name, trial.scope.name)
    machine = hypothesis.seed(1)(fuzzing.state_machine(trial, outcome))
    run_state_machine_as_test(machine, settings=fuzzing.settings(examples=25))
    assert outcome.steps > 100
    assert outcome.witnessed
