"""Hosts page-out, the loading of large bodies, and milestones. A body is the value of an effect."""

from functools import partial

import msgspec

from onceward.kernel.authority import inputs
from onceward.kernel.authority.reports import Call, Done, Report, report_of, report_of_exception
from onceward.kernel.authority.requests import Effect
from onceward.kernel.driver.wire import outcomes, steps
from onceward.kernel.driver.wire.envelope import ResolveEffect
from onceward.kernel.driver.wire.work import Payload
from onceward.runner.agent import calls
from onceward.runner.agent.books import insist
from onceward.runner.agent.claims import Job, Wait
from onceward.runner.agent.definition import Milestone
from onceward.runner.agent.hosting import Pending
from onceward.runner.agent.outcomes import last_reply

MAX_NOTES = 50_000


def host_archive(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.ArchivePageOut)
    payload, reference = effect.payload, pending.effect_id(effect.kind)
    if pending.settle_locally(payload.content):
        receipt = outcomes.PageOutReceipt(effect.handle_id, reference, payload.digest, payload.original_size)
        insist(pending.resolve(outcomes.PageOutArchived(receipt)))


def host_load(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.LoadPayload)
    if pending.settle_locally() is None:
        return
    handle = pending.state.handles[effect.handle_id]
    content, _ = calls.result_of(pending.books.entry(effect.payload_ref))
    payload = Payload(content, handle.digest, handle.original_size)
    if fault := pending.resolve(outcomes.PayloadLoaded(effect.handle_id, payload)):
        failure = outcomes.EffectFailed(outcomes.EffectFailure("resource_exhausted", fault.message))
        insist(
            pending.books.submit(pending.operation_id, ResolveEffect(pending.published.effect_id, failure))
        )


def host_milestone(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.EvaluateMilestone)
    phase = effect.request.phase_id
    work = Effect(pending.effect_id(effect.kind), effect.kind, phase, effect_class="pure")
    act = partial(_judge, pending.definition.milestones[phase], last_reply(pending.state))
    if entry := pending.claims.settle(work.id, pending.operation_id, lambda _: Job(work, act)):
        passed, notes = msgspec.json.decode(entry.value, type=tuple[bool, str])
        insist(pending.resolve(outcomes.MilestoneEvaluated(outcomes.Verdict(phase, passed, notes=notes))))


def _judge(milestone: Milestone, answer: str, call: Call, wait: Wait) -> Report:
    """A milestone returns True, False, or a text that says what is lacking."""
    try:
        verdict = wait(milestone(answer))
        if not isinstance(verdict, bool | str):
            inputs.reject(
                "what a milestone returns", "True, False or a text that says what is lacking", verdict
            )
    except Exception as error:
        return report_of_exception(call, error)
    notes = inputs.storable_text(verdict[:MAX_NOTES]) if isinstance(verdict, str) else ""
    return report_of(call, Done([verdict is True, notes], {}))
