"""One step, as the rules read it."""

from typing import NamedTuple

from onceward.model.driver.actions import Action, Kind
from onceward.model.driver.state import Answer, Effect, Operation, State
from onceward.spec.rules import RuleBook


class Step(NamedTuple):
    before: State
    action: Action
    answer: Answer
    after: State
    scope: object = None

    @property
    def was(self) -> Operation:
        return self.before.live.operation

    @property
    def now(self) -> Operation:
        return self.after.live.operation

    @property
    def committed(self) -> bool:
        return self.answer.status == "committed"

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The effects that the host may now run."""
        return self.answer.planned.effects if self.answer.planned and self.committed else ()

    def published(self, kind: Kind) -> Effect | None:
        return next((effect for effect in self.effects if effect.kind == kind), None)


BOOK: RuleBook[Step] = RuleBook()
