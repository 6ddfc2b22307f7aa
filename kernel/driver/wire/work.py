"""Descriptions of work and of conversation, which both inputs and effects carry."""

from typing import Any, Literal

from onceward.kernel.driver.wire.scalars import U64, Count, Id, MemoryKind, Shape

Role = Literal["system", "user", "assistant", "tool"]


class Task(Shape, frozen=True):
    goal: str
    criteria: tuple[str, ...] = ()


class RunSpec(Shape, frozen=True):
    goal: str
    exposure_baseline: tuple[str, ...] = ()
    verification_contract_id: str | None = None


class NodeSpec(Shape, frozen=True):
    node_id: Id
    task: Task
    depends_on: tuple[Id, ...] = ()
    run_spec: RunSpec | None = None


class WorkflowSpec(Shape, frozen=True):
    name: str = ""
    nodes: tuple[NodeSpec, ...] = ()


class TaskUpdate(Shape, frozen=True):
    """Fields that are absent stay as they were."""

    plan: tuple[str, ...] | None = None
    current_step: Count | None = None
    progress: str | None = None
    scratchpad: str | None = None
    blocked_on: tuple[str, ...] | None = None
    preserved_refs: tuple[str, ...] | None = None
    directives: tuple[str, ...] | None = None


class ToolCall(Shape, frozen=True):
    call_id: Id
    name: str
    arguments: Any = None


class Attachment(Shape, frozen=True):
    """Something that the host keeps beside a message, such as an image, and the room that it takes."""

    name: Id
    tokens: Count = 0


class InitialMessage(Shape, frozen=True):
    role: Role
    content: str
    tokens: Count | None = None
    tool_call_id: Id | None = None


class Message(InitialMessage, frozen=True):
    tool_calls: tuple[ToolCall, ...] = ()
    attachment: Attachment | None = None


class Turn(Message, frozen=True):
    """A message as the context holds it."""

    is_error: bool = False


class KnowledgeEntry(Shape, frozen=True):
    content: str
    key: str | None = None
    tokens: Count | None = None
    pinned: bool = False


class MemoryProposal(Shape, frozen=True):
    name: str
    kind: MemoryKind
    content: str
    description: str = ""
    evidence_refs: tuple[str, ...] = ()


class MemoryQuery(Shape, frozen=True):
    text: str = ""
    kinds: tuple[MemoryKind, ...] = ()
    limit: Count | None = None


class Payload(Shape, frozen=True):
    content: str
    digest: Id
    original_size: U64


class Attempt(Shape, frozen=True):
    task_id: Id
    attempt_id: Id
