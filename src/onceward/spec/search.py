"""Breadth-first search of every interleaving in a scope, so the first fault found has a shortest trace."""

import gc
from collections import deque
from functools import partial
from typing import Any

from attrs import evolve

from onceward.spec import progress
from onceward.spec.graph import Graph
from onceward.spec.leads_to import CutShortError
from onceward.spec.mismatch import Mismatch
from onceward.spec.oracle import Oracle, RememberingOracle
from onceward.spec.outcomes import OnProgress, Outcome, shortest_violation, violation_of
from onceward.spec.shrink import Failure, attempt
from onceward.spec.target import Target, close, copy_of, gives_answers_only

MAX_STATES = 2_000_000
MAX_REPLAYED = 500  # Steps. Replaying to each state of a deeper model would take as good as for ever.


def explore(
    target: Target, on_progress: OnProgress = lambda _: True, max_states: int = MAX_STATES
) -> Outcome:
    """States are told apart by the model. The implementation goes on from the first way to each."""
    search, was_collecting = _Search(target, on_progress), gc.isenabled()
    outcome = search.outcome
    try:
        search.visit_all(max_states)
    except Mismatch as mismatch:
        outcome.violation = violation_of(target, search.failure(mismatch))
    finally:
        del search  # Or the collector would begin by going through all that it holds.
        if was_collecting:
            gc.enable()
    outcome.complete = not (outcome.violation or outcome.note)
    return outcome


class _Search:
    def __init__(self, target: Target, on_progress: OnProgress):
        self._target, self._machine, self._on_progress = target, target.machine, on_progress
        self._oracle = RememberingOracle(self._machine, target.only)
        machine, witnessed = self._machine, self._oracle.witnessed
        self.outcome = Outcome(
            "explore", machine.spec.name, machine.name, machine.bounds, witnessed=witnessed
        )
        self._graph: Graph | None = None
        self._at, self._action = 0, None
        self._has_acted = self._copies = False

    def failure(self, mismatch: Mismatch) -> Failure:
        steps = self._graph.steps_to(self._at) if self._graph else []
        failure = Failure(steps, (self._action,) if self._has_acted else (), mismatch)
        is_in_doubt = self._copies and mismatch.differences
        if is_in_doubt and attempt(self._target, failure.actions, is_a_history=True) is None:
            why = "a new adapter does not do what its copy did: `__copy__` must share nothing that changes"
            return failure._replace(mismatch=Mismatch("adapter", [], mismatch.step, error=why))
        return failure

    def visit_all(self, max_states: int) -> None:
        graph = self._graph = Graph(self._machine)
        with self._target.adapter() as first:
            copies = self._copies = hasattr(first, "__copy__")
            self.outcome.answers_only = gives_answers_only(first)
            start = copy_of(first) if copies else None
        replays = first is not None and not copies
        hides_state = replays or self.outcome.answers_only
        if not hides_state:
            gc.disable()  # The search keeps what it makes, so collecting would only cost time.
        outcome, frontier = self.outcome, deque([(0, start, 0)])
        while frontier:
            self._at, held, depth = frontier.popleft()
            self._visit(graph, held, depth, frontier, replays)
            outcome.states, outcome.depth = len(graph.states), depth
            if not frontier:
                break
            if outcome.states > max_states or (replays and depth >= MAX_REPLAYED):
                bound = (
                    f"{max_states:,} states" if outcome.states > max_states else f"{depth} steps to replay"
                )
                outcome.note = (
                    f"stopped at the bound of {bound}, with {len(frontier):,} states still to visit"
                )
                return
            if (replays or self._at % 256 == 255) and not self._on_progress(outcome):
                outcome.note = f"stopped at depth {depth}, with {len(frontier):,} states still to visit"
                return
        try:
            go_on = partial(self._on_progress, outcome)
            outcome.violation = progress.violation(graph, self._target.only, go_on, max_states)
        except CutShortError as error:
            outcome.note = f"stopped {error}, in the search for a history that never ends"
            return
        if hides_state and not outcome.violation:
            self._look_past_idle_steps(graph)

    def _visit(self, graph: Graph, held: Any, depth: int, frontier: deque[Any], replays: bool) -> None:
        at, take, adapter = self._at, self._oracle.take, None
        state, self._has_acted = graph.states[at], False
        prefix = [action for _, action in graph.path_to(at)] if replays else None
        fingerprint = self._machine.fingerprint(state)
        actions, self._has_acted = self._machine.enabled(state), True
        for self._action in actions:
            if replays:
                with self._target.adapter(prefix) as replayed:
                    step = take(state, replayed, self._action)
            else:
                adapter = None if held is None else copy_of(held)
                step = take(state, adapter, self._action)
            if graph.add(at, step):
                frontier.append((len(graph.states) - 1, adapter, depth + 1))
            elif adapter is not None:
                close(adapter)
        self._has_acted = False
        self._machine.fingerprint(state, fingerprint)
        close(held)
        self.outcome.steps += len(actions)

    def _look_past_idle_steps(self, graph: Graph) -> None:
        """A step that leaves the model as it was, such as a refusal, may still change the implementation.

        So each step is taken again, after every idle step of every state on the way to it.
        """
        machine, oracle, idle = self._machine, Oracle(self._machine, self._target.only), list[list[Any]]()
        for at, state in enumerate(graph.states):
            actions, path = machine.enabled(state), graph.path_to(at)
            idle.append([it for it in actions if machine.is_idle(machine.step(state, it))])
            prefix = [it for earlier, action in path for it in (*idle[earlier], action)] + idle[at]
            for action in actions if len(prefix) > len(path) else ():
                try:
                    with self._target.adapter(prefix) as adapter:
                        oracle.take(state, adapter, action)
                except Mismatch:
                    self._at, self._action, self._has_acted = at, action, True
                    if (failure := attempt(self._target, [*prefix, action])) is None:
                        raise
                    found = shortest_violation(self._target, failure, self.outcome, self._on_progress)
                    self.outcome.violation = evolve(found, note=self._blame_the_idle(found.actions))
                    return
            if not self._on_progress(self.outcome):
                self.outcome.note = "stopped while looking for what its idle steps change"
                return

    def _blame_the_idle(self, actions: list[Any]) -> str | None:
        """The trace has been cut down, so it needs each idle step that is left in it."""
        state, numbers = self._machine.initial(), []
        for number, action in enumerate(actions[:-1], 1):
            state = (step := self._machine.step(state, action)).after
            if self._machine.is_idle(step):
                numbers.append(str(number))
        if not numbers:
            return None
        steps = " and ".join(numbers)
        return f"Step {steps} must change nothing, but changed its state: without it, they agree."
