"""What a run records beside the authority's and the driver's logs."""

from typing import Any

from onceward.kernel.authority.state import Stored

UNMETERED = "unmetered"  # A log of its own, so that its length is their number.
ASIDES_PREFIX = "asides/"  # Likewise, for each operation.
TERMS_KEY = "terms"
SAME_CALL = "same "  # How the keys of `Precedents` begin.


class Tagged(Stored, frozen=True, tag=str.lower, tag_field="note"):
    pass


class RunConfig(Tagged, frozen=True, tag="terms"):
    """What the run was started with: its `prompt` and its `limits`."""

    nonce: str  # Keeps idempotency keys apart from those of a namesake in another store.
    terms: dict[str, Any]
    metadata: dict[str, str] = {}
    thread: str | None = None
    agent: str | None = None  # Only a server of that name runs it.


class PromptImages(Tagged, frozen=True):
    images: tuple[tuple[bytes, str], ...]  # The data and the media type of each.


class Question(Tagged, frozen=True):
    """What a person is asked to approve. These arguments are the ones that run."""

    id: str
    call_id: str
    tool: str
    arguments: Any  # With the defaults filled in, as `wrapping.keeping_order` stores them.
    repeats: str | None = None  # The earlier call that is the same.
    problem: str | None = None  # Why the last approver's edit could not run.


class Answer(Tagged, frozen=True):
    """A person's answer to one request for approval."""

    id: str
    call_id: str
    tool: str
    approved: bool
    reason: str = ""
    repeated: bool = False  # It had been given before, so nothing was written.
    by: str | None = None
    at_ms: int = 0
    arguments: Any = None  # If the approver has put others in place of those that were shown.


class Edit(Tagged, frozen=True):
    """An approver's arguments, once they have passed the tool's checks."""

    id: str  # The call's.
    question: str
    arguments: Any  # Those that run.
    written: Any  # Less the defaults that nobody stated, as if the model had asked for this.


class Precedents(Tagged, frozen=True):
    """The calls of one tool with the same arguments that have run, or may yet."""

    # By the id of each effect or question: the names that lead to its agent.
    calls: dict[str, tuple[str, ...]]


class Quote(Tagged, frozen=True):
    """The page of an earlier run's text that a result stands for."""

    name: str
    offset: int
    tokens: int = 0


class Keyed(Tagged, frozen=True):
    """A call that is made under a key, as a guarded call."""

    id: str
    key: str  # The guarded call's id.
    maker: str  # What that call's log knows this one by.
    payload: Any
    with_defaults: Any = None  # The payload, if they add anything to it.


class Skipped(Tagged, frozen=True):
    """A call that is not made, and what the model is told in place of its result."""

    id: str
    tool: str
    text: str
    repeats: str | None = None  # The earlier call whose result this gives. Without one it is an error.


class Ruling(Tagged, frozen=True):
    """What a person said of one attempt at an unknown call."""

    id: str
    tool: str
    attempt: int
    happened: bool
    result: str | None = None
    after_the_end: bool = False  # Then the authority's log is closed, and this is its only record.
    by: str | None = None


class Grant(Tagged, frozen=True):
    """The limits that a person raised, in stored units."""

    limits: dict[str, int | None]
    by: str | None = None


class Timed(Tagged, frozen=True):
    """An attempt at a call that has a timeout, and the owner that lives for as long as it runs."""

    id: str
    fence: int | None
    worker: str


class Blocked(Tagged, frozen=True):
    """Why the last worker could not go on. It stands until something else is written."""

    code: str  # Empty once that is over.
    detail: str
    lengths: tuple[int, int]  # Of the authority's log and of the notes.


class Closing(Tagged, frozen=True):
    """Why the runner had an agent asked for its final answer."""

    code: str


def closing_key(operation_id: str) -> str:
    return f"closing {operation_id}"


class Output(Tagged, frozen=True):
    """How an agent's last answer fits its `output_type`."""

    wrong: int  # How many of its answers have not.
    value: str = "null"  # As JSON, with its defaults, so that a factory's value is made only once.
    problem: str | None = None
    last_words: str | None = None  # The answer, if it has ended the agent by being wrong.


def output_key(operation_id: str) -> str:
    return f"output {operation_id}"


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
    by: str | None = None


class Outputs(Tagged, frozen=True):
    """What a workflow's nodes answered, or why they failed. The driver forgets that at the end."""

    text: str
    outputs: dict[str, str]
    errors: dict[str, str] = {}


Note = (
    RunConfig
    | PromptImages
    | Question
    | Answer
    | Edit
    | Precedents
    | Quote
    | Keyed
    | Skipped
    | Ruling
    | Grant
    | Timed
    | Blocked
    | Closing
    | Output
    | Unmetered
    | Aside
    | Interrupted
    | Outputs
)
