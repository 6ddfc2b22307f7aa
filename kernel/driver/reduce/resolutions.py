"""The one entry through which every effect is resolved."""

from msgspec.structs import replace

from onceward.kernel.driver.context import memory, payloads
from onceward.kernel.driver.decisions import failure_decision
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.reduce import replies, turns, workflows
from onceward.kernel.driver.wire import outcomes, steps
from onceward.kernel.driver.wire.envelope import ResolveEffect


def resolve(draft: Draft, resolution: ResolveEffect) -> None:
    published = draft.before.head.pending_effect(resolution.effect_id)
    assert published is not None
    if isinstance(resolution.outcome, outcomes.EffectFailed):
        _take_failure(draft, published.effect, resolution.outcome.failure)
    else:
        _take_result(draft, published.effect, resolution.outcome.result)


def _take_result(draft: Draft, effect: steps.EffectBody, result: outcomes.EffectResult) -> None:
    """Admission has matched the result's kind to the effect. A stored memory needs nothing more."""
    match effect, result:
        case _, outcomes.ProviderResult(outcome=outcomes.Completed() as reply):
            replies.take_reply(draft, reply)
        case _, outcomes.ProviderResult():
            replies.take_overflow(draft)
        case steps.ExecuteTools() as batch, outcomes.ToolsResult() as results:
            _take_tool_results(draft, batch, results)
        case steps.SpawnTasks() as spawn, outcomes.TasksSpawned() as reports:
            workflows.settle_launches(draft, spawn, reports)
        case steps.RequestApproval() as asked, outcomes.ApprovalResult() as answers:
            _release_held(draft, asked, set(answers.approved_call_ids) - set(answers.denied_call_ids))
        case steps.PreemptTasks() as preempt, _:
            workflows.settle_preemption(draft, preempt)
        case _, outcomes.MemoryQueried(recalls=recalls):
            for recall in recalls:
                memory.tell(draft, f"[Memory {recall.name} ({recall.kind})]\n{recall.content}", aside=False)
            turns.resume(draft)
        case steps.ArchivePageOut() as archive, outcomes.PageOutArchived(receipt=receipt):
            payloads.take_receipt(draft, archive, receipt)
            _after_archive(draft)
        case steps.LoadPayload() as load, outcomes.PayloadLoaded() as loaded:
            payloads.take_loaded(draft, load, loaded)
            turns.resume(draft)
        case steps.EvaluateMilestone() as milestone, outcomes.MilestoneEvaluated(result=verdict):
            replies.take_verdict(draft, milestone, verdict)


def _take_failure(draft: Draft, effect: steps.EffectBody, failure: outcomes.EffectFailure) -> None:
    """Carry out the one decision, so that the operation moves on or ends (RESOLVE-3, PENDING-3)."""
    cause = f"{effect.kind} failed ({failure.kind}){': ' if failure.message else ''}{failure.message}"
    draft.observe("effect_failed", cause)
    match failure_decision(effect.kind), effect:
        case "fail_operation", _:
            terminal = steps.FailedTerminal(steps.TerminalFailure("host_effect_failed", cause), draft.usage())
            turns.end(draft, terminal)
        case "fail_calls", steps.ExecuteTools(calls=calls):
            turns.fail_calls(draft, calls, cause)
            turns.settle_turn(draft)
        case "deny_calls", steps.RequestApproval() as asked:
            _release_held(draft, asked, set())
        case "fail_launches", steps.SpawnTasks() as spawn:
            workflows.settle_launches(draft, spawn, None)
        case "drop_archive", _:
            _after_archive(draft)
        case "resume", _:
            memory.tell(draft, f"[{cause}]")
            turns.resume(draft)


def _take_tool_results(draft: Draft, effect: steps.ExecuteTools, result: outcomes.ToolsResult) -> None:
    unanswered = {call.call_id: call for call in effect.calls}
    tokens = 0
    for answer in result.results:
        if isinstance(answer, outcomes.InlineResult):
            payloads.take_inline(draft, answer)
            tokens += answer.result.tokens or 0
        else:
            payloads.take_external(draft, answer)
        if unanswered.pop(answer.call_id, None) is None:
            problem = f"call_id {answer.call_id!r} is not an unanswered call of this effect"
            raise Rejection("unexpected_effect_outcome", problem)
    turns.fail_calls(draft, unanswered.values(), "The host gave no result for this call.")
    turns.settle_turn(draft, tokens)


def _release_held(draft: Draft, effect: steps.RequestApproval, approved: set[str]) -> None:
    refused = {request.call_id for request in effect.requests} - approved
    held, draft.held = draft.held, ()
    turns.fail_calls(
        draft, [call for call in held if call.call_id in refused], "Denied: it was not approved."
    )
    turns.execute_or_settle(draft, [call for call in held if call.call_id not in refused])


def _after_archive(draft: Draft) -> None:
    if draft.progress.awaiting_archive:
        draft.progress = replace(draft.progress, awaiting_archive=False)
        turns.call_provider(draft)
