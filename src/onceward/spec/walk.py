"""A random walk of model and implementation in lock-step."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, closing
from random import Random
from typing import Any

from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import OnProgress, Outcome
from onceward.spec.shrink import Failure
from onceward.spec.target import Target, gives_answers_only
from onceward.spec.values import kind_of

Pick = Callable[[int], int]  # A number below this one.
IDLE_STEPS_TO_END = 20


class WalkFailedError(AssertionError):
    def __init__(self, failure: Failure):
        found = failure.mismatch
        super().__init__(f"{', '.join(found.rules)} {found.error or found.differences}")
        self.failure = failure


class TimeIsUp(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through."""


class Walk:
    """One history. It never branches, so any adapter will do."""

    def __init__(self, target: Target, outcome: Outcome, on_progress: OnProgress):
        self._machine, self._spec, self._oracle = target.machine, target.machine.spec, target.oracle()
        self._outcome, self._on_progress = outcome, on_progress
        self._oracle.witnessed = outcome.witnessed
        self._stack = ExitStack()
        self._steps: list[Any] = []
        self._shunned: set[object] = set()
        self._idle = 0
        try:
            self._state = self._machine.initial()
            self._adapter = self._stack.enter_context(target.adapter())
        except Mismatch as mismatch:
            raise WalkFailedError(Failure([], (), mismatch)) from None
        outcome.answers_only = gives_answers_only(self._adapter)

    @property
    def is_over(self) -> bool:
        return self._idle >= IDLE_STEPS_TO_END

    def vary(self, pick: Pick) -> None:
        """Swarm testing: leaving some kinds of action out lets the others reach further."""
        self._shunned = {kind for kind in self._spec.fault_actions if pick(2)}

    def advance(self, pick: Pick) -> None:
        if self._outcome.steps % 32 == 0 and not self._on_progress(self._outcome):
            raise TimeIsUp
        chosen: tuple[Any, ...] = ()
        try:
            fingerprint = self._machine.fingerprint(self._state)
            if self.is_over or not (chosen := self._choose(pick)):
                self._idle = IDLE_STEPS_TO_END
                return
            step = self._oracle.take(self._state, self._adapter, chosen[0])
            self._machine.fingerprint(self._state, fingerprint)
        except Mismatch as mismatch:
            raise WalkFailedError(Failure(self._steps, chosen, mismatch)) from None
        self._idle = self._idle + 1 if self._machine.is_idle(step) else 0
        self._state = step.after
        self._steps.append(step)
        outcome = self._outcome
        outcome.steps, outcome.depth = outcome.steps + 1, max(outcome.depth, len(self._steps))
        outcome.coverage.update(name for name, reached in self._spec.coverage.items() if reached(step))

    def _choose(self, pick: Pick) -> tuple[Any, ...]:
        """A kind of action, then one of that kind. Most often, one that the model says will do something."""
        faults, by_kind = self._spec.fault_actions, dict[Hashable, list[Any]]()
        for action in self._machine.enabled(self._state):
            if (kind := kind_of(action)) not in self._shunned:
                by_kind.setdefault(kind, []).append(action)
        # Faults would otherwise crowd out the work that they are meant to upset.
        kinds = [kind for kind in by_kind for _ in range(1 if kind in faults else 6)]
        if not kinds:
            return ()
        choices = by_kind[kind := kinds[pick(len(kinds))]]
        first = pick(len(choices))
        if kind not in faults and pick(5) != 4:
            others = [it for kind, each in by_kind.items() if kind not in faults for it in each]
            candidates = (choices[first:] + choices[:first])[:24] + others[first :: 1 + len(others) // 12]
            return (next(filter(self._does_something, candidates), choices[first]),)
        return (choices[first],)

    def _does_something(self, action: Any) -> bool:
        try:
            return not self._machine.is_idle(self._machine.step(self._state, action))
        except Mismatch:
            return True  # The oracle will meet the same exception, and report it.

    def close(self) -> None:
        self._stack.close()


def take_walks(
    target: Target, outcome: Outcome, random: Random, until: int, depth: int, on_progress: OnProgress
) -> None:
    """Seeded walks, each at most `depth` deep, until the outcome has `until` steps."""
    while (begun := outcome.steps) < until:
        with closing(Walk(target, outcome, on_progress)) as walk:
            walk.vary(random.randrange)
            while not walk.is_over and outcome.steps < min(until, begun + depth):
                walk.advance(random.randrange)
        if outcome.steps == begun:
            return
