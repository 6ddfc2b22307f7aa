"""One step of the machine, as the invariants see it."""

from typing import Any, NamedTuple

from onceward.model.authority.actions import Issue, Record
from onceward.model.authority.state import Answer, Call, Effect, Operation, Permit, Report, Subject, World
from onceward.model.authority.values import NOTHING, Amounts
from onceward.spec.rules import RuleBook

NO_OPERATION = Operation("")


class Step(NamedTuple):
    before: World
    action: Any
    answer: Answer
    after: World
    # The rest follows from those, and is spelled out once so that invariants read plainly.
    old: Subject
    new: Subject
    writer: str | None
    permit: Permit | None  # The acting writer's, before the step.
    operation: Operation
    heard: tuple[tuple[Call, Report], ...]  # What this step journals.
    started: tuple[Effect, ...]  # What it hands to the executor.

    @classmethod
    def of(cls, before: World, action: Any, answer: Answer, after: World) -> "Step":
        writer = getattr(action, "writer", None)
        permit, attempt = before.writers[writer] if writer else (None, None)
        operation = (
            action.operation if type(action) is Issue else permit.operation if permit else NO_OPERATION
        )
        heard = (
            tuple(zip(attempt.calls, attempt.reports, strict=True))
            if attempt and type(action) is Record
            else ()
        )
        started = (
            tuple(call.effect for call in answer.calls if call.verb == "execute") if answer.calls else ()
        )
        old, new = before.subject, after.subject
        return cls(before, action, answer, after, old, new, writer, permit, operation, heard, started)

    @property
    def standing(self) -> str | None:
        return self.permit.standing if self.permit else None

    @property
    def went_ahead(self) -> bool:
        """A permit was issued, a call was made, or a commit landed."""
        return self.answer.outcome in ("permitted", "calling") or self.answer.committed

    @property
    def did_nothing(self) -> bool:
        return not self.went_ahead and self.new == self.old

    @property
    def reported(self) -> Amounts:
        return sum((report.usage for _, report in self.heard), NOTHING) if self.heard else NOTHING

    def results(self, kind: str) -> list[tuple[Effect, Report]]:
        """The executor's reports of one kind."""
        return [(call.effect, it) for call, it in self.heard if call.verb == "execute" and it.kind == kind]

    def settles(self, node: str) -> bool:
        """This is a commit on that node, or the commit that ends the subject."""
        return self.answer.committed and (self.operation.node == node or self.new.ended)


BOOK: RuleBook[Step] = RuleBook()
rule = BOOK.rule
