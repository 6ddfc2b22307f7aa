"""The ways in which the agent's loop goes on or ends. Every provider call is published here."""

from collections.abc import Iterable

from msgspec.structs import replace

from onceward.kernel.driver import gate
from onceward.kernel.driver.context import compaction, memory
from onceward.kernel.driver.decisions import budget_verdict
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.wire.scalars import Termination
from onceward.kernel.driver.wire.steps import (
    AgentResult,
    AgentTerminal,
    CallProvider,
    EvaluateMilestone,
    ExecuteTools,
    LoadPayload,
    QueryMemory,
    RequestApproval,
    Terminal,
)
from onceward.kernel.driver.wire.work import Message, ToolCall

# The next prompt needs the answer to each of these, and whichever comes last calls the provider.
_AWAITED = (ExecuteTools, RequestApproval, QueryMemory, LoadPayload, EvaluateMilestone)


def call_provider(draft: Draft) -> None:
    """Publish the call, unless there is no agent or an awaited effect will do so.

    Enforces SPEND-1, ROOT-3, PENDING-3.
    """
    if draft.root_kind != "agent" or draft.progress.awaiting_archive:
        return
    if any(isinstance(effect, _AWAITED) for effect in draft.outstanding()):
        return
    memory.deliver_inbox(draft)
    if compaction.relieve_pressure(draft):
        await_archive(draft)
        return
    progress, policy = draft.progress, draft.config.execution_policy
    closing = budget_verdict(
        progress.closing,
        progress.turns,
        policy.max_turns,
        progress.tokens,
        int(policy.max_total_tokens),
        draft.now_ms,
        progress.deadline_ms,
    )
    draft.progress = replace(progress, closing=closing, signal_unseen=False)
    gate.expire_skills(draft)
    draft.offered = gate.offered_tools(draft) if closing is None else ()
    draft.effects.append(CallProvider())


def resume(draft: Draft) -> None:
    """Call the provider, unless a call is out already: the one after it will show what has come in."""
    if not any(isinstance(effect, CallProvider) for effect in draft.outstanding()):
        call_provider(draft)


def await_archive(draft: Draft) -> None:
    draft.progress = replace(draft.progress, awaiting_archive=True)


def execute_or_settle(draft: Draft, calls: Iterable[ToolCall]) -> None:
    if batch := tuple(calls):
        draft.effects.append(ExecuteTools(batch))
    else:
        settle_turn(draft)


def settle_turn(draft: Draft, tokens: int = 0) -> None:
    """A batch counts as a turn however it ended (SPEND-2)."""
    progress = draft.progress
    draft.progress = replace(progress, turns=progress.turns + 1, tokens=progress.tokens + tokens)
    memory.enter_queued_signals(draft)
    call_provider(draft)


def fail_calls(draft: Draft, calls: Iterable[ToolCall], reason: str) -> None:
    for call in calls:
        memory.answer(draft, call.call_id, reason, is_error=True)


def end_agent(draft: Draft, termination: Termination, final_message: Message | None = None) -> None:
    end(draft, AgentTerminal(AgentResult(termination, draft.progress.turns, final_message), draft.usage()))


def end(draft: Draft, terminal: Terminal) -> None:
    """Commit the terminal, leaving no call in the history without a result (END-1, CONTEXT-1)."""
    fail_calls(draft, draft.held, "Not started: the operation ended first.")
    draft.held = ()
    for published in draft.pending:
        if isinstance(published.effect, ExecuteTools):
            fail_calls(draft, published.effect.calls, "Outcome unknown: the operation ended first.")
    for effect in draft.effects:
        draft.observe("request_skipped", f"{effect.kind} was not published: the operation ended")
    draft.effects.clear()
    draft.terminal = terminal
