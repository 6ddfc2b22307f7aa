"""Finds a short route to each rule's hard case, on the model alone."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.moves import Choice, Route
from onceward.spec.novelty import LONGEST_ROUTE, hard_cases
from onceward.spec.rules import Rule

MAX_STEPS = 200_000  # A hard case may be out of reach, and that is for `explore` to say.


def shortest_witnesses(
    machines: Sequence[Machine], rules: Sequence[Rule[Any]], on_progress: Callable[[], object]
) -> list[Route]:
    """The scopes are searched side by side, a state at a time. Each route is a shortest one in its scope."""
    missing, routes, taken = list(rules), list[Route](), 0
    searches = deque((it.name, _breadth_first(it)) for it in machines)
    while searches and missing and taken < MAX_STEPS:
        scope, search = searches.popleft()
        if (visited := next(search, None)) is None:
            continue
        searches.append((scope, search))
        before, steps = visited
        for step in steps:
            if met := hard_cases(missing, step):
                missing = [rule for rule in missing if rule not in met]
                routes.append(Route(scope, tuple(Choice(it).move for it in (*before, step.action))))
        taken += len(steps)
        on_progress()
    return routes


def _breadth_first(machine: Machine) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
    """For each state, the actions that lead to it and the steps from it."""
    with suppress(Mismatch, TypeError):  # A model that fails is reported by the walks, with a trace.
        frontier = deque[tuple[Any, tuple[Any, ...]]]([(machine.initial(), ())])
        seen = {frontier[0][0]}
        while frontier:
            state, actions = frontier.popleft()
            yield actions, (steps := [machine.step(state, it) for it in machine.enabled(state)])
            for step in steps if len(actions) + 1 < LONGEST_ROUTE else ():
                if step.after is not state and step.after not in seen:
                    seen.add(step.after)
                    frontier.append((step.after, (*actions, step.action)))
