"""The state of an operation and of the transaction around it, and what the host is answered."""

from typing import Literal, NamedTuple

from onceward.model.driver.actions import EffectId, Input, Kind, Tool

Code = Literal[
    "malformed_envelope",
    "transaction_conflict",
    "operation_mismatch",
    "invalid_config",
    "duplicate_input_conflict",
    "clock_regression",
    "invalid_lifecycle",
    "unexpected_effect_outcome",
    "checkpoint_required",
    "invalid_authority",
    "unsupported_effect",
    "resource_limit_exceeded",
]
Outcome = Literal["committed", "prepared", "replayed", "rejected", "done"]
Status = Literal["waiting", "live", "completed", "failed", "skipped"]
NO_LIMIT = 1_000_000


class Config(NamedTuple):
    max_turns: int = 25
    max_tokens: int = NO_LIMIT
    max_wall: int | None = None
    overflow_retries: int = 1
    truncation_retries: int = 1
    deny_repeats: int = 5
    stop_repeats: int = 8
    criteria: bool = False  # Whether the agent is sent back once, to check its work.
    milestones: int = 0
    max_live: int = NO_LIMIT
    max_launches: int = NO_LIMIT
    max_nodes: int = NO_LIMIT
    max_tail: int = NO_LIMIT
    unsupported: tuple[Kind, ...] = ()
    prefer: tuple[int, ...] = ()  # A free choice: the nodes that go first when slots are short.


class Effect(NamedTuple):
    id: EffectId
    kind: Kind
    tools: tuple[Tool, ...] = ()  # Those offered, asked about or to be run.
    nodes: tuple[int, ...] = ()  # Those to be launched or preempted.


class Focus(NamedTuple):
    on: Literal["agent", "workflow"]
    since: int | None = None  # The step that started the workflow.
    nested: bool = False


class Terminal(NamedTuple):
    kind: Literal["agent", "workflow", "cancelled", "failed"]
    reason: str


class Turn(NamedTuple):
    """One reply in the context: how many calls it made, and how many have a result."""

    calls: int = 0
    results: int = 0
    errors: bool = False
    after_load: bool = False  # A body was loaded between the turn before and this one.


class Node(NamedTuple):
    needs: tuple[int, ...]
    status: Status = "waiting"


class Operation(NamedTuple):
    config: Config
    steps: int = 0
    clock: int = 0
    phase: Literal["created", "configured", "running", "ended"] = "created"
    root: Literal["agent", "workflow"] | None = None
    focus: Focus | None = None
    pending: tuple[Effect, ...] = ()
    terminal: Terminal | None = None
    # Budgets.
    turns: int = 0
    tokens: int = 0
    deadline: int | None = None
    final: str | None = None  # Why the next reply is the last.
    overflows: int = 0
    truncations: int = 0
    criteria_checked: bool = False
    milestones_passed: int = 0
    # The gate.
    policy: Literal["allow", "ask_user", "deny"] | None = None  # None until it is patched.
    revision: int = 0
    batch: tuple[Tool, ...] = ()  # The latest host calls, and how often in a row they were made.
    repeats: int = 0
    held: tuple[Tool, ...] = ()  # Calls that wait for an approval, their own or a neighbour's.
    once_used: bool = False
    # The context.
    history: tuple[Turn, ...] = ()
    retrying: bool = False  # An overflowed call is to be made again after the page-out.
    external: int = 0  # Results whose bodies the host holds.
    loaded: Literal["waiting", "shown"] | None = None  # One of them has come back since the last reply.
    paged_out: bool = False
    signal_queued: bool = False
    signal_unseen: bool = False
    # The live workflow. Numbers are never reused, so its nodes count from `first_node`.
    nodes: tuple[Node, ...] = ()
    first_node: int = 0
    launches: int = 0

    @property
    def open_calls(self) -> int:
        """How many calls of the latest reply have no result yet."""
        return self.history[-1].calls - self.history[-1].results if self.history else 0

    def published_by(self, step: int) -> tuple[Effect, ...]:
        return tuple(effect for effect in self.pending if effect.id[0] == step)

    def node(self, number: int) -> Node:
        return self.nodes[number - self.first_node]

    def awaited(self, *kinds: Kind) -> Effect | None:
        for effect in self.pending:
            if effect.kind in kinds:
                return effect
        return None

    def nodes_that_are(self, *statuses: Status) -> tuple[int, ...]:
        return tuple(n for n, node in enumerate(self.nodes, self.first_node) if node.status in statuses)


class Planned(NamedTuple):
    """What the host is told of a step."""

    number: int
    root: str | None
    focus: Focus | None
    effects: tuple[Effect, ...]
    terminal: Terminal | None


class Record(NamedTuple):
    input: Input
    planned: Planned


class Head(NamedTuple):
    operation: Operation
    journal: tuple[Record, ...] = ()  # The latest records: as many as the scope remembers.
    tail: int = 0  # Records since the last checkpoint, if the scope counts them.


class State(NamedTuple):
    live: Head  # What the running process has installed.
    stored: Head  # What would survive it.
    staged: Head | None = None
    poisoned: bool = False
    restarted: bool = False  # Keeps a rebuilt process apart from the first, so that both are explored.


class Answer(NamedTuple):
    status: Outcome
    code: Code | None = None
    planned: Planned | None = None


DONE = Answer("done")
