"""What follows the provider's answer, and a milestone's verdict on it."""

from msgspec.structs import replace

from onceward.kernel.driver import gate
from onceward.kernel.driver.context import compaction, memory
from onceward.kernel.driver.decisions import after_plain_reply, overflow_verdict
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.reduce import requests, turns
from onceward.kernel.driver.syscall_tools import SYSCALL_TOOL_NAMES
from onceward.kernel.driver.wire.outcomes import Completed, Verdict
from onceward.kernel.driver.wire.steps import (
    ApprovalRequest,
    EvaluateMilestone,
    MilestoneRequest,
    RequestApproval,
)
from onceward.kernel.driver.wire.work import Message, ToolCall, Turn


def take_overflow(draft: Draft) -> None:
    used, allowed = draft.progress.overflows, draft.config.recovery_policy.provider_recovery_attempts
    if overflow_verdict(used, allowed, compaction.can_page_out(draft)) == "give_up":
        turns.end_agent(draft, "context_overflow")
        return
    draft.progress = replace(draft.progress, overflows=used + 1)
    if compaction.page_out(draft):
        turns.await_archive(draft)
    turns.call_provider(draft)


def take_reply(draft: Draft, reply: Completed) -> None:
    """Every reply is paid for, before its calls are looked at (SPEND-2, SPEND-3)."""
    message, progress = reply.message, draft.progress
    syscalls = [call for call in message.tool_calls if call.name in SYSCALL_TOOL_NAMES]
    for call in syscalls:
        gate.authorise_syscall(draft, call)
    truncated = reply.stop_reason == "max_tokens"
    draft.progress = replace(
        progress,
        # A free reply would let a loop that counts no turns run for ever.
        tokens=progress.tokens + max(1, memory.tokens_of(message)),
        overflows=0,
        continuations=progress.continuations if truncated else 0,
    )
    calls = message.tool_calls if progress.closing is None else ()
    memory.append(draft, Turn("assistant", message.content, message.tokens, None, calls, message.attachment))
    memory.enter_queued_signals(draft)
    if progress.closing is not None:
        turns.end_agent(draft, progress.closing, message)
    elif calls:
        _take_calls(draft, syscalls, [call for call in calls if call.name not in SYSCALL_TOOL_NAMES])
    else:
        _take_plain_reply(draft, message, truncated)


def take_verdict(draft: Draft, effect: EvaluateMilestone, verdict: Verdict) -> None:
    """The verdict must be on the phase that was asked about (END-3, RESOLVE-2)."""
    phase_id = effect.request.phase_id
    if verdict.phase_id != phase_id:
        problem = f"the verdict is for phase {verdict.phase_id!r}, not {phase_id!r}"
        raise Rejection("unexpected_effect_outcome", problem)
    draft.progress = replace(draft.progress, phases_passed=draft.progress.phases_passed + verdict.passed)
    if (milestone := _open_milestone(draft)) is None:
        turns.end_agent(draft, "completed", _last_reply(draft))
        return
    if verdict.passed:
        memory.tell(draft, f"[Phase {phase_id} passed. Go on with phase {milestone.phase_id}.]")
    else:
        memory.tell(
            draft, "\n".join([f"[Phase {phase_id} failed.]", *verdict.failed_criteria, verdict.notes])
        )
    turns.call_provider(draft)


def _take_calls(draft: Draft, syscalls: list[ToolCall], host_calls: list[ToolCall]) -> None:
    for call in syscalls:
        requests.run_syscall(draft, call)
    if not host_calls:
        if not draft.effects:
            turns.call_provider(draft)
        return
    screening = gate.screen(draft, host_calls)
    for call, reason in screening.denied:
        turns.fail_calls(draft, [call], f"Denied: {reason}.")
        draft.observe("call_denied", f"{call.call_id}: {reason}")
    if screening.asked:
        draft.held = tuple(screening.survivors)
        reason = "policy asks for an approval"
        asked = [ApprovalRequest(call.call_id, call.name, reason, call.arguments) for call in screening.asked]
        draft.effects.append(RequestApproval(tuple(asked)))
    else:
        turns.execute_or_settle(draft, screening.survivors)


def _take_plain_reply(draft: Draft, message: Message, truncated: bool) -> None:
    progress, milestone = draft.progress, _open_milestone(draft)
    gated = bool(draft.brief.criteria) and draft.config.execution_policy.criteria_gate_enabled
    match after_plain_reply(
        truncated,
        progress.continuations,
        draft.config.recovery_policy.output_recovery_attempts,
        milestone is not None,
        gated and not progress.criteria_checked,
        progress.signal_unseen,
    ):
        case "complete":
            turns.end_agent(draft, "completed", message)
            return
        case "evaluate_milestone":
            assert milestone is not None
            draft.effects.append(EvaluateMilestone(milestone))
            return
        case "continue_output":
            draft.progress = replace(progress, continuations=progress.continuations + 1)
            memory.tell(draft, "[Your reply was cut off. Continue from where it stopped.]")
        case "check_criteria":
            draft.progress = replace(progress, criteria_checked=True)
            memory.tell(draft, "[Before you finish, check your answer against each criterion.]")
    turns.call_provider(draft)


def _open_milestone(draft: Draft) -> MilestoneRequest | None:
    passed = draft.progress.phases_passed
    for contract in draft.config.verification_contracts:
        if contract.contract_id == draft.brief.contract_id and passed < len(contract.phases):
            return MilestoneRequest(contract.contract_id, contract.phases[passed].phase_id)
    return None


def _last_reply(draft: Draft) -> Message:
    turn = draft.history.entries()[-1].turn
    return Message(turn.role, turn.content, turn.tokens)
