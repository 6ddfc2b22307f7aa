"""Runs a list of actions again, and cuts a failing one down."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import combinations
from typing import Any, Literal, NamedTuple

from onceward.checker.layer import Layer, Scope, Side, Step
from onceward.checker.lockstep import Fault, Judge, explain

# The model alone; beside the kernel's pure steps; or beside the public API on a real store.
Against = Literal["model", "forked", "live"]


class Trial(NamedTuple):
    """What is being checked."""

    layer: Layer
    scope: Scope
    against: Against
    only: frozenset[str] = frozenset()
    on_attempt: Callable[[], object] = lambda: None  # A sign of life, while a trace is cut down.

    def judge(self) -> Judge:
        return Judge(self.layer, self.scope, self.only)

    @contextmanager
    def side(self) -> Iterator[Side | None]:
        """Raises `Fault` if the kernel cannot even be set up."""
        with ExitStack() as stack:
            try:
                side = stack.enter_context(self._open())
            except Exception as error:
                raise Fault("kernel", [], error=explain(error)) from None
            yield side

    def _open(self) -> AbstractContextManager[Side | None]:
        if self.against == "live":
            return self.layer.live(self.scope)
        return nullcontext(self.layer.forkable(self.scope) if self.against == "forked" else None)


class Failure(NamedTuple):
    steps: list[Step]  # Those that went well.
    action: Any  # The one that did not. None if the fault came before any.
    fault: Fault

    @property
    def actions(self) -> list[Any]:
        return [step.action for step in self.steps] + [self.action] * (self.action is not None)


def attempt(trial: Trial, actions: Sequence[Any]) -> Failure | None:
    """Actions that are no longer possible are skipped."""
    trial.on_attempt()
    layer, judge, steps, action = trial.layer, trial.judge(), [], None
    try:
        with trial.side() as side:
            state = layer.initial(trial.scope)
            for action in actions:
                if not layer.objection(trial.scope, state, action):
                    step, side = judge.take(state, side, action)
                    steps.append(step)
                    state = step.after
    except Fault as fault:
        return Failure(steps, action, fault)
    return None


def shrink(trial: Trial, failure: Failure) -> Failure:
    """Delete windows of steps, ever narrower, and then pairs, until no step can be removed."""
    if trial.against == "live":  # Most faults show without a disk too, and there each attempt is cheap.
        cheaper = trial._replace(against="forked")
        if found := attempt(cheaper, failure.actions):
            failure = attempt(trial, shrink(cheaper, found).actions) or failure
    while True:
        length = len(failure.actions)
        width = max(length // 2, 1)
        while width:
            failure = _delete_windows(trial, failure, width)
            width = width // 2 if width > 4 else width - 1
        if (
            len(failure.actions) == length
            and len((failure := _delete_a_pair(trial, failure)).actions) == length
        ):
            return failure


def _still_fails(trial: Trial, failure: Failure, actions: Sequence[Any]) -> Failure | None:
    """Only a fault against one of the same rules counts, so that shrinking cannot wander off to another."""
    found, rules = attempt(trial, actions), set(failure.fault.rules)
    return found if found and (not rules or rules & set(found.fault.rules)) else None


def _delete_windows(trial: Trial, failure: Failure, width: int) -> Failure:
    start = 0
    while start + width < len(actions := failure.actions):
        shorter = _still_fails(trial, failure, actions[:start] + actions[start + width :])
        failure, start = (shorter, start) if shorter else (failure, start + (width if width > 4 else 1))
    return failure


def _delete_a_pair(trial: Trial, failure: Failure) -> Failure:
    actions = failure.actions
    for pair in combinations(range(len(actions) - 1), 2) if len(actions) <= 24 else ():
        if shorter := _still_fails(
            trial, failure, [action for at, action in enumerate(actions) if at not in pair]
        ):
            return shorter
    return failure
