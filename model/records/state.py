"""A journal, its checkpoint and its tail, and what a host or bad luck can do to them."""

from typing import Any, Literal, NamedTuple

from attrs import frozen

# A `reply` makes a syscall. Every `signal` has the same dedupe key. Only a `heavy` input weighs anything.
Input = Literal["configure", "start", "reply", "signal", "heavy", "cancel"]
PROMPTING = ("start", "reply")  # Their steps call the provider.


@frozen
class Commit:
    input: Input


@frozen
class Checkpoint:
    """The host takes a checkpoint and stores it, but does not yet say so."""


@frozen
class Acknowledge:
    through: int
    forged: bool = False  # It names another digest than that step's.


@frozen
class Resend:
    """The host sends each committed input again, twice running, and asks for its prompt."""

    newest_first: bool = False
    lost: bool = False  # The store has meanwhile lost its records.


@frozen
class Recall:
    """The host asks what is pending."""

    lost: bool = False  # The store has meanwhile lost its index.


@frozen
class Reopen:
    checkpoint: bool = True


@frozen
class OpenDamaged:
    """A copy of the store is harmed at one record, or else in its checkpoint, and opened."""

    harm: Literal["flipped", "unreadable", "renumbered", "foreign", "cut"] | None
    at: int | None = None
    expects: str | None = "op"  # The operation that the host asks for, if it says.


@frozen
class Audit:
    """A copy is audited, in which the last record may be forged and sealed anew."""

    forgery: Literal["decision", "older rules", "illegal input", "malformed input", "used id"] | None = None


ACTIONS = (Commit, Checkpoint, Acknowledge, Resend, Recall, Reopen, OpenDamaged, Audit)


@frozen
class Scope:
    name: str
    inputs: tuple[Input, ...]
    length: int
    soft_records: int = 99
    hard_records: int = 99
    soft_weight: int = 99  # In heavy inputs.
    hard_weight: int = 99
    harms: bool = False

    @property
    def bounds(self) -> str:
        return f"{self.length} records of {len(self.inputs)} kinds{', each harmed in every way' * self.harms}"


class State(NamedTuple):
    scope: Scope
    journal: tuple[Input, ...] = ()
    stored: int = 0  # How many records the stored checkpoint covers.
    covered: int = 0  # How many lie before the tail.
    advised: bool = False

    @property
    def tail(self) -> tuple[Input, ...]:
        return self.journal[self.covered :]


class Answer(NamedTuple):
    code: str | None = None
    names: tuple[str, ...] = ()  # What the refusal's message must.
    keys: tuple[str, ...] = ()  # Those of a new record.
    unsound: tuple[str, ...] = ()  # The fields of a record, or the answers, that are not as they must be.
    read: int = 0  # The records read to open it, or the times that a resend went back to the first.
    under_other_rules: tuple[int, ...] = ()


class Step(NamedTuple):
    before: State
    action: Any
    answer: Answer
    after: State
