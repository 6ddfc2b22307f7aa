"""A random walk of model and kernel in lock-step."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, closing
from random import Random
from typing import Any

from onceward.checker.layer import Step
from onceward.checker.lockstep import Fault
from onceward.checker.outcomes import Outcome, Pulse
from onceward.checker.replay import Failure, Trial

Pick = Callable[[int], int]  # A number below this one.
IDLE_STEPS_TO_END = 20


class WalkFailedError(AssertionError):
    def __init__(self, failure: Failure):
        super().__init__(
            f"{', '.join(failure.fault.rules)} {failure.fault.error or failure.fault.differences}"
        )
        self.failure = failure


class TimeIsUp(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through."""


class Walk:
    """One history. `Live` sides change in place, so a walk never branches."""

    def __init__(self, trial: Trial, outcome: Outcome, pulse: Pulse):
        self._pulse = pulse
        self._trial, self._outcome, self._judge = trial, outcome, trial.judge()
        self._judge.witnessed = outcome.witnessed
        self._stack = ExitStack()
        self._state: Hashable = trial.layer.initial(trial.scope)
        self._steps: list[Step] = []
        self._shunned: set[type] = set()
        self._idle = 0
        try:
            self._side = self._stack.enter_context(trial.side())
        except Fault as fault:
            raise WalkFailedError(Failure([], None, fault)) from None

    @property
    def is_over(self) -> bool:
        return self._idle >= IDLE_STEPS_TO_END

    def vary(self, pick: Pick) -> None:
        """Swarm testing: leaving some kinds of action out lets the others reach further."""
        self._shunned = {kind for kind in self._trial.layer.optional_actions if pick(2)}

    def advance(self, pick: Pick) -> None:
        if self._outcome.steps % 32 == 0 and not self._pulse(self._outcome):
            raise TimeIsUp
        if self.is_over or (action := self._choose(pick)) is None:
            self._idle = IDLE_STEPS_TO_END
            return
        try:
            step, self._side = self._judge.take(self._state, self._side, action)
        except Fault as fault:
            raise WalkFailedError(Failure(self._steps, action, fault)) from None
        self._idle = self._idle + 1 if step.after == self._state else 0
        self._state = step.after
        self._steps.append(step)
        outcome = self._outcome
        outcome.steps, outcome.depth = outcome.steps + 1, max(outcome.depth, len(self._steps))
        outcome.coverage.update(name for name, reached in self._trial.layer.coverage.items() if reached(step))

    def _choose(self, pick: Pick) -> Any:
        """A kind of action, then one of that kind. Most often, one that the model says will do something."""
        layer = self._trial.layer
        by_kind: dict[type, list[Any]] = {}
        for action in layer.actions(self._trial.scope, self._state):
            if type(action) not in self._shunned:
                by_kind.setdefault(type(action), []).append(action)
        # Upsets would otherwise crowd out the work that they are meant to upset.
        kinds = [
            it for kind, it in by_kind.items() for _ in range(1 if kind in layer.optional_actions else 6)
        ]
        if not kinds:
            return None
        choices = kinds[pick(len(kinds))]
        first = pick(len(choices))
        if type(choices[0]) not in layer.optional_actions and pick(5) != 4:
            others = [
                it for kind, each in by_kind.items() if kind not in layer.optional_actions for it in each
            ]
            candidates = (choices[first:] + choices[:first])[:24] + others[first :: 1 + len(others) // 12]
            return next(filter(self._does_something, candidates), choices[first])
        return choices[first]

    def _does_something(self, action: Any) -> bool:
        try:
            return self._trial.layer.step(self._trial.scope, self._state, action).after != self._state
        except Exception:
            return True  # The judge will meet the same exception, and report it.

    def close(self) -> None:
        self._stack.close()


def take_walks(trial: Trial, outcome: Outcome, random: Random, until: int, depth: int, pulse: Pulse) -> None:
    """Seeded walks, each at most `depth` deep, until the outcome has `until` steps."""
    while (begun := outcome.steps) < until:
        with closing(Walk(trial, outcome, pulse)) as walk:
            walk.vary(random.randrange)
            while not walk.is_over and outcome.steps < min(until, begun + depth):
                walk.advance(random.randrange)
        if outcome.steps == begun:
            return
