"""What makes a configuration coherent, and how a policy patch changes one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import asdict, replace

from onceward.kernel.driver.decisions import quota_widens
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.wire.commands import (
    PolicyPatch,
    ReplaceGovernancePolicy,
    ReplaceRecoveryPolicy,
    ReplaceSignalPolicy,
    TightenResourceQuota,
)
from onceward.kernel.driver.wire.config import Config, SignalPolicy
from onceward.kernel.driver.wire.scalars import EffectKind, Shape

MAX_RECOVERY_ATTEMPTS = 16


def first_breach(config: Config) -> str | None:
    return next(chain(_incoherence(config), _support(config)), None)


def patched(config: Config, patch: PolicyPatch) -> Config:
    match patch:
        case ReplaceGovernancePolicy():
            config = replace(config, governance_policy=patch.policy)
        case ReplaceSignalPolicy():
            config = replace(config, signal_policy=SignalPolicy(patch.policy.queue_max))
        case ReplaceRecoveryPolicy():
            if patch.policy.tail_bounds is not None:
                raise Rejection("invalid_config", "recovery_policy.tail_bounds cannot be patched")
            config = replace(config, recovery_policy=replace(config.recovery_policy, **stated(patch.policy)))
        case TightenResourceQuota():
            for name, limit in asdict(patch).items():
                if quota_widens(getattr(config.resource_quota, name), limit):
                    raise Rejection("invalid_config", f"the patch would widen resource_quota.{name}")
            config = replace(config, resource_quota=replace(config.resource_quota, **stated(patch)))
    # Support is not checked again: a policy that the host cannot serve is refused where it first matters.
    if breach := next(_incoherence(config), None):
        raise Rejection("invalid_config", breach)
    return config


def stated(patch: Shape) -> dict[str, object]:
    return {name: value for name, value in asdict(patch).items() if value is not None}


def _incoherence(config: Config) -> Iterator[str]:
    return chain(_positive_limits(config), _ordered_limits(config), _names(config), _references(config))


def _positive_limits(config: Config) -> Iterator[str]:
    execution, tail = config.execution_policy, config.recovery_policy.tail_bounds
    limits = {
        "execution_policy.max_turns": execution.max_turns,
        "execution_policy.max_total_tokens": execution.max_total_tokens,
        "execution_policy.max_wall_ms": execution.max_wall_ms,
        "execution_policy.max_context_tokens": execution.max_context_tokens,
        "recovery_policy.tail_bounds.hard_records": tail.hard_records,
        "recovery_policy.tail_bounds.hard_bytes": tail.hard_bytes,
        "payload_policy.preview_bytes": config.payload_policy.preview_bytes,
        "memory_policy.retrieval_top_k": config.memory_policy.retrieval_top_k,
        "signal_policy.queue_max": config.signal_policy.queue_max,
    }
    yield from (f"{name} must be positive" for name, limit in limits.items() if limit in (0, "0"))


def _ordered_limits(config: Config) -> Iterator[str]:
    fuse = config.execution_policy.repeat_fuse
    if fuse.enabled and not 0 < fuse.deny_after < fuse.terminate_after:
        yield "execution_policy.repeat_fuse needs 0 < deny_after < terminate_after"
    concurrent = config.resource_quota.max_concurrent_subagents
    total = config.resource_quota.max_total_subagents
    if concurrent is not None and total is not None and concurrent > total:
        yield "resource_quota.max_concurrent_subagents exceeds max_total_subagents"
    recovery, tail = config.recovery_policy, config.recovery_policy.tail_bounds
    for name in ("provider_recovery_attempts", "output_recovery_attempts"):
        if getattr(recovery, name) > MAX_RECOVERY_ATTEMPTS:
            yield f"recovery_policy.{name} exceeds {MAX_RECOVERY_ATTEMPTS}"
    if int(tail.soft_records) > int(tail.hard_records) or int(tail.soft_bytes) > int(tail.hard_bytes):
        yield "recovery_policy.tail_bounds has a soft bound above its hard bound"
    if config.payload_policy.preview_bytes > config.payload_policy.inline_threshold_bytes:
        yield "payload_policy.preview_bytes exceeds inline_threshold_bytes"


def _names(config: Config) -> Iterator[str]:
    yield from _distinct("host_effect_support.supported", config.host_effect_support.supported)
    yield from _distinct("tool_catalog", (tool.name for tool in config.tool_catalog))
    yield from _distinct("skill_catalog", (skill.name for skill in config.skill_catalog))
    yield from _distinct("verification_contracts", (c.contract_id for c in config.verification_contracts))
    for contract in config.verification_contracts:
        if not contract.phases:
            yield f"verification contract {contract.contract_id!r} has no phases"
        yield from _distinct(f"contract {contract.contract_id!r}", (p.phase_id for p in contract.phases))
    if not all(rule.tool_pattern for rule in config.governance_policy.rules):
        yield "governance_policy.rules holds an empty tool_pattern"
    if not all(config.governance_policy.vetoed_tools):
        yield "governance_policy.vetoed_tools holds an empty name"


def _distinct(field: str, names: Iterable[str]) -> Iterator[str]:
    for name, count in Counter(names).items():
        if not name:
            yield f"{field} holds an empty name"
        elif count > 1:
            yield f"{field} names {name!r} twice"


def _references(config: Config) -> Iterator[str]:
    catalog = {tool.name for tool in config.tool_catalog}
    lists = {f"skill {skill.name!r}": skill.allowed_tools for skill in config.skill_catalog}
    lists["feature_policy.stable_core_tool_ids"] = config.feature_policy.stable_core_tool_ids
    for owner, names in lists.items():
        yield from (
            f"{owner} names {name!r}, which tool_catalog lacks" for name in names if name not in catalog
        )
    if config.feature_policy.memory_enabled and config.memory_access is None:
        yield "feature_policy.memory_enabled needs memory_access"


def _support(config: Config) -> Iterator[str]:
    governance, access = config.governance_policy, config.memory_access
    can_ask = "ask_user" in (governance.default_action, *(rule.action for rule in governance.rules))
    can_spawn = any(asdict(config.resource_quota).values())
    memory = config.feature_policy.memory_enabled
    needs: list[tuple[EffectKind, object, str]] = [
        ("call_provider", True, "every operation"),
        ("execute_tools", config.tool_catalog, "tool_catalog"),
        ("load_payload", config.tool_catalog, "tool_catalog"),
        ("request_approval", can_ask, "governance_policy"),
        ("spawn_tasks", can_spawn, "resource_quota"),
        ("preempt_tasks", can_spawn, "resource_quota"),
        ("query_memory", memory or (access and access.capabilities.read), "memory_access"),
        ("persist_memory", memory or (access and access.capabilities.write), "memory_access"),
        ("evaluate_milestone", config.verification_contracts, "verification_contracts"),
    ]
    for kind, needed, needed_by in needs:
        if needed and kind not in config.host_effect_support.supported:
            yield f"host_effect_support.supported lacks {kind}, which {needed_by} needs"
