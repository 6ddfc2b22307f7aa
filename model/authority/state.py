"""What there is: the work that is asked for, the subject that records it, and the writers."""

from typing import Any, Literal, NamedTuple

from attrs import frozen

from onceward.model.authority.values import EMPTY, NOTHING, Amounts, Table

Phase = Literal["pending", "started", "completed", "failed", "invalidated"]
Status = Literal["planned", "started", "completed", "failed", "unknown"]
EffectClass = Literal["pure", "idempotent-keyed", "probeable", "compensatable", "irreversible"]
Executed = Literal["done", "failed", "raised", "no-usage"]
Probed = Literal["happened", "not-happened", "cannot-tell"]
Code = Literal[
    "adapter-claim-override-rejected", "authoritative-snapshot-required", "authority-commit-incomplete",
    "authority-head-not-found", "authority-store-required", "auto-mint-disabled", "budget-exhausted",
    "budget-held", "cas-conflict", "effect-failed", "effect-id-conflict", "effect-in-doubt",
    "effect-in-flight", "execution-usage-required", "graph-ir-override-rejected", "graph-ir-unreconciled",
    "invalid-argument", "invalid-transition", "irreversible-ambiguous", "limit-exceeded", "limit-lowered",
    "missing-openspec-authority", "missing-structured-authority-field", "node-exists", "not-json",
    "permit-mismatch", "permit-not-runtime-issued", "reconciliation-required", "record-corrupted",
    "repair-scope-violation", "stale-revision", "stale-ruling", "subject-ended", "subject-exists",
    "subject-not-found", "ticket-lost", "unallowlisted-recovery-transition", "unknown-dimension",
    "unknown-node",
]  # fmt: skip
Limits = Table[int | None]  # None is no limit.
Globs = tuple[str, ...]
UNRESOLVED: tuple[Status, ...] = ("started", "unknown")  # In doubt, unless its node has a live ticket.


# What is asked for.


@frozen(cache_hash=True)
class Effect:
    id: str
    effect_class: EffectClass = "irreversible"
    kind: str = "work"
    payload: str = ""
    paths: tuple[str, ...] = ()
    reserve: Amounts = NOTHING


@frozen(cache_hash=True)
class RepairScope:
    node_ids: tuple[str, ...]
    allowed_paths: Globs = ()


@frozen(cache_hash=True)
class Graph:
    fields: Table[str]
    source: str | None = "openspec"  # These two are its `derived_from`.
    candidate_id: str | None = None


@frozen(cache_hash=True)
class NewNode:
    name: str
    limits: Limits = EMPTY
    allowed_paths: Globs | None = None


@frozen(cache_hash=True)
class Operation:
    name: str
    node: str = ""
    effects: tuple[Effect, ...] = ()
    together: bool = False  # Start all the effects in one write.
    causes: tuple[str, ...] = ()  # For `fail`.
    scope: RepairScope | None = None  # For `repair`.
    nodes: tuple[NewNode, ...] = ()  # For `add-nodes`.
    limits: Limits = EMPTY  # For `raise-limit`: the subject's new limits, and its nodes'.
    node_limits: Table[Limits] = EMPTY
    effect_id: str = ""  # For `decide`, with the next two.
    happened: bool = False
    value: str | None = None
    graph: Graph | None = None
    claims: tuple[Table[str], ...] = ()
    requires: tuple[str, ...] = ()  # Fields that the canon must hold.

    @property
    def claimed(self) -> list[tuple[str, str]]:
        return [item for claim in self.claims for item in claim.items()]

    @property
    def clears(self) -> str | None:
        """The effect that it says did not happen, and so lets run again."""
        return self.effect_id if self.name == "decide" and not self.happened else None


@frozen(cache_hash=True)
class Report:
    """The reply to one call."""

    kind: Literal[Executed, Probed, "nothing-to-undo"]  # The last only from a compensation.
    usage: Amounts = NOTHING
    value: str | None = None
    paths: tuple[str, ...] = ()
    advanced: bool = True
    cause: str | None = None


# What is stored.


class Refusal(NamedTuple):
    code: Code
    dimension: str | None = None


class Failure(NamedTuple):
    """A failure that is journalled but not yet part of a commit."""

    why: Refusal
    causes: frozenset[str] = frozenset()


class Node(NamedTuple):
    limits: Limits
    allowed_paths: Globs | None = None
    phase: Phase = "pending"
    causes: frozenset[str] = frozenset()
    charged: Amounts = NOTHING
    ticket: str | None = None  # The live writer that has claimed it.
    breached: bool = False  # An effect touched a path that is not allowed.
    # These three wait for the node's next commit.
    carry: Amounts = NOTHING
    failure: Failure | None = None
    new_results: bool = False

    @property
    def used(self) -> Amounts:
        return self.charged + self.carry


