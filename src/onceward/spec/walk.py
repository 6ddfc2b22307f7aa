"""One history of model and implementation in lock-step."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from random import Random
from typing import Any

from onceward.spec.choosing import Chooser
from onceward.spec.mismatch import Mismatch
from onceward.spec.moves import Choice, Move, Route, choice_for
from onceward.spec.novelty import LONGEST_ROUTE, Novelty
from onceward.spec.oracle import Oracle, RememberingOracle
from onceward.spec.outcomes import OnProgress, Outcome
from onceward.spec.shrink import Failure
from onceward.spec.target import Target, gives_answers_only

IDLE_STEPS_TO_END = 12


class WalkFailedError(AssertionError):
    def __init__(self, target: Target, failure: Failure):
        found = failure.mismatch
        super().__init__(f"{', '.join(found.rules)} {found.error or found.differences}")
        self.target, self.failure = target, failure


class TimeIsUp(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through."""


class Walk:
    """It never branches, so any adapter will do. What it meets is told to `novelty`."""

    def __init__(
        self,
        target: Target,
        outcome: Outcome,
        on_progress: OnProgress,
        novelty: Novelty | None = None,
        oracle: Oracle | None = None,
    ):
        self._target, self._machine, self._oracle = target, target.machine, oracle or target.oracle()
        self._outcome, self._on_progress, self._novelty = outcome, on_progress, novelty
        self._oracle.witnessed = outcome.witnessed
        self._stack = ExitStack()
        self._steps: list[Any] = []
        self._moves: tuple[Move, ...] = ()  # Without the idle ones, which are no part of the way here.
        self._idle = 0
        try:
            self._state = self._machine.initial()
            self._adapter = self._stack.enter_context(target.adapter())
        except Mismatch as mismatch:
            raise WalkFailedError(target, Failure([], (), mismatch)) from None
        outcome.answers_only = gives_answers_only(self._adapter)

    @property
    def is_over(self) -> bool:
        return self._idle >= IDLE_STEPS_TO_END

    def follow(self, moves: Iterable[Move]) -> None:
        """Those that are not enabled when their turn comes are skipped."""
        for move in moves:
            self._take(lambda state: choice_for(move, self._machine.enabled(state)))  # noqa: B023
        self._idle = 0

    def advance(self, choose: Callable[[Any], Choice | None]) -> None:
        if self.is_over or not self._take(choose):
            self._idle = IDLE_STEPS_TO_END

    def _take(self, choose: Callable[[Any], Choice | None]) -> bool:
        machine, outcome, last = self._machine, self._outcome, tuple[Any, ...]()
        if not self._on_progress(outcome):
            raise TimeIsUp
        try:
            fingerprint = machine.fingerprint(self._state)
            if (choice := choose(self._state)) is None:
                return False
            last = (choice.action(machine, self._state),)
            step = self._oracle.take(self._state, self._adapter, *last)
            machine.fingerprint(self._state, fingerprint)
            machine.fingerprint(step.after)
            self._note(step, choice)
        except Mismatch as mismatch:
            raise WalkFailedError(self._target, Failure(self._steps, last, mismatch)) from None
        self._state = step.after
        self._steps.append(step)
        outcome.steps, outcome.depth = outcome.steps + 1, max(outcome.depth, len(self._steps))
        outcome.coverage.update(name for name, reached in machine.spec.coverage.items() if reached(step))
        return True

    def _note(self, step: Any, choice: Choice) -> None:
        is_idle = self._machine.is_idle(step)
        if self._novelty:
            moves = self._moves if len(self._moves) > LONGEST_ROUTE else (*self._moves, choice.move)
            self._novelty.note(step, Route(self._machine.name, moves))
            self._moves = self._moves if is_idle else moves
        self._idle = self._idle + 1 if is_idle else 0

    def close(self) -> None:
        self._stack.close()


def take_walks(
    target: Target,
    outcome: Outcome,
    random: Random,
    until: int,
    depth: int,
    on_progress: OnProgress,
    *,
    varies: bool = False,
) -> None:
    """Seeded walks that learn nothing, each at most `depth` deep, until the outcome has `until` steps."""
    oracle = RememberingOracle(target.machine, target.only)
    while (begun := outcome.steps) < until:
        with closing(Walk(target, outcome, on_progress, oracle=oracle)) as walk:
            chooser = Chooser(target.machine, random.randrange, varies=varies)
            while not walk.is_over and outcome.steps < min(until, begun + depth):
                walk.advance(partial(chooser.at_random, pick=random.randrange))
        if outcome.steps == begun:
            return
