"""A round of fuzzing: short walks from Hypothesis, a long one, and walks that learn from the model."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from onceward.spec.choosing import Chooser
from onceward.spec.guided import Guide
from onceward.spec.literals import without_reading_literals
from onceward.spec.moves import Route, within_bounds
from onceward.spec.novelty import Novelty
from onceward.spec.outcomes import OnProgress, Outcome, shortest_violation
from onceward.spec.target import Target
from onceward.spec.walk import TimeIsUp, Walk, WalkFailedError

STEPS_PER_EXAMPLE = 50
# Hypothesis favours literals, its own and any that it has read, and no action is to be favoured.
_FAR_FROM_ANY_LITERAL = 7**13


class Round(NamedTuple):
    seed: str
    steps: int  # About as many are taken. The walk that is under way is finished.
    corpus: Sequence[Route] = ()  # What earlier rounds and runs have kept.
    is_first: bool = True


def fuzz(target: Target, round: Round, on_progress: OnProgress = lambda _: True) -> Outcome:
    """In one scope. A tenth or so of the steps are Hypothesis's, and up to a quarter are one long walk."""
    machine = target.machine
    outcome = Outcome("fuzz", machine.spec.name, machine.name, machine.bounds)

    def begin(guide: Guide) -> None:
        examples = 2 + round.steps // (20 * STEPS_PER_EXAMPLE)  # The first is the same for every seed.
        lock_step = hypothesis.seed(round.seed)(_state_machine(target, outcome, on_progress, guide.novelty))
        with without_reading_literals():
            run_state_machine_as_test(lock_step, settings=_settings(examples, round.steps // 16))
        guide.walk_far(round.steps // 4)

    return _play([target], outcome, round, on_progress, begin)


def fuzz_from_hard_cases(
    name: str, targets: Sequence[Target], round: Round, on_progress: OnProgress = lambda _: True
) -> Outcome:
    """In scopes that are small enough to search: to each rule's hard case, and on from there."""

    def begin(guide: Guide) -> None:
        if round.is_first:
            guide.find_witnesses()
            guide.visit_hard_cases()
        guide.circle_hard_cases(round.steps)

    outcome = Outcome("fuzz", targets[0].machine.spec.name, name, "onward from them, in the explored scopes")
    return _play(targets, outcome, round, on_progress, begin)


def _play(
    targets: Sequence[Target],
    outcome: Outcome,
    round: Round,
    on_progress: OnProgress,
    begin: Callable[[Guide], None],
) -> Outcome:
    guide = Guide(targets, outcome, Random(round.seed), on_progress)
    try:
        guide.study(round.corpus)
        begin(guide)
        guide.walk_until(round.steps)
        outcome.complete, outcome.corpus = True, within_bounds(guide.novelty.routes())
    except TimeIsUp:
        outcome.note = "time ran out"
    except WalkFailedError as failed:
        outcome.name = failed.target.machine.name
        outcome.violation = shortest_violation(failed.target, failed.failure, outcome, on_progress)
    return outcome


def _state_machine(
    target: Target, outcome: Outcome, on_progress: OnProgress, novelty: Novelty
) -> type[RuleBasedStateMachine]:
    """One rule that draws from the enabled actions: Hypothesis does badly with a rule for each."""

    class LockStep(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.walk = Walk(target, outcome, on_progress, novelty)

        @initialize(data=st.data())
        def leave_faults_out(self, data: st.DataObject) -> None:
            self.chooser = Chooser(target.machine, partial(_pick, data), varies=True)

        @rule(data=st.data())
        def advance(self, data: st.DataObject) -> None:
            self.walk.advance(partial(self.chooser.at_random, pick=partial(_pick, data)))

        def teardown(self) -> None:
            self.walk.close()

    return LockStep


def _pick(data: st.DataObject, below: int) -> int:
    first = _FAR_FROM_ANY_LITERAL
    return data.draw(st.integers(first, first + below - 1)) - first


def _settings(examples: int, steps: int) -> hypothesis.settings:
    # Shrinking is left to `shrink`, which does far better on interleavings.
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=min(max(steps, 2), STEPS_PER_EXAMPLE),
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
