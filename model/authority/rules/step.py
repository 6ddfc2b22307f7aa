"""One step of the machine, as the invariants see it."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from onceward.model.authority.actions import Crash, Disconnect, Issue, Record, Restart, Run
from onceward.model.authority.state import IDLE, Answer, Call, Effect, Node, Operation, Report, World
from onceward.model.authority.values import NOTHING, Amounts
from onceward.spec.rules import RuleBook

NO_OPERATION = Operation("")
WRITES = (Run, Record)
CHANGES = (*WRITES, Crash, Disconnect, Restart)
Value = TypeVar("Value")


class once(Generic[Value]):
    """`functools.cached_property`, without the lock that makes it slow on Python 3.11."""

    def __init__(self, work_out: Callable[[Any], Value]):
        self._work_out, self._name = work_out, work_out.__name__

    def __get__(self, step: object, kind: object) -> Value:
        setattr(step, self._name, value := self._work_out(step))
        return value


class Step:
    """Beside what it is given, it spells out once what follows from that, so that invariants read plainly."""

    def __init__(self, before: World, action: Any, answer: Answer, after: World, scope: object = None):
        self.before, self.action, self.answer, self.after = before, action, answer, after
        self.old, self.new = before.subject, after.subject
        self.writer: str | None = getattr(action, "writer", None)
        # What the acting writer held before the step.
        self.permit, self.attempt = before.writers[self.writer] if self.writer else IDLE

    @once
    def operation(self) -> Operation:
        if type(self.action) is Issue:
            return self.action.operation
        return self.permit.operation if self.permit else NO_OPERATION

    @once
    def recorded(self) -> list[tuple[Call, Report]]:
        """The reports that this step journals."""
        if self.attempt and type(self.action) is Record:
            return list(zip(self.attempt.calls, self.attempt.reports, strict=True))
        return []

    @once
    def started(self) -> list[Effect]:
        """What it hands to the executor."""
        return [call.effect for call in self.answer.calls if call.verb == "execute"]

    @property
    def standing(self) -> str | None:
        return self.permit.standing if self.permit else None

    @once
    def went_ahead(self) -> bool:
        """A permit was issued, a call was made, or a commit landed."""
        return self.answer.outcome in ("permitted", "calling") or self.answer.committed

    @property
    def did_nothing(self) -> bool:
        return not self.went_ahead and self.new == self.old

    @property
    def was_refused(self) -> bool:
        return self.answer.outcome == "blocked" and self.did_nothing

    @once
    def nodes(self) -> list[tuple[str, Node, Node]]:
        """Each node that there was: its name, and how it is before and after."""
        return [(name, old, self.new.nodes[name]) for name, old in self.old.nodes.items()]

    @once
    def reported(self) -> Amounts:
        return sum((report.usage for _, report in self.recorded), NOTHING)

    def results(self, *kinds: str) -> list[tuple[Effect, Report]]:
        """The executor's reports of these kinds."""
        if not self.recorded:
            return []
        return [
            (call.effect, it) for call, it in self.recorded if call.verb == "execute" and it.kind in kinds
        ]

    def settles(self, node: str) -> bool:
        """This is a commit on that node, or the commit that ends the subject."""
        return self.answer.committed and (self.operation.node == node or self.new.ended)


BOOK: RuleBook[Step] = RuleBook()
rule = BOOK.rule
