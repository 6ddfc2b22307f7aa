"""One random walk of both models. The fuzzer's chooser leads it, and each step that it tries is compared."""

from collections.abc import Sequence
from operator import attrgetter
from random import Random
from typing import Any

from onceward.spec.choosing import Chooser
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.moves import Route
from onceward.spec.novelty import Novelty
from onceward.tooling.diff.lockstep import GONE, Lockstep, Position


class Leader(Machine):
    """Today's model, or the earlier one if it is alone, at one position."""

    def __init__(self, lockstep: Lockstep, at: Position):
        self._leads_today = at.new is not GONE
        side = lockstep.now if self._leads_today else lockstep.then
        assert side is not None
        vars(self).update(vars(side.machine))
        self._lockstep = lockstep
        self.chosen: tuple[Any, ...] = ()  # The action of the step that is under way.
        self._go_to(at)

    def _go_to(self, at: Position) -> None:
        self.at, self.state = at, at.new if self._leads_today else at.old
        moves = self._lockstep.moves(at)
        actions = list(map(attrgetter("new" if self._leads_today else "old"), moves))
        self._offered = [it for it in actions if it is not GONE]
        self._lost = [move for move, it in zip(moves, actions, strict=True) if it is GONE]
        self._moves = dict(zip(map(id, actions), moves, strict=True))
        self._tried: dict[int, tuple[Any, Position | None, Any]] = {}

    def enabled(self, state: Any) -> Sequence[Any]:
        return self._offered

    def step(self, state: Any, action: Any) -> Any:
        if (step := self._try(action)[2]) is None:
            raise Mismatch("model", [], error="the earlier model failed")  # The chooser expects as much.
        return step

    def _try(self, action: Any) -> tuple[Any, Position | None, Any]:
        """The action, where it leads unless the models part on it, and the leader's step."""
        if id(action) not in self._tried:
            move = self._moves.get(id(action)) or self._lockstep.varied(self.at, action)
            self._tried[id(action)] = action, *self._lockstep.take(self.at, move)
        return self._tried[id(action)]

    def advance(self, chooser: Chooser, random: Random, novelty: Novelty | None) -> Any:
        """The step that was taken, or None if the models parted on it or nothing is enabled."""
        self.chosen = ()
        if self._lost:
            self._lockstep.take(self.at, random.choice(self._lost))
        pick = random.randrange
        choice = chooser.rarest(self.state, pick, novelty) if novelty else chooser.at_random(self.state, pick)
        if choice is None:
            return None
        self.chosen = (choice.action(self, self.state),)
        _, after, step = self._try(*self.chosen)
        if novelty:
            novelty.note(step, Route(self.name))
        if after is None:
            return None
        if after[:2] != self.at[:2]:
            self._go_to(after)
        return step
