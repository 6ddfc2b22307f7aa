"""Breadth-first search of every interleaving in a scope, so the first fault found has a shortest trace."""

import gc
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from typing import Any

from attrs import evolve

from onceward.spec import progress, sharing
from onceward.spec.graph import Graph
from onceward.spec.leads_to import CutShortError
from onceward.spec.mismatch import Mismatch
from onceward.spec.oracle import Oracle
from onceward.spec.outcomes import OnProgress, Outcome, shortest_violation, violation_of
from onceward.spec.shrink import Failure, attempt
from onceward.spec.sweep import BATCH, FailedError, Sweep
from onceward.spec.target import Target, copy_of, gives_answers_only

MAX_STATES = 2_000_000
MAX_REPLAYED = 500  # Steps. Replaying to each state of a deeper model would take as good as for ever.


def explore(
    target: Target,
    on_progress: OnProgress = lambda _: True,
    max_states: int = MAX_STATES,
    spare_cores: Callable[[], int] = lambda: 0,
) -> Outcome:
    """States are told apart by the model. The implementation goes on from the first way to each."""
    search, was_collecting = _Search(target, on_progress), gc.isenabled()
    outcome = search.outcome
    try:
        search.visit_all(max_states, spare_cores)
    except FailedError as failed:
        outcome.violation = violation_of(target, search.failure(failed))
    except Mismatch as mismatch:
        outcome.violation = violation_of(target, search.failure(FailedError(0, (), mismatch)))
    finally:
        del search  # Or the collector would begin by going through all that it holds.
        if was_collecting:
            gc.enable()
    outcome.complete = not (outcome.violation or outcome.note)
    return outcome


class _Search:
    def __init__(self, target: Target, on_progress: OnProgress):
        self._target, self._machine, self._on_progress = target, target.machine, on_progress
        self.outcome = Outcome("explore", self._machine.spec.name, self._machine.name, self._machine.bounds)
        self._graph: Graph | None = None
        self._copies = self._replays = False

    def failure(self, failed: FailedError) -> Failure:
        mismatch = failed.mismatch
        failure = Failure(self._graph.steps_to(failed.source) if self._graph else [], failed.last, mismatch)
        is_in_doubt = self._copies and mismatch.differences
        if is_in_doubt and attempt(self._target, failure.actions, is_a_history=True) is None:
            why = "a new adapter does not do what its copy did: `__copy__` must share nothing that changes"
            return failure._replace(mismatch=Mismatch("adapter", [], mismatch.step, error=why))
        return failure

    def visit_all(self, max_states: int, spare_cores: Callable[[], int]) -> None:
        graph, outcome = Graph(self._machine), self.outcome
        self._graph = graph
        with self._target.adapter() as first:
            self._copies, outcome.answers_only = hasattr(first, "__copy__"), gives_answers_only(first)
            start = copy_of(first) if self._copies else None
        self._replays = first is not None and not self._copies
        hides_state = self._replays or outcome.answers_only
        if not hides_state:
            gc.disable()  # The search keeps what it makes, so collecting would only cost time.
        go_on = partial(self._on_progress, outcome)
        sweep = Sweep(self._target, graph, start, max_states, go_on)
        with closing(self._visits(sweep, spare_cores if first is None else lambda: 0)) as visits:
            if not self._follow(visits, graph, max_states):
                return
        try:
            outcome.violation = progress.violation(graph, self._target.only, go_on, max_states)
        except CutShortError as error:
            outcome.note = f"stopped {error}, in the search for a history that never ends"
            return
        if hides_state and not outcome.violation:
            self._look_past_idle_steps(graph)

    def _follow(self, visits: Iterable[int], graph: Graph, max_states: int) -> bool:
        """Returns whether they came to their end, and not to a bound."""
        outcome, reported = self.outcome, 0
        for visited in visits:
            outcome.states, stopped = len(graph.states), ""
            if outcome.states > max_states:
                stopped = f"the bound of {max_states:,} states"
            elif self._replays and outcome.depth >= MAX_REPLAYED:
                stopped = f"the bound of {outcome.depth} steps to replay"
            elif self._replays or visited >= reported + BATCH:
                reported, stopped = visited, "" if self._on_progress(outcome) else f"depth {outcome.depth}"
            if stopped and visited < outcome.states:
                outcome.note = (
                    f"stopped at {stopped}, with {outcome.states - visited:,} states still to visit"
                )
                return False
        return True

    def _visits(self, sweep: Sweep, spare_cores: Callable[[], int]) -> Generator[int, None, None]:
        """Level by level. After each batch, it gives the number of states that it has visited."""
        outcome, graph, level = self.outcome, sweep.graph, range(1)
        try:
            while level:
                for batch in sharing.visit(sweep, level, spare_cores()):
                    outcome.steps += batch.steps
                    outcome.witnessed.update(batch.witnessed)
                    yield batch.stop
                level = range(level.stop, len(graph.states))
                outcome.depth += bool(level)
        except FailedError as failed:
            outcome.states, outcome.steps = graph.reached_before(failed.source), outcome.steps + failed.steps
            raise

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
                except Mismatch as mismatch:
                    if (failure := attempt(self._target, [*prefix, action])) is None:
                        raise FailedError(at, (action,), mismatch) from None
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
