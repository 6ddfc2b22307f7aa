"""What an operation holds, and the ways in which the model describes what the kernel must write."""

import json
from typing import Any, Literal, NamedTuple

from attrs import frozen

from onceward.model.content.actions import Call, Node, Notes, Policy, RunSpec, Task
from onceward.model.rules import RuleBook

OPERATION = "op"
NEXT_LINE = "\n"


class Shape(dict[str, Any]):
    """An object on the wire, under the wire's names. Nothing alters one."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.values()))


class Json(str):
    """Free JSON, as compact text with sorted keys."""

    @classmethod
    def of(cls, value: object) -> "Json":
        return cls(json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


@frozen
class Words:
    """A text that the kernel words as it likes, but in which these occur. `NEXT_LINE` orders them."""

    words: tuple[str, ...] = ()
    opens_a_unit: bool = False  # As a message, it stands by itself, as one from the user does.


def naming(*words: object) -> Words:
    return Words(tuple(str(word) for word in words if word not in (None, "")))


class Paragraphs(tuple[str | Words, ...]):
    """Texts with a blank line between them."""


class Takes(tuple[str, ...]):
    """The JSON Schema of an object with these properties."""


class Turn(NamedTuple):
    role: str
    content: str | Words
    tokens: int | None = None
    tool_call_id: str | None = None
    tool_calls: tuple[Shape, ...] = ()
    is_error: bool = False


class Archive(NamedTuple):
    """These turns as JSON, with its digest and size, and as much of its start as fits the preview."""

    turns: tuple[Turn, ...]
    preview_bytes: int


class Tool(NamedTuple):
    name: str
    description: str | Words = ""
    parameters: Json | Takes = Json("null")


class Skill(NamedTuple):
    name: str
    description: str
    allowed_tools: tuple[str, ...] = ()


class Settings(NamedTuple):
    catalog: tuple[Tool, ...] = ()
    core: tuple[str, ...] = ()
    skills: tuple[Skill, ...] = ()
    plan_tool: bool = False
    memory_tool: bool = False
    rights: tuple[str, ...] | None = None  # To memory: "read", "write", or no binding at all.
    top_k: int = 5
    policy: Policy = Policy()
    deny_repeats: int | None = None
    phases: tuple[str, ...] = ()  # Of the one contract, whose id is "contract".
    criteria_gate: bool = True
    max_turns: int = 1000
    max_tokens: int = 10**9
    window: int = 10**9
    inline_bytes: int = 51_200
    preview_bytes: int = 32
    archives: bool = True
    trim_mark: str = ""  # A free choice: what is put in place of the rest of a trimmed result.
    # Those that a patch may change.
    queue_max: int = 64
    provider_recovery_attempts: int = 1
    output_recovery_attempts: int = 1
    max_concurrent_subagents: int | None = None
    max_total_subagents: int | None = None
    max_workflow_nodes: int | None = None


class Fact(NamedTuple):
    key: tuple[str, ...] | None
    text: str | Words
    tokens: int | None = None
    pinned: bool = False


class Lease(NamedTuple):
    name: str
    until_turn: int | None


class Handle(NamedTuple):
    handle_id: str
    payload_ref: str
    holds: str  # The body, or a text in it.


class Child(NamedTuple):
    number: int
    node: Node
    needs: tuple[int, ...]
    chain: int  # The nodes on the longest chain that starts here.
    descendants: int
    status: Literal["waiting", "live", "completed", "failed", "skipped"] = "waiting"
    ready_since: int | None = None  # How many passes had run.
    text: str | None = None  # Its output, or why it failed.

    @property
    def task_id(self) -> str:
        return f"wf-node{self.number}"


class Run(NamedTuple):
    settings: Settings
    steps: int = 1  # It begins configured.
    root: Literal["agent", "workflow"] | None = None
    task: Task = Task("")
    spec: RunSpec = RunSpec("")
    pending: tuple[Shape, ...] = ()
    observations: tuple[Shape, ...] = ()  # Of the latest step.
    terminal: Shape | None = None
    revision: int = 0
    # The agent's loop.
    turns: int = 0
    tokens: int = 0
    closing: str | None = None
    overflows: int = 0
    truncations: int = 0
    checked: bool = False
    phases_passed: int = 0
    batches: tuple[tuple[Call, ...], ...] = ()  # The latest run of equal batches.
    held: tuple[Shape, ...] = ()
    # The context.
    history: tuple[Turn, ...] = ()
    inbox: tuple[Turn, ...] = ()  # For the next prompt.
    facts: tuple[Fact, ...] = ()
    notes: Notes = Notes()
    skills: tuple[Lease, ...] = ()
    handles: tuple[Handle, ...] = ()
    size: int = 0
    size_when_compacted: int = 0
    retrying: bool = False  # The provider call waits for an archive.
    queued: tuple[Words, ...] = ()
    dedupe_keys: frozenset[str] = frozenset()
    signal_unseen: bool = False
    # The live workflow.
    workflow_id: str | None = None
    children: tuple[Child, ...] = ()
    passes: int = 0
    numbered: int = 0
    launched: int = 0

    def awaited(self, *kinds: str | None) -> Any:
        return next((it.effect for it in self.pending if it.effect.kind in kinds), None)

    @property
    def live(self) -> tuple[Child, ...]:
        return tuple(child for child in self.children if child.status == "live")

    def scoped(self, suffix: str) -> str:
        return f"{OPERATION}:step:{self.steps}:{suffix}"


class Answer(NamedTuple):
    code: str | None = None
    message: Words | None = None
    effects: tuple[Shape, ...] = ()
    terminal: Shape | None = None
    observations: tuple[Shape, ...] = ()


def refusal(code: str, *cause: object) -> Answer:
    return Answer(code, naming(*cause))


class Step(NamedTuple):
    before: Run
    action: Any
    answer: Answer
    after: Run

    def published(self, kind: str) -> Any:
        return next((it.effect for it in self.answer.effects if it.effect.kind == kind), None)

    def observed(self, kind: str) -> list[tuple[str, ...]]:
        return [it.detail.words for it in self.answer.observations if it.kind == kind]


BOOK: RuleBook[Step] = RuleBook()
