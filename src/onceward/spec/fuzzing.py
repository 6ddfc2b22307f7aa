"""Random walks: short ones from Hypothesis, and long seeded ones."""

from functools import partial
from random import Random

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from onceward.spec.outcomes import OnProgress, Outcome, shortest_violation
from onceward.spec.target import Target
from onceward.spec.walk import TimeIsUp, Walk, WalkFailedError, take_walks

STEPS_PER_EXAMPLE = 80
# Hypothesis favours the literals of whichever modules are loaded, and then a seed would not replay.
_FAR_FROM_ANY_LITERAL = 7**13


def _pick(data: st.DataObject, below: int) -> int:
    first = _FAR_FROM_ANY_LITERAL
    return data.draw(st.integers(first, first + below - 1)) - first


def state_machine(
    target: Target, outcome: Outcome, on_progress: OnProgress = lambda _: True
) -> type[RuleBasedStateMachine]:
    """One rule that draws from the enabled actions: Hypothesis does badly with a rule for each."""

    class LockStep(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.walk = Walk(target, outcome, on_progress)

        @initialize(data=st.data())
        def vary(self, data: st.DataObject) -> None:
            self.walk.vary(partial(_pick, data))

        @rule(data=st.data())
        def advance(self, data: st.DataObject) -> None:
            self.walk.advance(partial(_pick, data))

        def teardown(self) -> None:
            self.walk.close()

    return LockStep


def settings(examples: int) -> hypothesis.settings:
    # Shrinking is left to `shrink`, which does far better on interleavings.
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=STEPS_PER_EXAMPLE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )


def fuzz(
    target: Target,
    seed: str,
    examples: int,
    walk_steps: int,
    depth: int,
    on_progress: OnProgress = lambda _: True,
) -> Outcome:
    """`examples` Hypothesis runs, then `walk_steps` steps of seeded walks, each at most `depth` deep."""
    outcome = Outcome("fuzz", target.machine.spec.name, target.machine.name, target.machine.bounds)
    try:
        if examples:
            machine = hypothesis.seed(seed)(state_machine(target, outcome, on_progress))
            run_state_machine_as_test(machine, settings=settings(examples))
        take_walks(target, outcome, Random(seed), outcome.steps + walk_steps, depth, on_progress)
        outcome.complete = True
    except TimeIsUp:
        outcome.note = "time ran out"
    except WalkFailedError as failed:
        outcome.violation = shortest_violation(target, failed.failure, outcome, on_progress)
    return outcome
