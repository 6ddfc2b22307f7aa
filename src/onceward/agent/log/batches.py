"""The calls of one reply, and what became of each, read from a run's records alone."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from onceward.agent.log import attachments
from onceward.agent.log.notes import CallRef, Edit, Question, Skipped
from onceward.agent.log.transaction import RunTransaction, effect_id, insist
from onceward.agent.log.wrapping import WRAPPER, as_asked, in_order
from onceward.agent.tools.results import result_text
from onceward.kernel.authority.state import Entry
from onceward.kernel.digests import sha256_text
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire import outcomes, work
from onceward.kernel.driver.wire.steps import ExecuteTools, PublishedEffect, RequestApproval

CUT_SHORT = "Outcome unknown: the run was cancelled while this call was under way."
ALREADY_RAN = "Not run again: this same call has already run. Its result was:\n"
NO_RESULT = "The call happened, but its result was not recorded."
_CLIPPED = 500


def open_calls(published: PublishedEffect, agent: str = "") -> list[CallRef]:
    """The calls that an effect would run, or asks about."""
    match published.effect:
        case ExecuteTools(calls=calls):
            return _named(published, "call", calls, agent)
        case RequestApproval(requests=asked):
            gated = [work.ToolCall(it.call_id, it.tool_name, it.arguments) for it in asked]
            return _named(published, "ask", gated, agent)
    return []


def held_calls(state: OperationState, published: PublishedEffect, agent: str) -> list[CallRef]:
    """Those that need no approval, but wait behind one."""
    if not isinstance(published.effect, RequestApproval):
        return []
    gated = {it.call_id for it in published.effect.requests}
    return _named(published, "held", [it for it in state.held if it.call_id not in gated], agent)


def _named(
    published: PublishedEffect, label: str, calls: Sequence[work.ToolCall], agent: str
) -> list[CallRef]:
    return [
        CallRef(effect_id(published, f"{label}{at}"), it.id, it.name, it.arguments, agent)
        for at, it in enumerate(map(as_asked, calls))
    ]


def operation_of(call_id: str) -> str:
    return call_id.partition(":")[0]


def question_key(state: OperationState, call: CallRef) -> str:
    """The same while a call is asked about and while it runs, though its id is not."""
    return f"question {state.head.operation_id} {state.progress.turns} {call.call_id}"


def question_about(run: RunTransaction, state: OperationState, call: CallRef) -> Question | None:
    return run.noted(question_key(state, call), Question)


def edit_key(call_id: str) -> str:
    return f"edit {call_id}"


def edit_of(run: RunTransaction, call_id: str) -> Edit | None:
    return run.noted(edit_key(call_id), Edit)


def as_edited(run: RunTransaction, call: CallRef) -> CallRef:
    edit = edit_of(run, call.id)
    return msgspec.structs.replace(call, arguments=in_order(edit.written)) if edit else call


def stored_arguments(entry: Entry | None) -> Any:
    """Those of a call that has been started, until it completes."""
    return entry and in_order(msgspec.json.decode(entry.payload))


def needs_a_ruling(entry: Entry) -> bool:
    """A keyed call that raised has had its retries. Its key may have expired by the next resume."""
    has_raised = entry.status == "started" and entry.error is not None
    return entry.status == "unknown" or (has_raised and entry.effect_class == "idempotent-keyed")


def skip(run: RunTransaction, call: CallRef, text: str, repeats: str | None = None) -> None:
    run.note(Skipped(call.id, call.tool, text, repeats), [f"skipped {call.id}"])


def skipped(run: RunTransaction, call_id: str) -> Skipped | None:
    return run.noted(f"skipped {call_id}", Skipped)


def result_of(run: RunTransaction, call_id: str) -> tuple[str, bool]:
    """What the model is told of a call, and whether that is an error."""
    text, is_error = _own_result(run, call_id)
    if edit := edit_of(run, call_id):
        changed = json.dumps(in_order(edit.written), ensure_ascii=False)
        text = f"[A person changed this call's arguments to {changed}]\n{text}"
    return text, is_error


def _own_result(run: RunTransaction, call_id: str) -> tuple[str, bool]:
    entry = run.entry(call_id)
    if entry and entry.status != "planned":
        return _result_in(entry)
    if note := skipped(run, call_id):
        return note.text, note.repeats is None
    return "Not started: the run was cancelled first.", True


def _result_in(entry: Entry) -> tuple[str, bool]:
    if entry.unresolved:
        return CUT_SHORT, True
    if entry.status == "failed":
        return entry.error or "The tool failed.", True
    if not entry.stored:
        return f"The tool ran, but its result could not be encoded: {entry.error}", False
    value = msgspec.json.decode(entry.value)
    if value is None:
        return NO_RESULT, False
    return result_text(attachments.without_images(value)), entry.kind == WRAPPER


def resolve_batch(run: RunTransaction, operation_id: str, published: PublishedEffect) -> None:
    """Give each call the one result that the records warrant."""
    batch, state = published.effect, run.state(operation_id)
    assert isinstance(batch, ExecuteTools)
    effects = [effect_id(published, f"call{at}") for at in range(len(batch.calls))]
    texts = [result_of(run, it) for it in effects]
    for shown in (str, _clipped):  # Together they may be more than one input can hold.
        results = [
            _result(state, effect, call.call_id, shown(text), is_error, attachments.of_a_result(run, effect))
            for effect, call, (text, is_error) in zip(effects, batch.calls, texts, strict=True)
        ]
        if (fault := run.resolve(operation_id, published, outcomes.ToolsResult(tuple(results)))) is None:
            break
    insist(fault)


def _clipped(text: str) -> str:
    rest = "\n[The rest is left out: this turn's results are too large together.]"
    return text[:_CLIPPED] + rest * (len(text) > _CLIPPED)


def _result(
    state: OperationState,
    effect: str,
    call_id: str,
    text: str,
    is_error: bool,
    images: work.Attachment | None,
) -> outcomes.InlineResult | outcomes.ExternalResult:
    policy, body = state.config.payload_policy, text.encode()
    if len(body) < policy.inline_threshold_bytes:
        return outcomes.InlineResult(
            call_id, outcomes.ToolOutput(text, "recoverable", is_error, None, images)
        )
    preview = body[: policy.preview_bytes].decode(errors="ignore")
    size = str(len(body))
    return outcomes.ExternalResult(
        call_id, effect, sha256_text(body), size, preview, "recoverable", is_error, images
    )
