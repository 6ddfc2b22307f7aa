"""What the kernel knows about a subject. It is immutable, and a write shares what it leaves alone."""

from typing import Any, Literal

from immutables import Map
from msgspec import Raw, Struct

from onceward.kernel.authority.dimensions import DIMENSIONS, Amounts
from onceward.kernel.errors import Refused

Phase = Literal["pending", "started", "completed", "failed", "invalidated"]
EntryStatus = Literal["planned", "started", "completed", "failed", "unknown"]
EffectClass = Literal["pure", "idempotent-keyed", "probeable", "compensatable", "irreversible"]
Cause = Literal["environment_tooling", "cas_conflict", "ambiguous_effect", "validation_gap", "code_defect"]
Ending = Literal["finished", "stop", "escalate"]

UNRESOLVED = ("started", "unknown")
NULL = Raw(b"null")
NO_ENTRIES: "Map[str, Entry]" = Map()


class Stored(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A value that goes into records. It is a tree, so the cycle collector is spared it."""


class Refusal(Stored, frozen=True):
    code: str
    detail: str
    dimension: str | None = None

    @property
    def budget_code(self) -> str | None:
        if self.code != "budget-exhausted" or self.dimension is None:
            return None
        if self.dimension == "allowed_paths":
            return "ALLOWED_PATHS_VIOLATION"
        return (
            "BUDGET_EXHAUSTED" if DIMENSIONS[self.dimension].whose == "node" else "AUTHORITY_BUDGET_EXHAUSTED"
        )

    def exception(self) -> Refused:
        return Refused(self.code, self.detail, self.dimension, self.budget_code)


class Canon(Stored, frozen=True):
    openspec: dict[str, Any] = {}
    git_candidate: str | None = None


class SubjectConfig(Stored, frozen=True):
    """What a subject is created with. Only its limits ever change."""

    id: str
    limits: Amounts
    canon: Canon
    policy: str  # Digest of these as they first were, and of the first nodes' plans.


class Plan(Stored, frozen=True):
    """What a node is added with. Only its limits ever change."""

    limits: Amounts
    allowed_paths: tuple[str, ...] | None = None


class Node(Stored, frozen=True):
    """What only a commit may change."""

    phase: Phase = "pending"
    causes: tuple[Cause, ...] = ()
    charged: Amounts = {}


class Ledger(Stored, frozen=True):
    """What journal writes change on a node. Most nodes have none, most of the time."""

    held: Amounts = {}
    breached: bool = False
    # The node's next commit takes these up.
    carry: Amounts = {}
    failure: Refusal | None = None
    causes: tuple[Cause, ...] = ()
    new_results: bool = False


CLEAN = Ledger()


class Entry(Stored, frozen=True):
    """The journal's record of one effect."""

    node: str
    kind: str
    effect_class: EffectClass
    fingerprint: bytes
    status: EntryStatus
    payload: Raw = NULL  # Dropped on completion; the `started` record keeps it.
    queued: bool = False  # Planned under the node's ticket.
    fence: int | None = None  # The ticket whose report is awaited.
    hold: Amounts = {}
    unanswered: int = 0  # Dispatches since the last report.
    value: Raw = NULL
    error: str | None = None
    stored: bool = True  # False if it completed with a value that JSON cannot hold.
    paths: tuple[str, ...] = ()
    changed: bool = False
    advanced: bool = True
    event: Literal["zero-delta-attempt"] | None = None
    decided: tuple[bool, ...] = ()
    flagged: bool = False
    compensation: Literal["started", "completed", "unconfirmed"] | None = None

    @property
    def unresolved(self) -> bool:
        return self.status in UNRESOLVED

    @property
    def latest_run(self) -> int | None:
        """What tells the run that is under way, or in doubt, from every other run of this effect."""
        return self.fence if self.unresolved else None

    @property
    def is_open(self) -> bool:
        """Open entries are kept in memory and in checkpoints. The rest are looked up in the log."""
        return self.queued or self.status in UNRESOLVED or self.compensation == "started"


class Ticket(Stored, frozen=True):
    fence: int  # The position of the claim in the log.
    owner: str


class Head(Stored, frozen=True):
    """What each commit fixes."""

    commits: int
    revision: str
    # Only format 1 has these.
    state_digest: bytes = b""
    root_digest: bytes = b""


class Subject(Struct, frozen=True):
    charter: SubjectConfig
    head: Head
    position: int = 0  # Records in the log.
    digest: bytes = b""  # Of the last of them.
    plans: Map[str, Plan] = Map()
    nodes: Map[str, Node] = Map()
    ledgers: Map[str, Ledger] = Map()
    tickets: Map[str, Ticket] = Map()
    open: Map[str, Entry] = Map()  # By effect id.
    open_on: Map[str, Map[str, None]] = Map()  # The ids of those, by node.
    used: Amounts = {}  # Over all nodes, carry-over included.
    held: Amounts = {}
    unfinished: int = 0  # Nodes neither completed nor invalidated.
    ended: Ending | None = None
