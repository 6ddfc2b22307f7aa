"""Breadth-first search of every interleaving in a scope, so the first fault found has a shortest trace."""

from collections import deque

from onceward.checker import progress
from onceward.checker.graph import Graph
from onceward.checker.lockstep import Fault, RememberingJudge
from onceward.checker.outcomes import Outcome, Pulse, violation_of
from onceward.checker.replay import Failure, Trial


def explore(trial: Trial, pulse: Pulse = lambda outcome: True) -> Outcome:
    """States are told apart by the model. The kernel goes on from the first way that each was reached."""
    layer, scope, judge = trial.layer, trial.scope, RememberingJudge(trial.layer, trial.scope, trial.only)
    outcome = Outcome("explore", layer.name, scope.name, scope.bounds, witnessed=judge.witnessed)
    graph, at, action = Graph(layer, scope), 0, None
    try:
        with trial.side() as side:
            frontier = deque([(0, side, 0)])
            while frontier:
                at, side, depth = frontier.popleft()
                for action in layer.actions(scope, graph.states[at]):
                    step, next_side = judge.take(graph.states[at], side, action)
                    outcome.steps += 1
                    if graph.add(at, step):
                        frontier.append((len(graph.states) - 1, next_side, depth + 1))
                outcome.states, outcome.depth = len(graph.states), depth
                if at % 256 == 255 and frontier and not pulse(outcome):
                    outcome.note = f"stopped at depth {depth}, with {len(frontier):,} states still to visit"
                    return outcome
    except Fault as fault:
        outcome.violation = violation_of(trial, Failure(graph.steps_to(at), action, fault))
        return outcome
    outcome.violation = progress.violation(graph, trial.only)
    outcome.complete = outcome.violation is None
    return outcome
