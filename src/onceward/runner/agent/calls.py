"""Hosts `execute_tools` and `request_approval`. Each call is an authority effect of its own."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import parse_amounts
from onceward.kernel.authority.reports import (
    Call,
    Done,
    Failed,
    Happened,
    Report,
    report_of,
    report_of_exception,
)
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.state import Entry
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire import outcomes
from onceward.kernel.driver.wire.envelope import DeliverExternalEvent
from onceward.kernel.driver.wire.events import DeliverSignal, Signal
from onceward.kernel.driver.wire.scalars import Urgency, sha256_text
from onceward.kernel.driver.wire.steps import ExecuteTools, PublishedEffect, RequestApproval
from onceward.kernel.driver.wire.work import ToolCall
from onceward.runner.agent import memories
from onceward.runner.agent.books import Books, effect_id, insist
from onceward.runner.agent.claims import Job, Wait, local_job
from onceward.runner.agent.definition import INVALID_CALL, own_name
from onceward.runner.agent.hosting import Pending
from onceward.runner.agent.notes import Answer, CallRef
from onceward.runner.agent.prompts import as_asked
from onceward.runner.agent.spans import logger, span
from onceward.runner.agent.tools import Tool, ToolContext, ToolError, result_text

_REPEATABLE = ("pure", "idempotent-keyed")
_CLIPPED = 500


def open_calls(published: PublishedEffect, agent: str) -> list[CallRef]:
    """The calls that an effect would run, or asks about."""
    match published.effect:
        case ExecuteTools(calls=calls):
            return [
                CallRef(effect_id(published, f"call{at}"), it.id, it.name, it.arguments, agent)
                for at, it in enumerate(map(as_asked, calls))
            ]
        case RequestApproval(requests=asked):
            return [
                CallRef(
                    effect_id(published, f"ask{at}"), it.call_id, own_name(it.tool_name), it.arguments, agent
                )
                for at, it in enumerate(asked)
            ]
    return []


def host_approval(pending: Pending) -> None:
    """Nothing is claimed until every answer is in (RUN-2)."""
    answers = [pending.books.noted(it.id, Answer) for it in open_calls(pending.published, "")]
    given = [answer for answer in answers if answer]
    if len(given) < len(answers) or pending.settle_locally() is None:
        return
    for answer in given:
        if answer.reason and not answer.approved:
            text = f"{answer.tool} ({answer.call_id}) was denied: {answer.reason}"
            insist(pending.books.submit(pending.operation_id, signal(text, "low")))
    insist(pending.resolve(outcomes.ApprovalResult(tuple(it.call_id for it in given if it.approved))))


def signal(text: str, urgency: Urgency) -> DeliverExternalEvent:
    return DeliverExternalEvent(DeliverSignal("operator", 1, Signal("operator", urgency, payload=text)))


def host_tools(pending: Pending) -> None:
    batch, width = pending.published.effect, pending.definition.parallel_calls
    assert isinstance(batch, ExecuteTools)
    entries: list[Entry | None] = []
    occupied: set[int] = set()  # Lanes keep the model's order, even past a call that is in doubt.
    for index, call in enumerate(batch.calls):
        if (place := index % width) not in occupied:
            effect = pending.effect_id(f"call{index}")
            lane = f"{pending.operation_id}#{place}" if place else pending.operation_id
            entries.append(pending.claims.settle(effect, lane, partial(_job, pending, effect, call)))
            if entries[-1] is None:
                occupied.add(place)
    if not occupied:
        resolve_batch(pending.books, pending.operation_id, pending.published, entries)


def resolve_batch(
    books: Books, operation_id: str, published: PublishedEffect, entries: Sequence[Entry | None]
) -> None:
    """Give each call the one result that its entry warrants."""
    batch, state = published.effect, books.state(operation_id)
    assert isinstance(batch, ExecuteTools)
    texts = [result_of(entry) for entry in entries]
    for shown in (str, _clipped):  # Together they may be more than one input can hold.
        results = [
            _result(state, effect_id(published, f"call{at}"), call.call_id, shown(text), is_error)
            for at, (call, (text, is_error)) in enumerate(zip(batch.calls, texts, strict=True))
        ]
        if (fault := books.resolve(operation_id, published, outcomes.ToolsResult(tuple(results)))) is None:
            break
    insist(fault)


def _clipped(text: str) -> str:
    rest = "\n[The rest is left out: this turn's results are too large together.]"
    return text[:_CLIPPED] + rest * (len(text) > _CLIPPED)


def result_of(entry: Entry | None) -> tuple[str, bool]:
    """What the model is told of a call, and whether that is an error."""
    if entry is None or entry.status == "planned":
        return "Not started: the run was cancelled first.", True
    if entry.unresolved:
        return "Outcome unknown: the run was cancelled while this call was under way.", True
    if entry.status == "failed":
        return entry.error or "The tool failed.", True
    if not entry.stored:
        return f"The tool ran, but its result could not be encoded: {entry.error}", False
    value = msgspec.json.decode(entry.value)
    if value is None:
        return "The call happened, but its result was not recorded.", False
    return result_text(value), entry.kind == INVALID_CALL


def _result(
    state: OperationState, effect: str, call_id: str, text: str, is_error: bool
) -> outcomes.InlineResult | outcomes.ExternalResult:
    policy, body = state.config.payload_policy, text.encode()
    if len(body) < policy.inline_threshold_bytes:
        return outcomes.InlineResult(call_id, outcomes.ToolOutput(text, "recoverable", is_error))
    preview = body[: policy.preview_bytes].decode(errors="ignore")
    size = str(len(body))
    return outcomes.ExternalResult(call_id, effect, sha256_text(body), size, preview, "recoverable", is_error)


def _job(pending: Pending, effect: str, call: ToolCall, entry: Entry | None) -> Job:
    if call.name == INVALID_CALL:
        return local_job(effect, INVALID_CALL, call.arguments["problem"])
    tool = pending.definition.tools[own_name(call.name)]
    work = Effect(effect, tool.name, call.arguments, effect_class=tool.effect_class, reserve=tool.reserve)
    return Job(work, partial(_act, pending, tool, call.call_id))


def _act(pending: Pending, tool: Tool[..., Any], call_id: str, call: Call, wait: Wait) -> Report:
    run_id, effect = pending.books.run_id, call.effect
    context = ToolContext(pending.idempotency_key(effect.id), run_id, call_id)
    try:
        checked = tool.check(effect.encoded_payload.decode())
        if call.verb == "probe":
            found = wait(tool.invoke_probe(checked, context))
            return report_of(
                call, Happened(result_text(found.value)) if isinstance(found, Happened) else found
            )
        with span("tool", run_id=run_id, effect_id=effect.id, tool=tool.name, call_id=call_id):
            value = wait(tool.invoke(checked, context))
            if isinstance(value, memories.Memory):
                value = memories.keep(pending, effect.id, value)
    except Exception as error:
        return _report_of_error(tool, call, context, error)
    return report_of(call, Done(result_text(value), context.usage))


def _report_of_error(tool: Tool[..., Any], call: Call, context: ToolContext, error: Exception) -> Report:
    """Only `ToolError` says that nothing happened. Any other matters only if the call cannot be repeated."""
    if call.verb == "execute" and isinstance(error, ToolError):
        return report_of(call, Failed(error, context.usage))
    logger.warning("tool %s of run %r raised", tool.name, context.run_id, exc_info=error)
    if tool.effect_class in _REPEATABLE:
        reason = inputs.storable_text(f"{type(error).__name__}: {error}")
        return report_of(call, Failed(reason, context.usage))
    return replace(report_of_exception(call, error), usage=parse_amounts("usage", context.usage))
