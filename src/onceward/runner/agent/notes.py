"""What a run records beside the authority's and the driver's logs."""

from typing import Any

from onceward.kernel.authority.state import Stored

NOTES = "notes"
UNMETERED = "unmetered"  # A log of its own, so that its length is their number.
TERMS_KEY = "terms"
LAST_ANSWER_KEY = "answer"


class Tagged(Stored, frozen=True, tag=str.lower, tag_field="note"):
    pass


class Terms(Tagged, frozen=True):
    """What the run was started with, and must be resumed with."""

    nonce: str  # Keeps idempotency keys apart from those of a namesake in another store.
    terms: dict[str, Any]


class Answer(Tagged, frozen=True):
    """A person's answer to one request for approval."""

    id: str
    call_id: str
    tool: str
    approved: bool
    reason: str = ""
    repeated: bool = False  # It had been given before, so nothing was written.


class Unmetered(Tagged, frozen=True):
    """A model call whose true cost is not known."""

    effect_id: str
    why: str


class Aside(Tagged, frozen=True):
    """A reply that the driver counts no turn for."""

    effect_id: str


class CallRef(Stored, frozen=True):
    id: str  # The authority effect's.
    call_id: str  # The model's.
    tool: str
    arguments: Any
    agent: str


class Interrupted(Tagged, frozen=True):
    """The calls that were open when the run was cancelled."""

    calls: tuple[CallRef, ...]


class Outputs(Tagged, frozen=True):
    """What a workflow's nodes answered. The driver forgets that when the workflow ends."""

    text: str
    outputs: dict[str, str]


Note = Terms | Answer | Unmetered | Aside | Interrupted | Outputs
