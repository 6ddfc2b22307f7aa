"""Hosts `call_provider`: claims the model's call, and hands the driver a reply that it will take."""

from functools import partial
from reprlib import repr as brief

import msgspec

from onceward.agent.hosts import costs, fuse, outputs, quotes, validation
from onceward.agent.hosts.asking import Answered, ask
from onceward.agent.hosts.pending import Pending
from onceward.agent.log import attachments
from onceward.agent.log.claims import MODEL_CALL, Job
from onceward.agent.log.notes import ASIDES_PREFIX, Aside
from onceward.agent.log.transaction import insist
from onceward.agent.log.wrapping import refused
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.state import Entry
from onceward.kernel.driver import SYSCALL_TOOL_NAMES
from onceward.kernel.driver.context.memory import estimate_tokens
from onceward.kernel.driver.wire import outcomes
from onceward.kernel.driver.wire.work import Attachment, Message, ToolCall

MAX_CALLS = 1024
MAX_TEXT = 2**20  # Characters, of a reply that the driver has found too large.


class _Cost(msgspec.Struct):
    """Of an `Answered`."""

    unmetered: bool = False


def host(pending: Pending) -> None:
    if pending.definition.model is None:
        pending.lacks("an agent where there is now a workflow")
        return
    effect_id = pending.effect_id("model")
    entry = pending.claims.settle(effect_id, pending.operation_id, partial(_job, pending, effect_id))
    if entry is None:
        return
    if entry.stored:
        answered = msgspec.json.decode(entry.value, type=Answered)
    else:
        answered = Answered(f"the reply could not be stored: {entry.error}", kind="failure")
    if answered.kind == "failure":
        pending.fail(outcomes.EffectFailure("unknown", answered.text[:MAX_TEXT]))
    elif answered.kind == "overflow":
        insist(pending.resolve(outcomes.ProviderResult(outcomes.ContextOverflow())))
    else:
        _deliver(pending, effect_id, answered)


def _job(pending: Pending, effect_id: str, entry: Entry | None) -> Job | None:
    if refusal := costs.refusal(pending):
        pending.claims.refusals.append(refusal)
        return None
    window, past = pending.definition.max_context_tokens, pending.past
    fit = past.earlier(window) if past and not pending.path else None
    reserve = costs.reserve(pending, entry, fit)
    effect = Effect(effect_id, MODEL_CALL, effect_class="idempotent-keyed", reserve=reserve)
    attached = attachments.load(pending.run, pending.state)  # Here, since the call is made in another thread.
    return Job(
        effect,
        partial(ask, pending, quotes.filled_in(pending, attached), fit, costs.limits_usd(pending)),
        in_the_callers_thread=not pending.path,
        is_unmetered=_is_unmetered,
    )


def _is_unmetered(report: Report) -> bool:
    return (
        report.kind == "done" and not report.error and msgspec.json.decode(report.value, type=_Cost).unmetered
    )


def _deliver(pending: Pending, effect_id: str, answered: Answered) -> None:
    goes_on = bool(answered.calls) or answered.kind == "truncated"
    if outputs.ends_the_agent(pending, answered.text[:MAX_TEXT], goes_on=goes_on):
        return
    calls = validation.screen(pending, answered.calls)
    if all(call.name in SYSCALL_TOOL_NAMES for call in calls):
        _count_aside(pending, effect_id)
    elif not pending.state.progress.closing:
        calls = fuse.fused(pending, calls)
    if fault := pending.resolve(_result(effect_id, answered, answered.text, calls)):
        text = answered.text[:MAX_TEXT] + "\n[The rest was too long to keep.]" * (
            len(answered.text) > MAX_TEXT
        )
        problem = f"Not run, since the reply was refused: {fault.message}"
        calls = tuple(
            refused(call.call_id, asked.name[:64], brief(asked.arguments), problem)
            for call, asked in zip(calls[:MAX_CALLS], answered.calls, strict=False)
        )
        # An answer that lost its end is not a whole one.
        answered = answered if calls else msgspec.structs.replace(answered, kind="truncated")
        insist(pending.resolve(_result(effect_id, answered, text, calls)))


def _count_aside(pending: Pending, effect_id: str) -> None:
    """The driver counts no turn for a reply that calls none of the host's tools, so those need a bound."""
    run, log = pending.run, ASIDES_PREFIX + pending.operation_id
    run.note(Aside(effect_id), log=log)
    if run.logs.length(log) == pending.state.config.execution_policy.max_turns + 1:
        pending.ask_for_the_final_answer("max_turns")


def _result(
    effect_id: str, answered: Answered, text: str, calls: tuple[ToolCall, ...]
) -> outcomes.ProviderResult:
    reasoning = None
    if answered.reasoning is not None:  # The model's own count of its output includes it.
        size = estimate_tokens(answered.reasoning) if answered.output_tokens is None else 0
        reasoning = Attachment(effect_id, size)
    message = Message("assistant", text, answered.output_tokens, tool_calls=calls, attachment=reasoning)
    return outcomes.ProviderResult(
        outcomes.Completed(message, "max_tokens" if answered.kind == "truncated" else None)
    )
