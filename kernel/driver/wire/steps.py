"""A planned step: the effects it publishes or the terminal it commits, and where the focus then is."""

from typing import Any, Literal

from onceward.kernel.driver.wire.config import MemoryAccess, Tool
from onceward.kernel.driver.wire.scalars import U64, CancelReason, RootKind, Shape, Termination, Variant
from onceward.kernel.driver.wire.work import (
    Attempt,
    MemoryProposal,
    MemoryQuery,
    Message,
    Payload,
    ToolCall,
    Turn,
)

ROOT_TASK_ID = "root"


class RenderedContext(Shape, frozen=True):
    """A prompt, from its most to its least stable part."""

    system: str = ""
    turns: tuple[Turn, ...] = ()
    state_turn: Turn | None = None


class CallProvider(Variant, frozen=True, tag="call_provider"):
    """Both fields are derived from the state on demand, so a record holds neither."""

    context: RenderedContext | None = None
    tools: tuple[Tool, ...] = ()


class ExecuteTools(Variant, frozen=True, tag="execute_tools"):
    calls: tuple[ToolCall, ...]


class ApprovalRequest(Shape, frozen=True):
    call_id: str
    tool_name: str
    reason: str
    arguments: Any = None


class RequestApproval(Variant, frozen=True, tag="request_approval"):
    requests: tuple[ApprovalRequest, ...]


class ChildSpec(Shape, frozen=True):
    goal: str
    criteria: tuple[str, ...] = ()
    exposure_baseline: tuple[str, ...] = ()
    verification_contract_id: str | None = None
    dependency_outputs: dict[str, str] | None = None


class Launch(Shape, frozen=True):
    task_id: str
    attempt_id: str
    launch_token: str
    node_id: str
    spec: ChildSpec


class SpawnBudget(Shape, frozen=True):
    max_total_tokens: U64


class SpawnTasks(Variant, frozen=True, tag="spawn_tasks"):
    tasks: tuple[Launch, ...]
    budget: SpawnBudget


class PreemptTasks(Variant, frozen=True, tag="preempt_tasks"):
    attempts: tuple[Attempt, ...]
    reason: str


class PersistMemory(Variant, frozen=True, tag="persist_memory"):
    binding: MemoryAccess
    memory: MemoryProposal


class QueryMemory(Variant, frozen=True, tag="query_memory"):
    binding: MemoryAccess
    query: MemoryQuery
    requested_k: int


class ArchivedPayload(Payload, frozen=True):
    preview: str = ""


class ArchivePageOut(Variant, frozen=True, tag="archive_page_out"):
    handle_id: str
    payload: ArchivedPayload


class LoadPayload(Variant, frozen=True, tag="load_payload"):
    handle_id: str
    payload_ref: str


class MilestoneRequest(Shape, frozen=True):
    contract_id: str
    phase_id: str


class EvaluateMilestone(Variant, frozen=True, tag="evaluate_milestone"):
    request: MilestoneRequest


EffectBody = (
    CallProvider
    | ExecuteTools
    | RequestApproval
    | SpawnTasks
    | PreemptTasks
    | PersistMemory
    | QueryMemory
    | ArchivePageOut
    | LoadPayload
    | EvaluateMilestone
)


class PublishedEffect(Shape, frozen=True):
    effect_id: str
    causation_input_id: str
    effect: EffectBody


class Usage(Shape, frozen=True):
    input_tokens: str
    output_tokens: str
    turns: int


class AgentResult(Shape, frozen=True):
    termination: Termination
    turns_used: int
    final_message: Message | None = None


class AgentTerminal(Variant, frozen=True, tag="agent"):
    result: AgentResult
    usage: Usage


class WorkflowOutcome(Shape, frozen=True):
    workflow_id: str
    status: Literal["completed", "failed", "cancelled"]
    completed_nodes: tuple[str, ...] = ()
    failed_nodes: tuple[str, ...] = ()


class WorkflowTerminal(Variant, frozen=True, tag="workflow"):
    outcome: WorkflowOutcome
    usage: Usage


class CancelledTerminal(Variant, frozen=True, tag="cancelled"):
    reason: CancelReason
    usage: Usage


class TerminalFailure(Shape, frozen=True):
    code: Literal["host_effect_failed"]
    message: str


class FailedTerminal(Variant, frozen=True, tag="failed"):
    failure: TerminalFailure
    usage: Usage


Terminal = AgentTerminal | WorkflowTerminal | CancelledTerminal | FailedTerminal


class Publishes(Variant, frozen=True, tag="effects"):
    effects: tuple[PublishedEffect, ...] = ()


class Ends(Variant, frozen=True, tag="terminal"):
    terminal: Terminal


class AgentTurn(Variant, frozen=True, tag="agent_turn"):
    task_id: str


class WorkflowController(Variant, frozen=True, tag="workflow_controller"):
    workflow_id: str
    parent_task_id: str | None = None


Focus = AgentTurn | WorkflowController


class Observation(Shape, frozen=True):
    """A note for whoever audits the operation. Nothing depends on it."""

    kind: str
    detail: str


class PlannedStep(Shape, frozen=True, kw_only=True):
    root_kind: RootKind | None = None
    focus: Focus | None = None
    observations: tuple[Observation, ...] = ()
    disposition: Publishes | Ends

    @property
    def effects(self) -> tuple[PublishedEffect, ...]:
        return self.disposition.effects if isinstance(self.disposition, Publishes) else ()

    @property
    def terminal(self) -> Terminal | None:
        return self.disposition.terminal if isinstance(self.disposition, Ends) else None
