"""The envelope, and the five classes of input that it may carry."""

from onceward.kernel.driver.wire.commands import Command
from onceward.kernel.driver.wire.config import Config
from onceward.kernel.driver.wire.events import ChildCompleted, DeliverSignal
from onceward.kernel.driver.wire.outcomes import EffectFailed, EffectSucceeded
from onceward.kernel.driver.wire.scalars import U64, Id, Shape, Variant
from onceward.kernel.driver.wire.work import (
    Attachment,
    InitialMessage,
    KnowledgeEntry,
    RunSpec,
    Task,
    WorkflowSpec,
)


class ConfigureOperation(Variant, frozen=True, tag="configure_operation"):
    config: Config


class AgentEntry(Variant, frozen=True, tag="agent"):
    task: Task
    run_spec: RunSpec | None = None
    attachment: Attachment | None = None


class WorkflowEntry(Variant, frozen=True, tag="workflow"):
    spec: WorkflowSpec


class InitialContext(Shape, frozen=True):
    messages: tuple[InitialMessage, ...] = ()
    knowledge: tuple[KnowledgeEntry, ...] = ()


class StartOperation(Variant, frozen=True, tag="start_operation"):
    entry: AgentEntry | WorkflowEntry
    initial_context: InitialContext


class ResolveEffect(Variant, frozen=True, tag="resolve_effect"):
    effect_id: Id
    outcome: EffectSucceeded | EffectFailed


class DeliverExternalEvent(Variant, frozen=True, tag="deliver_external_event"):
    event: ChildCompleted | DeliverSignal


class HostControl(Variant, frozen=True, tag="host_control"):
    command: Command


Input = ConfigureOperation | StartOperation | ResolveEffect | DeliverExternalEvent | HostControl


class Envelope(Shape, frozen=True):
    operation_id: Id
    input_id: Id
    observed_at_ms: U64
    input: Input
