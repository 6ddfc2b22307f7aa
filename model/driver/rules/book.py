"""One step, as the rules read it."""

from onceward.model.driver.actions import Action, Kind
from onceward.model.driver.state import Answer, Effect, State
from onceward.spec.rules import RuleBook


class Step:
    """Beside what it is given, it spells out once what follows from that, so that invariants read plainly."""

    def __init__(self, before: State, action: Action, answer: Answer, after: State, scope: object = None):
        self.before, self.action, self.answer, self.after = before, action, answer, after
        self.was, self.now = before.live.operation, after.live.operation
        self.committed = answer.status == "committed"
        # The effects that the host may now run.
        self.effects = answer.planned.effects if answer.planned and self.committed else ()

    def published(self, kind: Kind) -> Effect | None:
        for effect in self.effects:
            if effect.kind == kind:
                return effect
        return None


BOOK: RuleBook[Step] = RuleBook()
