"""The log of one key: an authority subject with one node, and what people were asked and have answered."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

from msgspec import Raw

from onceward.guard.function import KEY_DIGITS
from onceward.kernel.authority.requests import parse_subject
from onceward.kernel.authority.state import Entry, Plan, Stored, SubjectConfig
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.runner import stepping
from onceward.runner.transaction import SUBJECT, Transaction, limits_of
from onceward.stores.authority import PREFIX
from onceward.stores.backend import Backend

GUARD_PREFIX = "guard/"
NODE = "call"
LAST_QUESTION, BUDGET, CORRECTION = "question", "budget", "correction"  # Keys of notes.
REPLACED = "replaced"  # A log of its own, so that its length numbers the effects.
_FIRST_RUN = 1  # The position of a subject's first claim.
_ID = re.compile(rf"([^\ud800-\udfff]+:[0-9a-f]{{{KEY_DIGITS}}})(:(?:run|ask)\d+)?")

State = Literal["waiting", "denied", "ready", "running", "unknown", "failed", "completed"]
STATES: dict[str, State] = {
    "planned": "ready",
    "started": "unknown",
    "unknown": "unknown",
    "failed": "failed",
    "completed": "completed",
}


class _Note(Stored, frozen=True, tag=str.lower, tag_field="note"):
    pass


class Question(_Note, frozen=True):
    number: int
    to_approve: Any
    position: int  # Of the authority's log.


class Answer(_Note, frozen=True):
    number: int
    approved: bool
    by: str = ""
    reason: str = ""


class Ruling(_Note, frozen=True):
    """Who gave it. The ruling itself is the authority's `decide`."""

    happened: bool
    by: str = ""


class Replaced(_Note, frozen=True):
    """The last effect did not happen, and a call with other arguments has taken its key."""


class Tried(_Note, frozen=True):
    """By an agent's call."""

    maker: str


class Budgeted(_Note, frozen=True):
    """The log of the budget on which its last attempt has a hold."""

    log: str


class Correction(_Note, frozen=True):
    """It stands for a result that was not stored, or does not fit its type."""

    result: Raw
    by: str = ""


Note = Question | Answer | Ruling | Replaced | Tried | Budgeted | Correction


def key_id(name: str) -> str | None:
    """An id without the part that names one run or one question."""
    return found[1] if (found := _ID.fullmatch(name)) else None


@cache
def _charter() -> tuple[SubjectConfig, dict[str, Plan]]:
    return parse_subject(SUBJECT, {NODE: limits_of("node", {})}, limits_of("subject", {}), None)


class CallLog(Transaction):
    is_short = is_indexed = True

    def __init__(self, backend: Backend, key_id: str):
        self.id, self.name = key_id, key_id.rpartition(":")[0]
        super().__init__(backend, GUARD_PREFIX + key_id)

    @property
    def is_new(self) -> bool:
        return not self.logs.position

    def create(self) -> None:
        self.authority.create(*_charter())

    @property
    def effect_id(self) -> str:
        return str(self.logs.length(REPLACED) + 1)

    @property
    def id_of_hold(self) -> str:
        return f"{self.id}:{self.effect_id}"

    def completed(self) -> Entry | None:
        """No later write changes that, so it needs no second look."""
        length = self.logs.length(PREFIX + SUBJECT)
        entry = self.authority.closed_entry(SUBJECT, self.effect_id, length) if length else None
        return entry if entry and entry.status == "completed" else None

    def go_on(self, attempt: Attempt, owner: str) -> AttemptStep:
        """Record its reports, and take its next step."""
        step = stepping.take_step(self.authority, attempt, owner)
        entries = step.change.entries if step.change else {}
        self.settled |= {name: it for name, it in entries.items() if it.status == "completed"}
        return step

    def results(self, completed: Entry) -> Iterator[Raw]:
        """The first of these that fits its type counts."""
        if completed.stored:
            yield completed.value
        if correction := self.noted(CORRECTION, Correction):
            yield correction.result

    def was_tried_by(self, maker: str) -> bool:
        return self.noted(maker, Tried) is not None

    def answer_to(self, question: Question) -> Answer | None:
        return self.noted(answer_key(question.number), Answer)

    def unanswered(self) -> Question | None:
        question = self.noted(LAST_QUESTION, Question)
        return None if question is None or self.answer_to(question) else question

    def question_that_stands(self, entry: Entry | None) -> tuple[Question, State] | None:
        """If its state is that of its last question, and not that of this entry."""
        if (entry and entry.status == "completed") or not (question := self.noted(LAST_QUESTION, Question)):
            return None
        if (answer := self.answer_to(question)) is None:
            return question, "waiting"
        if question.position != self.subject.position or (entry and entry.unresolved):
            return None
        return question, "ready" if answer.approved else "denied"

    def at_rest(self) -> State:
        entry = self.entry(self.effect_id)
        if asked := self.question_that_stands(entry):
            return asked[1]
        assert entry is not None
        return STATES[entry.status]

    # An answer that was meant for an earlier run or question must not fit a later one (ASK-3).
    def id_of_doubt(self, entry: Entry) -> str:
        return self.id if entry.latest_run == _FIRST_RUN else f"{self.id}:run{entry.latest_run}"

    def id_of_question(self, number: int) -> str:
        return self.id if number == 1 else f"{self.id}:ask{number}"


def answer_key(number: int) -> str:
    return f"answer {number}"
