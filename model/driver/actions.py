"""What a host can do: send an input, or work the transaction around it."""

from typing import Literal, get_args

from attrs import frozen

Kind = Literal[
    "call_provider",
    "execute_tools",
    "request_approval",
    "spawn_tasks",
    "preempt_tasks",
    "persist_memory",
    "query_memory",
    "archive_page_out",
    "load_payload",
    "evaluate_milestone",
]
BATCH_EFFECTS: tuple[Kind, ...] = ("request_approval", "execute_tools")  # A batch of host calls is out.
Plain = Literal["preempt_tasks", "persist_memory", "query_memory", "archive_page_out", "load_payload"]
Cause = Literal[
    "transport_exhausted",
    "protocol_error",
    "storage_unavailable",
    "permission_denied",
    "resource_exhausted",
    "unknown",
]
EffectId = tuple[int, int]  # The step that published it, and its place in that step.
NO_EFFECT: EffectId = (0, 0)  # Step 0 publishes nothing.
Graph = tuple[tuple[int, ...], ...]  # For each node, the nodes that it needs.
ONE_NODE: Graph = ((),)

# A host tool is named for what the gate makes of it: `hidden` is never offered. `garbled` is a call of
# `asked` whose arguments do not parse, and `twin` is one that reuses the id of the reply's first call.
# `long` and `alike` are calls of `allowed` with long arguments, which differ only in their last byte.
HostTool = Literal["allowed", "long", "alike", "asked", "garbled", "twin", "vetoed", "hidden"]
ALLOWED: tuple[HostTool, ...] = ("allowed", "long", "alike")
# `once` is `plan` with the same call id in every reply.
Syscall = Literal["plan", "once", "recall", "read", "nest", "append"]
Tool = Literal[HostTool, Syscall]
HOST_TOOLS, SYSCALLS = get_args(HostTool), get_args(Syscall)


@frozen(kw_only=True)
class Input:
    """An envelope. `submit` prepares, appends and commits it; `plan` goes to the driver beneath."""

    via: Literal["submit", "prepare", "plan"] = "submit"
    id: int | None = None  # A committed input's id is its step number. None is a fresh id.
    at: int | None = None  # None is the time of the last commit.
    flaw: Literal["malformed", "foreign"] | None = None  # A bad shape, or another operation's id.


@frozen
class Configure(Input):
    valid: bool = True


@frozen
class Start(Input):
    root: Literal["agent", "workflow"] = "agent"
    nodes: Graph = ()


@frozen(kw_only=True)
class Resolution(Input):
    effect: EffectId | None = None  # None is the pending effect of this kind.
    echoes: bool = True  # Whether it names only what the effect named: its calls, phase or digest.


@frozen
class Reply(Resolution):
    calls: tuple[Tool, ...] = ()
    tokens: int = 1
    truncated: bool = False
    nodes: Graph = ONE_NODE  # The arguments of `nest` and `append`.


@frozen
class Overflow(Resolution):
    """The provider says that the prompt does not fit."""


@frozen
class Approval(Resolution):
    approved: tuple[Tool, ...] = ()
    denied: tuple[Tool, ...] = ()


@frozen
class ToolResults(Resolution):
    tokens: int = 0
    external: bool = False  # The first result is too large to hold, and stays with the host.


@frozen
class Launched(Resolution):
    failed: tuple[int, ...] = ()


@frozen
class Verdict(Resolution):
    passed: bool = True


@frozen
class Succeeded(Resolution):
    """The success of an effect whose result the model need not look into."""

    kind: Plain


@frozen
class Failed(Resolution):
    kind: Kind
    cause: Cause = "unknown"
    retryable: bool = False


@frozen
class ChildDone(Input):
    node: int = 0
    status: Literal["completed", "failed"] = "completed"
    request: Literal["append", "recall", "remember"] | None = None
    attempt: int = 1  # A node has only one.


@frozen
class Signal(Input):
    urgency: Literal["normal", "high", "critical"] = "normal"


@frozen
class Cancel(Input):
    reason: Literal["user", "deadline"] = "user"


@frozen
class Compact(Input):
    """The host forces a compaction."""


@frozen
class SetDeadline(Input):
    deadline: int | None = None


@frozen
class PatchPolicy(Input):
    """Replace the governance policy by one that gives every tool this verdict."""

    verdict: Literal["allow", "ask_user", "deny"] = "allow"
    revision: int = 0


@frozen
class Append:
    """The host makes the prepared record durable."""


@frozen
class Commit:
    forged: Literal["token", "digest"] | None = None  # Which part names some other step.


@frozen
class Abort:
    forged: bool = False


@frozen
class NoteCommitted(Commit):
    """What a commit does to the driver beneath, done directly after a bare `plan`."""


@frozen
class Discard(Abort):
    """Likewise for an abort. It names no step, so it cannot be wrong."""


@frozen
class Checkpoint:
    """The host takes a checkpoint, stores it and acknowledges it."""


@frozen
class Restart:
    """The process dies. A new one reads the store, or is fed the committed inputs afresh."""

    source: Literal["checkpoint", "journal", "inputs"] = "checkpoint"


Action = Input | Append | Commit | Abort | Checkpoint | Restart

RESOLUTIONS = (Reply, Overflow, Approval, ToolResults, Launched, Verdict, Succeeded, Failed)
INPUTS = (Configure, Start, *RESOLUTIONS, ChildDone, Signal, Cancel, Compact, SetDeadline, PatchPolicy)
ACTIONS = (*INPUTS, Append, Commit, Abort, NoteCommitted, Discard, Checkpoint, Restart)

_ANSWERS: dict[type, Kind] = {
    Reply: "call_provider",
    Overflow: "call_provider",
    Approval: "request_approval",
    ToolResults: "execute_tools",
    Launched: "spawn_tasks",
    Verdict: "evaluate_milestone",
}


def kind_answered(resolution: Resolution) -> Kind:
    return resolution.kind if isinstance(resolution, (Succeeded, Failed)) else _ANSWERS[type(resolution)]
