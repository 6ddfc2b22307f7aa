"""The states that an exploration has reached, numbered in the order found, and the steps between them."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Hashable
from typing import Any

from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch, explain

Edges = list[tuple[int, int]]


class Graph:
    def __init__(self, machine: Machine):
        self.machine, self._progress = machine, machine.spec.progress
        self._key: Callable[[Any], Hashable] = machine.key
        # Under symmetry, each is the first of its class that was reached, so that a path is a real history.
        self.states: list[Any] = [machine.initial()]
        self.numbers = {self._key(self.states[0]): 0}
        # For each state, the one from which it was first reached, and by which action.
        self._sources, self._actions = array("q", [0]), list[Any]([None])
        # Each edge is in the first list or the second, and may be in the third too.
        self.progress_edges: Edges = []
        self.setbacks: Edges = []
        self.work: Edges = []

    def add(self, source: int, step: Any) -> bool:
        """Returns whether the step leads to a new state."""
        count, after = len(self.states), step.after
        try:
            target = source if after is step.before else self.numbers.get(key := self._key(after), count)
            if self._progress:
                self.connect(source, step, target)
        except Exception as error:  # Most often, a state that holds a list or a dict.
            raise Mismatch("model", [], step, error=explain(error)) from None
        if target == count:
            self.admit(key, after, source, step.action)
        return target == count

    def admit(self, key: Hashable, state: Any, source: int, action: Any) -> int:
        """A new state. Returns its number."""
        number = self.numbers[key] = len(self.states)
        self.states.append(state)
        self._sources.append(source)
        self._actions.append(action)
        return number

    def connect(self, source: int, step: Any, target: int) -> None:
        """For a spec that has `progress`."""
        assert self._progress is not None
        if target != source:
            (self.progress_edges if self._progress.is_progress(step) else self.setbacks).append(
                (source, target)
            )
        if self._progress.is_work(step):
            self.work.append((source, target))

    @property
    def edges(self) -> tuple[Edges, ...]:
        return self.progress_edges, self.setbacks, self.work

    def tell_apart_by(self, key: Callable[[Any], Hashable]) -> None:
        self._key, self.numbers = key, {key(state): number for number, state in enumerate(self.states)}

    @property
    def sizes(self) -> list[int]:
        return [len(it) for it in (self.states, *self.edges)]

    def go_back_to(self, sizes: list[int]) -> None:
        reached, *counts = sizes
        while len(self.numbers) > reached:
            self.numbers.popitem()
        del self.states[reached:], self._sources[reached:], self._actions[reached:]
        for edges, count in zip(self.edges, counts, strict=True):
            del edges[count:]

    def reached_before(self, source: int) -> int:
        """How many states there were when the visit to that one began."""
        return bisect_left(self._sources, source, lo=1)

    def path_to(self, number: int) -> list[tuple[int, Any]]:
        """Each state on a shortest way there, with the action that was taken in it."""
        path = []
        while number:
            path.append((self._sources[number], self._actions[number]))
            number = path[-1][0]
        return path[::-1]

    def steps_to(self, number: int) -> list[Any]:
        return [self.machine.step(self.states[at], action) for at, action in self.path_to(number)]

    def number_of(self, state: Any) -> int:
        """Of the state that stands for it, or -1 if none has been reached."""
        return self.numbers.get(self._key(state), -1)
