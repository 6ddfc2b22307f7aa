"""What a host may tell an operation to do."""

from typing import Literal

from onceward.kernel.driver.wire.config import Attempts, GovernancePolicy, TailBounds
from onceward.kernel.driver.wire.events import UpdateTask
from onceward.kernel.driver.wire.scalars import U64, CancelReason, Count, Id, Shape, Variant
from onceward.kernel.driver.wire.work import KnowledgeEntry


class Cancel(Variant, frozen=True, tag="cancel"):
    reason: CancelReason
    pending_call_ids: tuple[Id, ...] = ()


class ForceCompact(Variant, frozen=True, tag="force_compact"):
    pass


class UpdateDeadline(Variant, frozen=True, tag="update_deadline"):
    deadline_ms: U64 | None = None


class SkillName(Shape, frozen=True):
    name: str


class ApplySkillActivation(Variant, frozen=True, tag="apply_skill_activation"):
    activate: tuple[SkillName, ...] = ()
    deactivate: tuple[str, ...] = ()


class ReplaceGovernancePolicy(Variant, frozen=True, tag="replace_governance_policy"):
    policy: GovernancePolicy


class RecoveryPatch(Shape, frozen=True):
    provider_recovery_attempts: Attempts | None = None
    output_recovery_attempts: Attempts | None = None
    tail_bounds: TailBounds | None = None


class ReplaceRecoveryPolicy(Variant, frozen=True, tag="replace_recovery_policy"):
    policy: RecoveryPatch


class SignalPatch(Shape, frozen=True):
    queue_max: Count


class ReplaceSignalPolicy(Variant, frozen=True, tag="replace_signal_policy"):
    policy: SignalPatch


class TightenResourceQuota(Variant, frozen=True, tag="tighten_resource_quota"):
    max_concurrent_subagents: Count | None = None
    max_total_subagents: Count | None = None
    max_workflow_nodes: Count | None = None


PolicyPatch = ReplaceGovernancePolicy | ReplaceRecoveryPolicy | ReplaceSignalPolicy | TightenResourceQuota


class ApplyPolicyPatch(Variant, frozen=True, tag="apply_policy_patch"):
    expected_revision: U64
    patch: PolicyPatch


class SeedKnowledge(Variant, frozen=True, tag="seed_knowledge"):
    entries: tuple[KnowledgeEntry, ...] = ()


class KnowledgeMutation(Shape, frozen=True):
    upsert: tuple[KnowledgeEntry, ...] = ()
    remove: tuple[str, ...] = ()


class ApplyKnowledgeMutation(Variant, frozen=True, tag="apply_knowledge_mutation"):
    mutation: KnowledgeMutation


class CapabilityRef(Shape, frozen=True):
    kind: Literal["tool", "skill", "memory", "knowledge", "mcp_server", "command", "agent"]
    id: str


class Capability(CapabilityRef, frozen=True):
    description: str | None = None


class CapabilityPatch(Shape, frozen=True):
    mount: tuple[Capability, ...] = ()
    unmount: tuple[CapabilityRef, ...] = ()


class ApplyCapabilityPatch(Variant, frozen=True, tag="apply_capability_patch"):
    patch: CapabilityPatch


Command = (
    Cancel
    | ForceCompact
    | UpdateDeadline
    | ApplySkillActivation
    | ApplyPolicyPatch
    | UpdateTask
    | SeedKnowledge
    | ApplyKnowledgeMutation
    | ApplyCapabilityPatch
)
