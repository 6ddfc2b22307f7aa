"""Breadth-first search of every interleaving in a scope, so the first fault found has a shortest trace."""

from collections import deque
from collections.abc import Hashable
from typing import Any

from onceward.checker.lockstep import Fault
from onceward.checker.outcomes import Outcome, Pulse, violation_of
from onceward.checker.replay import Failure, Trial

Parents = dict[Hashable, tuple[Hashable, Any] | None]


def explore(trial: Trial, pulse: Pulse = lambda outcome: True) -> Outcome:
    """States are told apart by the model. The kernel goes on from the first way that each was reached."""
    layer, scope, judge = trial.layer, trial.scope, trial.judge()
    outcome = Outcome("explore", layer.name, scope.name, scope.bounds, witnessed=judge.witnessed)
    state, action = layer.initial(scope), None
    parents: Parents = {state: None}
    try:
        with trial.side() as side:
            frontier = deque([(state, side, 0)])
            while frontier:
                state, side, depth = frontier.popleft()
                for action in layer.actions(scope, state):
                    step, next_side = judge.take(state, side, action)
                    outcome.steps += 1
                    edge = (state, action)
                    if parents.setdefault(step.after, edge) is edge:
                        frontier.append((step.after, next_side, depth + 1))
                outcome.states, outcome.depth = len(parents), depth
                if (len(parents) - len(frontier)) % 256 == 0 and frontier and not pulse(outcome):
                    outcome.note = f"stopped at depth {depth}, with {len(frontier):,} states still to visit"
                    return outcome
        outcome.complete = True
    except Fault as fault:
        outcome.violation = violation_of(trial, _failure(trial, path_to(state, parents), action, fault))
    return outcome


def path_to(state: Hashable, parents: Parents) -> list[Any]:
    actions = []
    while edge := parents[state]:
        state, action = edge
        actions.append(action)
    return actions[::-1]


def _failure(trial: Trial, path: list[Any], action: Any, fault: Fault) -> Failure:
    steps, state = [], trial.layer.initial(trial.scope)
    for earlier in path:
        steps.append(trial.layer.step(trial.scope, state, earlier))
        state = steps[-1].after
    return Failure(steps, action, fault)
