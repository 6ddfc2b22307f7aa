"""The host's commands."""

from msgspec.structs import replace

from onceward.kernel.driver import gate
from onceward.kernel.driver.configuration import patched
from onceward.kernel.driver.context import compaction, memory
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Declined, Rejection
from onceward.kernel.driver.reduce import turns
from onceward.kernel.driver.wire import commands
from onceward.kernel.driver.wire.events import UpdateTask
from onceward.kernel.driver.wire.steps import CancelledTerminal


def obey(draft: Draft, command: commands.Command) -> None:
    match command:
        case commands.Cancel():
            turns.end(draft, CancelledTerminal(command.reason, draft.usage()))
        case commands.ForceCompact():
            if draft.root_kind is None:
                raise Rejection("invalid_lifecycle", "there is nothing to compact before the start")
            compaction.page_out(draft)
        case commands.UpdateDeadline():
            deadline = None if command.deadline_ms is None else int(command.deadline_ms)
            draft.progress = replace(draft.progress, deadline_ms=deadline)
        case commands.ApplySkillActivation():
            _switch_skills(draft, command)
        case commands.ApplyPolicyPatch():
            _patch_policy(draft, command)
        case UpdateTask():
            memory.update_task(draft, command.update)
        case commands.SeedKnowledge():
            memory.add_knowledge(draft, command.entries)
        case commands.ApplyKnowledgeMutation():
            memory.add_knowledge(draft, command.mutation.upsert)
            for key in command.mutation.remove:
                memory.drop_fact(draft, memory.knowledge_key(key))
        case commands.ApplyCapabilityPatch():
            _patch_capabilities(draft, command.patch)


def _switch_skills(draft: Draft, command: commands.ApplySkillActivation) -> None:
    try:
        for skill in command.activate:
            gate.activate_skill(draft, skill.name)
    except Declined as refusal:
        raise Rejection("invalid_config", str(refusal)) from None
    for name in command.deactivate:
        gate.deactivate_skill(draft, name)


def _patch_policy(draft: Draft, command: commands.ApplyPolicyPatch) -> None:
    revision = draft.progress.policy_revision
    if int(command.expected_revision) != revision:
        problem = f"expected_revision is {command.expected_revision}, but the policy is at {revision}"
        raise Rejection("invalid_config", problem)
    draft.config = patched(draft.config, command.patch)
    draft.progress = replace(draft.progress, policy_revision=revision + 1)


def _patch_capabilities(draft: Draft, patch: commands.CapabilityPatch) -> None:
    """A capability is something the model is told of. It offers no tool."""
    for mounted in patch.mount:
        text = f"Available {mounted.kind}: {mounted.id}. {mounted.description or ''}".rstrip()
        memory.put_fact(draft, _capability_key(mounted), text, None)
    for unmounted in patch.unmount:
        memory.drop_fact(draft, _capability_key(unmounted))


def _capability_key(capability: commands.CapabilityRef) -> str:
    return f"capability:{capability.kind}:{capability.id}"
