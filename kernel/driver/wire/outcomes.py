"""What a host reports about an effect."""

from typing import Literal

from onceward.kernel.driver.wire.scalars import U64, Count, Id, MemoryKind, Shape, Variant
from onceward.kernel.driver.wire.work import Attachment, Attempt, Message, Payload

FailureKind = Literal[
    "transport_exhausted",
    "protocol_error",
    "storage_unavailable",
    "permission_denied",
    "resource_exhausted",
    "unknown",
]
StopReason = Literal["end_turn", "tool_use", "max_tokens", "stop_sequence", "content_filter", "other"]
ToolDisposition = Literal["recoverable", "fatal"]


class Status(Shape, frozen=True, tag_field="status"):
    """A member of a union that is told apart by `status`."""


class Completed(Variant, frozen=True, tag="completed"):
    message: Message
    stop_reason: StopReason | None = None
    observed_input_tokens: Count | None = None
    observed_output_tokens: Count | None = None


class ContextOverflow(Variant, frozen=True, tag="context_overflow"):
    observed_input_tokens: Count | None = None


class ProviderResult(Variant, frozen=True, tag="provider"):
    outcome: Completed | ContextOverflow


class ToolOutput(Shape, frozen=True):
    output: str
    disposition: ToolDisposition
    is_error: bool = False
    tokens: Count | None = None
    attachment: Attachment | None = None


class InlineResult(Variant, frozen=True, tag="inline"):
    call_id: Id
    result: ToolOutput


class ExternalResult(Variant, frozen=True, tag="external"):
    call_id: Id
    payload_ref: Id
    digest: Id
    original_size: U64
    preview: str
    disposition: ToolDisposition
    is_error: bool = False
    attachment: Attachment | None = None


class ToolsResult(Variant, frozen=True, tag="tools"):
    results: tuple[InlineResult | ExternalResult, ...]


class ApprovalResult(Variant, frozen=True, tag="approval"):
    approved_call_ids: tuple[Id, ...] = ()
    denied_call_ids: tuple[Id, ...] = ()


class AttemptFailure(Shape, frozen=True):
    kind: FailureKind
    message: str = ""


class Started(Status, frozen=True, tag="started"):
    pass


class Preempted(Status, frozen=True, tag="preempted"):
    pass


class AlreadyFinished(Status, frozen=True, tag="already_finished"):
    pass


class AttemptFailed(Status, frozen=True, tag="failed"):
    failure: AttemptFailure


class LaunchReport(Attempt, frozen=True):
    outcome: Started | AttemptFailed


class PreemptReport(Attempt, frozen=True):
    outcome: Preempted | AlreadyFinished | AttemptFailed


class TasksSpawned(Variant, frozen=True, tag="tasks_spawned"):
    attempts: tuple[LaunchReport, ...]


class TasksPreempted(Variant, frozen=True, tag="tasks_preempted"):
    attempts: tuple[PreemptReport, ...]


class MemoryReceipt(Shape, frozen=True):
    binding_id: Id
    record_ref: Id
    digest: Id


class MemoryPersisted(Variant, frozen=True, tag="memory_persisted"):
    receipt: MemoryReceipt


class Recall(Shape, frozen=True):
    record_ref: Id
    name: str
    kind: MemoryKind
    content: str
    score: float | None = None


class MemoryQueried(Variant, frozen=True, tag="memory_queried"):
    recalls: tuple[Recall, ...]


class PageOutReceipt(Shape, frozen=True):
    handle_id: Id
    payload_ref: Id
    digest: Id
    original_size: U64


class PageOutArchived(Variant, frozen=True, tag="page_out_archived"):
    receipt: PageOutReceipt


class PayloadLoaded(Variant, frozen=True, tag="payload_loaded"):
    handle_id: Id
    payload: Payload


class Verdict(Shape, frozen=True):
    phase_id: str
    passed: bool
    failed_criteria: tuple[str, ...] = ()
    score: float | None = None
    notes: str = ""


class MilestoneEvaluated(Variant, frozen=True, tag="milestone_evaluated"):
    result: Verdict


EffectResult = (
    ProviderResult
    | ToolsResult
    | ApprovalResult
    | TasksSpawned
    | TasksPreempted
    | MemoryPersisted
    | MemoryQueried
    | PageOutArchived
    | PayloadLoaded
    | MilestoneEvaluated
)


class EffectFailure(AttemptFailure, frozen=True):
    retryable: bool | None = None


class EffectSucceeded(Status, frozen=True, tag="succeeded"):
    result: EffectResult


class EffectFailed(Status, frozen=True, tag="failed"):
    failure: EffectFailure
