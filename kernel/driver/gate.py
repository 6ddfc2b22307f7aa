"""The syscall gate: which tools are offered, and which calls and requests may go ahead."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from onceward.kernel.digests import digest
from onceward.kernel.driver.decisions import fuse_verdict, gate_outcome
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Declined, Rejection
from onceward.kernel.driver.state import ActiveSkill
from onceward.kernel.driver.wire.config import GovernancePolicy, MemoryAccess
from onceward.kernel.driver.wire.scalars import Action
from onceward.kernel.driver.wire.work import ToolCall


class Screening(Struct, frozen=True):
    survivors: list[ToolCall]
    asked: list[ToolCall]  # Those survivors that need an approval.
    denied: list[tuple[ToolCall, str]]


def offered_tools(draft: Draft) -> tuple[str, ...]:
    config, features = draft.config, draft.config.feature_policy
    built_in = {
        "skill": config.skill_catalog,
        "memory": features.memory_enabled,
        "update_plan": features.plan_tool_enabled,
        "read_result": draft.handles.now,
    }
    named = {*built_in, *features.stable_core_tool_ids, *draft.brief.exposure_baseline}
    if draft.skills:
        active = {skill.name for skill in draft.skills}
        grants = [skill.allowed_tools for skill in config.skill_catalog if skill.name in active]
        if all(grants):
            named.update(*grants)
    offered = [tool.name for tool in config.tool_catalog if tool.name in named]
    offered += [name for name, on in built_in.items() if on and name not in offered]
    return tuple(offered)


def activate_skill(draft: Draft, name: str, lease_turns: int | None = None) -> None:
    if all(skill.name != name for skill in draft.config.skill_catalog):
        raise Declined(f"skill_catalog has no skill {name!r}")
    deactivate_skill(draft, name)
    draft.skills += (ActiveSkill(name, None if lease_turns is None else draft.progress.turns + lease_turns),)


def deactivate_skill(draft: Draft, name: str) -> None:
    draft.skills = tuple(skill for skill in draft.skills if skill.name != name)


def expire_skills(draft: Draft) -> None:
    for skill in draft.skills:
        if skill.until_turn is not None and draft.progress.turns >= skill.until_turn:
            deactivate_skill(draft, skill.name)


def authorise_syscall(draft: Draft, call: ToolCall) -> None:
    """A syscall needs an offer, and a call id that no other has used (GATE-3)."""
    if call.name not in draft.offered:
        raise Rejection("invalid_authority", f"the provider call did not offer {call.name!r}")
    key = f"call:{call.call_id}"
    if draft.is_used(key):
        raise Rejection("invalid_authority", f"an earlier syscall used call_id {call.call_id!r}")
    draft.use(key)


def memory_binding(draft: Draft, *, write: bool) -> MemoryAccess:
    access = draft.config.memory_access
    if access is None or not (access.capabilities.write if write else access.capabilities.read):
        raise Declined(f"this operation may not {'write' if write else 'read'} memory")
    return access


def check_node_quota(draft: Draft, added: int) -> None:
    limit = draft.config.resource_quota.max_workflow_nodes
    if limit is not None and len(draft.tasks.nodes) + added > limit:
        raise Declined(f"the workflow would exceed max_workflow_nodes ({limit})")


def screen(draft: Draft, calls: Sequence[ToolCall]) -> Screening:
    """Put a batch of host calls through the repeat fuse, exposure and governance (GATE-1)."""
    if _fuse_trips(draft, calls):
        return Screening([], [], [(call, "the same calls keep being repeated") for call in calls])
    screening = Screening([], [], [])
    call_ids: set[str] = set()
    for call in calls:
        offered = call.name in draft.offered
        action = _action(draft.config.governance_policy, call.name, offered)
        if call.call_id in call_ids:
            # One approval or result must never stand for two calls.
            screening.denied.append((call, "another call of this reply has the same id"))
        elif action == "deny":
            screening.denied.append((call, "policy forbids it" if offered else "it was not offered"))
        else:
            screening.survivors.append(call)
            if action == "ask_user":
                screening.asked.append(call)
        call_ids.add(call.call_id)
    return screening


def matches(pattern: str, name: str) -> bool:
    if pattern.endswith("*"):
        return name.startswith(pattern[:-1])
    return name.endswith(pattern[1:]) if pattern.startswith("*") else name == pattern


def _action(policy: GovernancePolicy, name: str, offered: bool) -> Action:
    first_rule = next((rule.action for rule in policy.rules if matches(rule.tool_pattern, name)), None)
    return gate_outcome(offered, name in policy.vetoed_tools, first_rule, policy.default_action)


def _fuse_trips(draft: Draft, calls: Sequence[ToolCall]) -> bool:
    progress, fuse = draft.progress, draft.config.execution_policy.repeat_fuse
    batch = digest([(call.name, call.arguments) for call in calls])[:16].hex()
    streak = progress.streak + 1 if batch == progress.last_batch else 1
    verdict = fuse_verdict(fuse.enabled, streak, fuse.deny_after, fuse.terminate_after)
    closing = "no_progress" if verdict == "terminate" else progress.closing
    draft.progress = replace(progress, streak=streak, last_batch=batch, closing=closing)
    return verdict != "pass"
