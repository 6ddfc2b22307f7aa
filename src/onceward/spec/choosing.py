"""Picks a walk's next action."""

from collections.abc import Callable, Hashable
from typing import Any

from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.moves import Choice
from onceward.spec.novelty import Novelty
from onceward.spec.values import kind_of

Pick = Callable[[int], int]  # A number below this one.
SEEDS_OF_VALUES = 2**30
CANDIDATES = 3


class Chooser:
    """For one walk. It leaves some kinds of fault out, so that the others reach further (swarm testing)."""

    def __init__(self, machine: Machine, pick: Pick, *, varies: bool):
        self._machine, self._faults = machine, machine.spec.fault_actions
        self._shunned = {kind for kind in self._faults if pick(2)}
        self._varies = varies and bool(machine.spec.staging and machine.spec.staging.vary)

    def at_random(self, state: Any, pick: Pick) -> Choice | None:
        by_kind = self._enabled_by_kind(state)
        return self._one_of(by_kind, state, pick) if by_kind else None

    def rarest(self, state: Any, pick: Pick, novelty: Novelty) -> Choice | None:
        """Of a few picked at random, the one by which the model gets where walks have been least often."""
        by_kind = self._enabled_by_kind(state)
        if not by_kind:
            return None
        if pick(8) == 0:  # A rare state may lie behind common ones.
            return self._one_of(by_kind, state, pick)
        choices = [self._one_of(by_kind, state, pick) for _ in range(CANDIDATES)]
        return max(choices, key=lambda it: self._promise(state, it, novelty))

    def _promise(self, state: Any, choice: Choice, novelty: Novelty) -> float:
        try:
            step = self._machine.step(state, choice.action(self._machine, state))
            return novelty.rarity(step) / (4 if self._machine.is_idle(step) else 1)
        except Mismatch:
            return float("inf")  # The walk will meet the same exception, and report it.

    def _enabled_by_kind(self, state: Any) -> dict[Hashable, list[Any]]:
        by_kind: dict[Hashable, list[Any]] = {}
        for action in self._machine.enabled(state):
            if (kind := kind_of(action)) not in self._shunned:
                by_kind.setdefault(kind, []).append(action)
        return by_kind

    def _one_of(self, by_kind: dict[Hashable, list[Any]], state: Any, pick: Pick) -> Choice:
        """A kind of action, then one of that kind. Most often, one that the model says will do something."""
        faults = self._faults
        # Faults would otherwise crowd out the work that they are meant to upset.
        kinds = [kind for kind in by_kind for _ in range(1 if kind in faults else 6)]
        actions = by_kind[kind := kinds[pick(len(kinds))]]
        action = actions[first := pick(len(actions))]
        if kind not in faults and pick(5) != 4 and not self._does_something(state, action):
            others = [it for kind, each in by_kind.items() if kind not in faults for it in each]
            candidates = (actions[first:] + actions[:first])[1:24] + others[first :: 1 + len(others) // 12]
            action = next((it for it in candidates if self._does_something(state, it)), action)
        return Choice(action, pick(SEEDS_OF_VALUES) if self._varies and pick(2) else 0)

    def _does_something(self, state: Any, action: Any) -> bool:
        try:
            return not self._machine.is_idle(self._machine.step(state, action))
        except Mismatch:
            return True  # The walk will meet the same exception, and report it.