class Entry(NamedTuple):
    """The journal's record of one effect."""

    node: str
    effect_class: EffectClass
    work: tuple[str, str]  # Kind and payload.
    status: Status = "planned"
    runner: str | None = None  # The writer whose report is awaited.
    hold: Amounts = NOTHING
    unanswered: int = 0  # Dispatches since the last report. Past two, the number does not matter.
    value: str | None = None
    paths: tuple[str, ...] = ()
    changed: bool = False  # Its result shows changed lines or modified paths.
    advanced: bool = False
    zero_delta: bool = False
    decided: frozenset[bool] = frozenset()  # What has been ruled about whether it happened.
    flagged: bool = False  # A late report contradicted a ruling.
    compensation: Literal["started", "completed", "unconfirmed"] | None = None


class Canon(NamedTuple):
    openspec: Table[str] = EMPTY
    git_candidate: str | None = None


class Subject(NamedTuple):
    nodes: Table[Node]
    limits: Limits
    canon: Canon = Canon()
    journal: Table[Entry] = EMPTY
    ended: bool = False

    def with_node(self, name: str, **changes: Any) -> "Subject":
        return self._replace(nodes=self.nodes.put(name, self.nodes[name]._replace(**changes)))

    def with_entry(self, effect_id: str, **changes: Any) -> "Subject":
        entry = self.journal[effect_id]._replace(**changes)
        return self._replace(journal=self.journal.put(effect_id, entry))

    def status(self, effect_id: str) -> Status | None:
        return self.journal[effect_id].status if effect_id in self.journal else None

    def entries(self, node: str, *statuses: Status) -> list[str]:
        return [id for id, entry in self.journal.items() if entry.node == node and entry.status in statuses]

    def unfinished(self, operation: Operation) -> list[Effect]:
        """The effects that the operation would have to run. The rest it adopts."""
        return [effect for effect in operation.effects if self.status(effect.id) != "completed"]

    @property
    def used(self) -> Amounts:
        return sum([node.used for node in self.nodes.values()], NOTHING)

    def held(self, node: str | None = None) -> Amounts:
        return sum((entry.hold for entry in self.journal.values() if node in (None, entry.node)), NOTHING)


# What writers are told, and what they remember.


class Call(NamedTuple):
    verb: Literal["execute", "probe", "compensate"]
    effect: Effect


class NodeView(NamedTuple):
    causes: frozenset[str]
    exhausted: str | None  # The dimension that has run out.
    in_flight: bool


class EffectView(NamedTuple):
    node: str
    kind: str
    effect_class: EffectClass
    payload: str | None  # While it is unresolved.
    value: str | None
    zero_delta: bool
    flagged: bool
    compensation: str | None


class View(NamedTuple):
    """What `status` shows. The subject's own limits and totals are under the empty name."""

    offers: tuple[tuple[str, str, str], ...]  # Operation, node, effect.
    phases: Table[str]
    limits: Table[Limits]
    used: Table[Amounts]
    held: Table[Amounts]
    carry: Table[Amounts]
    statuses: Table[str]
    nodes: Table[NodeView]
    effects: Table[EffectView]


class Answer(NamedTuple):
    outcome: Literal["ok", "permitted", "calling", "advanced", "terminal", "blocked"] = "ok"
    code: str | None = None
    dimension: str | None = None
    budget_code: str | None = None
    committed: bool = False  # The revision moved.
    receipt: Literal["new", "first", "wrong"] | None = None  # Of this commit, or of the permit's first.
    values: Table[str | None] = EMPTY
    calls: tuple[Call, ...] = ()
    view: View | None = None
    depends_on_telemetry: bool = False  # Another clock or owner id would have given other digests.


class Permit(NamedTuple):
    serial: int  # Tells one permit in two hands from two permits for one operation.
    operation: Operation
    standing: Literal["fresh", "stale", "spent"] = "fresh"
    first: Answer | None = None  # The answer to the run that spent it.
    overtaken: bool = False  # The effect that it clears has been started again since it was issued.


class Attempt(NamedTuple):
    """A run that has claimed its node. It lives in the writer's memory, and dies with it."""

    calls: tuple[Call, ...]
    reports: tuple[Report, ...] = ()
    doubt: Code | None = None  # Why the run cannot commit, once an effect is left in doubt.


class Writer(NamedTuple):
    permit: Permit | None = None
    attempt: Attempt | None = None


IDLE = Writer()


class World(NamedTuple):
    subject: Subject
    writers: Table[Writer]
    readers: frozenset[str] = frozenset()  # Writers that have read the store and not yet written.
