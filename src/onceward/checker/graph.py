"""The states that an exploration has reached, numbered in the order found, and the steps between them."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from onceward.checker.layer import Layer, Scope, Step


class Graph:
    def __init__(self, layer: Layer, scope: Scope):
        self.layer, self.scope = layer, scope
        self.states: list[Hashable] = [layer.initial(scope)]
        self.numbers = {self.states[0]: 0}
        self._parents: list[tuple[int, Any]] = [(0, None)]
        self._parts: defaultdict[int, dict[Hashable, Hashable]] = defaultdict(dict)
        # Each edge is in the first list or the second, and may be in the third too.
        self.ways_on: list[tuple[int, int]] = []
        self.setbacks: list[tuple[int, int]] = []
        self.work: list[tuple[int, int]] = []

    def add(self, source: int, step: Step) -> bool:
        """Returns whether the step leads to a new state."""
        count = len(self.states)
        target = source if step.after is step.before else self.numbers.get(step.after, count)
        if progress := self.layer.progress:
            if target != source:
                (self.ways_on if progress.is_way_on(step) else self.setbacks).append((source, target))
            if progress.is_work(step):
                self.work.append((source, target))
        if target == count:
            self.states.append(state := self._sharing_parts(step.after))
            self.numbers[state] = count
            self._parents.append((source, step.action))
        return target == count

    def _sharing_parts(self, state: Any) -> Any:
        """Equal parts of states become one object, which saves memory and makes comparing them quick."""
        if not hasattr(state, "_make"):  # Only a named tuple is taken apart.
            return state
        return state._make([self._parts[at].setdefault(part, part) for at, part in enumerate(state)])

    def steps_to(self, number: int) -> list[Step]:
        steps = []
        while number:
            number, action = self._parents[number]
            steps.append(self.layer.step(self.scope, self.states[number], action))
        return steps[::-1]

    def step_between(self, source: int, target: int) -> Step:
        state = self.states[source]
        steps = (
            self.layer.step(self.scope, state, action) for action in self.layer.actions(self.scope, state)
        )
        return next(step for step in steps if step.after == self.states[target])
