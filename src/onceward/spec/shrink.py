"""Runs a list of actions again, and cuts a failing one down."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from onceward.spec.mismatch import Mismatch
from onceward.spec.simplify import simpler_histories
from onceward.spec.target import Target

MOST_TRIES_AT_VALUES = 500


class Failure(NamedTuple):
    steps: list[Any]  # Those that went well.
    last: tuple[Any, ...]  # The action that did not, if the fault came in one.
    mismatch: Mismatch

    @property
    def actions(self) -> list[Any]:
        return [*(step.action for step in self.steps), *self.last]


def attempt(target: Target, actions: Sequence[Any], *, is_a_history: bool = False) -> Failure | None:
    """Actions that are no longer possible are skipped. In a history of the model, each is possible."""
    target.on_attempt()
    machine, oracle, steps, last = target.machine, target.oracle(), list[Any](), tuple[Any, ...]()
    try:
        with target.adapter() as adapter:
            state = machine.initial()
            for action in actions:
                if is_a_history or not machine.obstacle(state, action):
                    last = (action,)
                    steps.append(oracle.take(state, adapter, action))
                    state, last = steps[-1].after, ()
    except Mismatch as mismatch:
        return Failure(steps, last, mismatch)
    return None


def shrink(target: Target, failure: Failure) -> Failure:
    """Delete steps until none can go, simplify the values in those that are left, and delete again."""
    if failure.mismatch.culprit == "adapter":  # Each attempt could wait out a program that hangs.
        return failure
    if target.quicker:  # Most faults show there too.
        quicker = target._replace(new_adapter=target.quicker, quicker=None)
        found = attempt(quicker, failure.actions)
        if found and (found := attempt(target, shrink(quicker, found).actions)):
            return _delete_steps(target, found)
    failure = _delete_steps(target, failure)
    simplest = _simplify_values(target, failure)
    return failure if simplest is failure else _delete_steps(target, simplest)


def _simplify_values(target: Target, failure: Failure) -> Failure:
    tried = set[str]()
    while failure.actions:
        for actions in simpler_histories(target.machine, failure.actions):
            if len(tried) >= MOST_TRIES_AT_VALUES:
                return failure
            # A change that has failed once is not tried again beside later ones.
            change = repr([(at, it) for at, it in enumerate(actions) if it != failure.actions[at]])
            if change in tried:
                continue
            tried.add(change)
            found = _still_fails(target, failure, actions)
            if found and _manner(found.mismatch) == _manner(failure.mismatch):
                failure = found
                break
        else:
            break
    return failure


def _manner(mismatch: Mismatch) -> tuple[str, str]:
    """A value that is too simple can raise an error of its own, which is not the fault that was found."""
    return mismatch.culprit, (mismatch.error or "").partition(":")[0]


def _delete_steps(target: Target, failure: Failure) -> Failure:
    """Windows, ever narrower, and then pairs."""
    while True:
        length = len(failure.actions)
        width = max(length // 2, 1)
        while width:
            failure = _delete_windows(target, failure, width)
            width = width // 2 if width > 4 else width - 1
        if (
            len(failure.actions) == length
            and len((failure := _delete_a_pair(target, failure)).actions) == length
        ):
            return failure


def _still_fails(target: Target, failure: Failure, actions: Sequence[Any]) -> Failure | None:
    """Only a fault against one of the same rules counts, so that shrinking cannot wander off to another."""
    found, rules = attempt(target, actions), set(failure.mismatch.rules)
    if found is None or found.mismatch.culprit == "adapter":
        return None
    return found if not rules or rules & set(found.mismatch.rules) else None


def _delete_windows(target: Target, failure: Failure, width: int) -> Failure:
    start = 0
    while start + width < len(actions := failure.actions):
        shorter = _still_fails(target, failure, actions[:start] + actions[start + width :])
        failure, start = (shorter, start) if shorter else (failure, start + (width if width > 4 else 1))
    return failure


def _delete_a_pair(target: Target, failure: Failure) -> Failure:
    actions = failure.actions
    for pair in combinations(range(len(actions) - 1), 2) if len(actions) <= 24 else ():
        if shorter := _still_fails(
            target, failure, [action for at, action in enumerate(actions) if at not in pair]
        ):
            return shorter
    return failure
