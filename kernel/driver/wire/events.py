"""What happens outside an operation: a child finishes, or a signal arrives."""

from typing import Any, Literal

from onceward.kernel.driver.wire.scalars import U64, Count, Id, Shape, Urgency, Variant
from onceward.kernel.driver.wire.work import MemoryProposal, MemoryQuery, NodeSpec, TaskUpdate, WorkflowSpec


class SubmitWorkflow(Variant, frozen=True, tag="submit_workflow"):
    spec: WorkflowSpec


class AppendWorkflowNodes(Variant, frozen=True, tag="append_workflow_nodes"):
    nodes: tuple[NodeSpec, ...]


class ActivateSkill(Variant, frozen=True, tag="activate_skill"):
    name: str
    lease_turns: Count | None = None


class UpdateTask(Variant, frozen=True, tag="update_task"):
    update: TaskUpdate


class RequestMemoryQuery(Variant, frozen=True, tag="request_memory_query"):
    query: MemoryQuery


class RequestMemoryWrite(Variant, frozen=True, tag="request_memory_write"):
    proposal: MemoryProposal


class PageIn(Variant, frozen=True, tag="page_in"):
    handle_id: Id


Request = (
    SubmitWorkflow
    | AppendWorkflowNodes
    | ActivateSkill
    | UpdateTask
    | RequestMemoryQuery
    | RequestMemoryWrite
    | PageIn
)


class ChildUsage(Shape, frozen=True):
    input_tokens: U64 | None = None
    output_tokens: U64 | None = None
    turns: Count | None = None


class ChildResult(Shape, frozen=True):
    status: Literal["completed", "failed", "cancelled"] = "completed"
    output: str | None = None
    error: str | None = None
    usage: ChildUsage | None = None
    score: float | None = None


class ChildCompleted(Variant, frozen=True, tag="child_completed"):
    task_id: Id
    attempt_id: Id
    result: ChildResult
    parent_requests: tuple[Request, ...] = ()


class OperationTarget(Variant, frozen=True, tag="operation"):
    pass


class TaskTarget(Variant, frozen=True, tag="task"):
    task_id: Id


class Signal(Shape, frozen=True):
    signal_id: Id
    urgency: Urgency = "normal"
    target: OperationTarget | TaskTarget = OperationTarget()
    payload: Any = None
    dedupe_key: str | None = None
    source: Literal["cron", "gateway", "heartbeat", "custom"] | None = None
    source_timestamp_ms: U64 | None = None


class DeliverSignal(Variant, frozen=True, tag="deliver_signal"):
    delivery_id: Id
    attempt: Count
    signal: Signal
