"""The states that an exploration has reached, numbered in the order found, and the steps between them."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch, explain


class Graph:
    def __init__(self, machine: Machine):
        self.machine, self._key, self._progress = machine, machine.key, machine.spec.progress
        # Under symmetry, each is the first of its class that was reached, so that a path is a real history.
        self.states: list[Any] = [machine.initial()]
        self._numbers = {self._key(self.states[0]): 0}
        self._parents: list[tuple[int, Any]] = [(0, None)]
        # A model with a projection is one whose states share most of their parts.
        self._parts: defaultdict[int, dict[Hashable, Hashable]] | None = (
            defaultdict(dict) if machine.spec.projection else None
        )
        # Each edge is in the first list or the second, and may be in the third too.
        self.progress_edges: list[tuple[int, int]] = []
        self.setbacks: list[tuple[int, int]] = []
        self.work: list[tuple[int, int]] = []

    def add(self, source: int, step: Any) -> bool:
        """Returns whether the step leads to a new state."""
        count, after = len(self.states), step.after
        try:
            target = source if after is step.before else self._numbers.get(key := self._key(after), count)
            if progress := self._progress:
                if target != source:
                    edges = self.progress_edges if progress.is_progress(step) else self.setbacks
                    edges.append((source, target))
                if progress.is_work(step):
                    self.work.append((source, target))
        except Exception as error:  # Most often, a state that holds a list or a dict.
            raise Mismatch("model", [], step, error=explain(error)) from None
        if target != count:
            return False
        if self._parts is not None and self.machine.spec.trusts_equality and hasattr(after, "_make"):
            # Equal parts become one object, which saves memory and makes comparing them quick.
            parts = [self._parts[at].setdefault(it, it) for at, it in enumerate(step.after)]
            after = step.after._make(parts)
            key = after if key is step.after else key
        self.states.append(after)
        self._numbers[key] = count
        self._parents.append((source, step.action))
        return True

    def path_to(self, number: int) -> list[tuple[int, Any]]:
        """Each state on a shortest way there, with the action that was taken in it."""
        path = []
        while number:
            path.append(self._parents[number])
            number = path[-1][0]
        return path[::-1]

    def steps_to(self, number: int) -> list[Any]:
        return [self.machine.step(self.states[at], action) for at, action in self.path_to(number)]

    def number_of(self, state: Any) -> int:
        """Of the state that stands for it, or -1 if none has been reached."""
        return self._numbers.get(self._key(state), -1)
