"""What a host can send, with real text in it. A value that goes on the wire whole has the wire's names."""

from typing import Literal

from attrs import frozen

Verdict = Literal["allow", "ask_user", "deny"]


@frozen
class Task:
    goal: str
    criteria: tuple[str, ...] = ()


@frozen
class RunSpec:
    goal: str
    exposure_baseline: tuple[str, ...] = ()
    verification_contract_id: str | None = None


@frozen
class Node:
    node_id: str
    task: Task
    depends_on: tuple[str, ...] = ()
    run_spec: RunSpec | None = None


@frozen
class Said:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tokens: int | None = None
    tool_call_id: str | None = None


@frozen
class Knowledge:
    content: str
    key: str | None = None
    tokens: int | None = None
    pinned: bool = False


@frozen
class Capability:
    kind: str
    id: str
    description: str | None = None


@frozen
class Notes:
    plan: tuple[str, ...] | None = None
    current_step: int | None = None
    progress: str | None = None
    scratchpad: str | None = None
    blocked_on: tuple[str, ...] | None = None
    preserved_refs: tuple[str, ...] | None = None
    directives: tuple[str, ...] | None = None


@frozen
class Pattern:
    tool_pattern: str
    action: Verdict


@frozen
class Policy:
    default_action: Verdict = "allow"
    rules: tuple[Pattern, ...] = ()
    vetoed_tools: tuple[str, ...] = ()


@frozen
class Call:
    """A tool call or a child's request. A child may also ask to `remember`, which is no tool."""

    name: str
    text: str = ""  # The argument, skill, query, memory or handle. An empty handle is the oldest one.
    count: int | None = None  # A skill's lease, or how many memories.
    nodes: tuple[Node, ...] = ()
    notes: Notes = Notes()
    garbled: bool = False  # Its arguments are no object.
    call_id: str = ""  # Empty is a fresh one.


@frozen
class Result:
    text: str
    tokens: int | None = None
    is_error: bool = False
    preview: str | None = None  # With one, the text stays with the host.
    digest: str | None = None  # None is the text's own.


@frozen
class Memory:
    name: str
    kind: str
    content: str


@frozen
class Start:
    task: Task | None = None  # None starts a workflow of the nodes.
    run_spec: RunSpec | None = None
    nodes: tuple[Node, ...] = ()
    messages: tuple[Said, ...] = ()
    knowledge: tuple[Knowledge, ...] = ()


@frozen
class Reply:
    content: str = ""
    calls: tuple[Call, ...] = ()
    tokens: int | None = None
    truncated: bool = False


@frozen
class Overflow:
    """The provider says that the prompt does not fit."""


@frozen
class Approve:
    tools: tuple[str, ...] = ()


@frozen
class Results:
    results: tuple[Result, ...] = ()  # For the calls in order. There may be too few, or too many.


@frozen
class Recalled:
    memories: tuple[Memory, ...] = ()


@frozen
class Remembered:
    """The memory is stored."""


@frozen
class Archived:
    wrong: Literal["handle_id", "digest", "original_size"] | None = None


@frozen
class Loaded:
    wrong: Literal["handle_id", "digest", "original_size", "content", "body"] | None = None


@frozen
class Judged:
    passed: bool = True
    failed_criteria: tuple[str, ...] = ()
    notes: str = ""


@frozen
class Launched:
    failed: tuple[str, ...] = ()  # Node ids.


@frozen
class Preempted:
    """The children have stopped."""


@frozen
class Failed:
    kind: str
    message: str = ""


@frozen
class ChildDone:
    place: int = 0  # Among the live children, by number.
    status: Literal["completed", "failed", "cancelled"] = "completed"
    text: str | None = None  # Its output, or its error.
    requests: tuple[Call, ...] = ()


@frozen
class Signal:
    signal_id: str
    urgency: Literal["low", "normal", "high", "critical"] = "normal"
    dedupe_key: str | None = None
    target: str | None = None
    attempt: int = 1


@frozen
class Cancel:
    reason: str = "user"


@frozen
class Compact:
    """The host forces a compaction."""


@frozen
class Seed:
    entries: tuple[Knowledge, ...] = ()


@frozen
class Revise:
    upsert: tuple[Knowledge, ...] = ()
    remove: tuple[str, ...] = ()


@frozen
class Mount:
    mount: tuple[Capability, ...] = ()
    unmount: tuple[Capability, ...] = ()


@frozen
class Annotate:
    notes: Notes


@frozen
class Switch:
    activate: tuple[str, ...] = ()
    deactivate: tuple[str, ...] = ()


@frozen
class Patch:
    """One setting gets a new value: the governance policy, or else the limit that is named."""

    limit: str = "policy"
    value: int = 0
    policy: Policy = Policy()
    stale: bool = False  # It expects another revision than the current one.


ANSWERS: dict[type, str] = {
    Reply: "call_provider",
    Overflow: "call_provider",
    Approve: "request_approval",
    Results: "execute_tools",
    Recalled: "query_memory",
    Remembered: "persist_memory",
    Archived: "archive_page_out",
    Loaded: "load_payload",
    Judged: "evaluate_milestone",
    Launched: "spawn_tasks",
    Preempted: "preempt_tasks",
}
CONTROLS = (Cancel, Compact, Seed, Revise, Mount, Annotate, Switch, Patch)
ACTIONS = (Start, *ANSWERS, Failed, ChildDone, Signal, *CONTROLS)


def kind_answered(action: object) -> str | None:
    return action.kind if isinstance(action, Failed) else ANSWERS.get(type(action))
