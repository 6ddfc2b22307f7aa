"""An operation's configuration. It is written with every default filled in, so a record outlives them."""

from typing import Annotated, Any

from msgspec import Meta

from onceward.kernel.driver.wire.scalars import U64, Action, Count, EffectKind, Id, Shape

Attempts = Annotated[int, Meta(ge=0, le=255)]


class Settings(Shape, frozen=True, omit_defaults=False):
    """Written in full."""


class RepeatFuse(Settings, frozen=True):
    enabled: bool = True
    deny_after: Count = 5
    terminate_after: Count = 8


class ExecutionPolicy(Settings, frozen=True):
    max_turns: Count = 25
    max_total_tokens: U64 = "1000000"
    max_wall_ms: U64 | None = None
    max_context_tokens: Count = 128_000
    criteria_gate_enabled: bool = True
    repeat_fuse: RepeatFuse = RepeatFuse()


class GovernanceRule(Settings, frozen=True):
    tool_pattern: str
    action: Action


class GovernancePolicy(Settings, frozen=True):
    default_action: Action = "allow"
    rules: tuple[GovernanceRule, ...] = ()
    vetoed_tools: tuple[str, ...] = ()


class ResourceQuota(Settings, frozen=True):
    max_concurrent_subagents: Count | None = None
    max_total_subagents: Count | None = None
    max_workflow_nodes: Count | None = None


class TailBounds(Settings, frozen=True):
    soft_records: U64 = "512"
    soft_bytes: U64 = "4194304"
    hard_records: U64 = "2048"
    hard_bytes: U64 = "16777216"


class RecoveryPolicy(Settings, frozen=True):
    provider_recovery_attempts: Attempts = 1
    output_recovery_attempts: Attempts = 1
    tail_bounds: TailBounds = TailBounds()


class PayloadPolicy(Settings, frozen=True):
    inline_threshold_bytes: Count = 51_200
    preview_bytes: Count = 2048


class FeaturePolicy(Settings, frozen=True):
    memory_enabled: bool = False
    plan_tool_enabled: bool = False
    stable_core_tool_ids: tuple[str, ...] = ()


class MemoryRights(Settings, frozen=True):
    read: bool = False
    write: bool = False


class MemoryAccess(Settings, frozen=True):
    binding_id: Id
    capabilities: MemoryRights


class MemoryPolicy(Settings, frozen=True):
    retrieval_top_k: Count = 5


class SignalPolicy(Settings, frozen=True):
    queue_max: Count = 64


class Tool(Shape, frozen=True):
    name: str
    description: str = ""
    parameters: Any = None


class Skill(Shape, frozen=True):
    name: str
    description: str = ""
    allowed_tools: tuple[str, ...] = ()
    when_to_use: str | None = None
    effort: Count | None = None
    estimated_tokens: Count | None = None


class Phase(Settings, frozen=True):
    phase_id: str


class VerificationContract(Settings, frozen=True):
    contract_id: str
    phases: tuple[Phase, ...]


class HostEffectSupport(Settings, frozen=True):
    supported: tuple[EffectKind, ...]


class Config(Settings, frozen=True):
    host_effect_support: HostEffectSupport
    execution_policy: ExecutionPolicy = ExecutionPolicy()
    governance_policy: GovernancePolicy = GovernancePolicy()
    resource_quota: ResourceQuota = ResourceQuota()
    recovery_policy: RecoveryPolicy = RecoveryPolicy()
    payload_policy: PayloadPolicy = PayloadPolicy()
    feature_policy: FeaturePolicy = FeaturePolicy()
    memory_access: MemoryAccess | None = None
    memory_policy: MemoryPolicy = MemoryPolicy()
    signal_policy: SignalPolicy = SignalPolicy()
    tool_catalog: tuple[Tool, ...] = ()
    skill_catalog: tuple[Skill, ...] = ()
    verification_contracts: tuple[VerificationContract, ...] = ()
