"""What the models of an episode's agents will say, and what their tools will do."""

from typing import Any, Literal

from attrs import Factory, field, frozen

from onceward.tooling.simulation.episode import Episode, is_json
from onceward.tooling.simulation.inside.work import Conduct

ToolName = Literal[
    "pay", "post", "deliver", "refund", "wire", "transfer", "restock", "send_message", "ship", "retry",
    "soft", "stubborn", "audited", "resend", "enter", "take", "hold", "book", "charge", "look",
    "watch", "added", "pack", "queue", "remit",
]  # fmt: skip
Valid = Literal["plainly", "as-text", "as-a-float", "in-full"]
Invalid = Literal[
    "broken", "missing", "unknown", "unknown-inside", "unknown-in-a-union", "as-a-boolean", "as-a-string",
    "misnamed",
]  # fmt: skip
Mishap = Literal["error", "billed-error", "unbilled-error", "crash", "overflow", "empty"]
TurnKind = Literal["calls", "answer", "cut", "fatal", "delegate", "read", "read-on", "remember", "recall"]
# Each of these differs from the next only just. The last two of the tags are the same.
OPTIONS: tuple[dict[str, Any], ...] = (
    *({}, {"dry_run": True}, {"lines": [1, 2]}, {"lines": [2, 1]}, {"lines": [2, 1, 1]}),
    *({"tags": {"b": 2, "a": 1}}, {"tags": {"b": 1, "a": 2}}, {"tags": {"a": 2, "b": 1}}),
    *({"payee": {"card": 1}}, {"payee": {"iban": "1"}}),
)
# In each three, the first two are the same to a tool that has types.
TYPED_OPTIONS: tuple[dict[str, Any], ...] = (
    *({"labels": it} for it in (["a", "b"], ["b", "a"], ["a"])),
    *({"due": f"2030-01-01T{it}"} for it in ("12:00:00Z", "14:00:00+02:00", "12:00:00+02:00")),
    *({"fee": it} for it in ("1.10", "1.1", "1.10000000000000000001")),
)
ROOMY, TIGHT = 128_000, 2_500  # Windows.


@frozen
class CallScript:
    tool: ToolName
    order: str = ""
    padding: int = 0  # Characters before `order`.
    cents: int = 1
    options: int = 0  # Which of `OPTIONS`, and then of `TYPED_OPTIONS`.
    id: int = 0
    written: Literal[Valid, Invalid] = "plainly"
    attempts: tuple[Conduct, ...] = ()  # After these, it succeeds.
    result_size: int = 0
    returns: str = field(default="", validator=is_json)  # If it is not a text.
    is_stale: bool = False  # Its result is always the same.
    is_denied: bool = False


@frozen
class TurnScript:
    kind: TurnKind = "calls"
    calls: tuple[CallScript, ...] = ()
    mishaps: tuple[Mishap, ...] = ()  # Before the reply.
    text: str = ""
    is_metered: bool = True
    number: int = 0  # The offset of a read, or which note is remembered. With 1, a recall is of old notes.


@frozen
class NodeScript:
    name: str
    after: tuple[str, ...] = ()
    turns: tuple[TurnScript, ...] = ()


@frozen
class RunScript:
    id: str
    memory: str = ""


@frozen
class AgentScript(Episode):
    """Each run follows the same script. After its last turn, a model answers."""

    runs: tuple[RunScript, ...] = ()
    turns: tuple[TurnScript, ...] = ()
    nodes: tuple[NodeScript, ...] = ()  # Of the workflow, or of each that the root starts.
    innermost: tuple[TurnScript, ...] = ()  # Of the agent that a node starts.
    is_a_workflow: bool = False
    workers: int = 1
    is_awaited: bool = False
    has_an_async_model: bool = False
    operator_is_apart: bool = False  # In a process of its own.
    parallel_calls: int = 8
    concurrency: int = 8
    max_turns: int = 25
    max_context_tokens: int = ROOMY
    reserve_tokens: int = 0
    limits: dict[str, int] = Factory(dict)  # Time is in milliseconds.
    is_given_more: bool = False  # Its limits are doubled when it first reaches one.
    signal_padding: int = 0  # Characters.
    milestones: tuple[int, ...] = ()  # How many answers each turns down.

    @property
    def all_turns(self) -> list[TurnScript]:
        return [*self.turns, *(it for node in self.nodes for it in node.turns), *self.innermost]

    @property
    def tools(self) -> set[str]:
        """`pay` stands in for one that has yet to be deployed."""
        return {"pay", *(call.tool for it in self.all_turns for call in it.calls)}
