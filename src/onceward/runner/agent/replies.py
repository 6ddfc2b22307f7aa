"""Hosts `call_provider`: asks the model, charges for it, and hands the driver a reply that it will take."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from reprlib import repr as brief
from typing import Any, Literal

import msgspec

from onceward.kernel.authority import inputs
from onceward.kernel.authority.reports import Call, Done, Failed, Report, report_of, report_of_exception
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.state import Entry
from onceward.kernel.driver import SYSCALL_TOOL_NAMES
from onceward.kernel.driver.context.memory import estimate_tokens
from onceward.kernel.driver.wire import outcomes
from onceward.kernel.driver.wire.commands import UpdateDeadline
from onceward.kernel.driver.wire.envelope import HostControl, ResolveEffect
from onceward.kernel.driver.wire.work import Message, ToolCall
from onceward.kernel.errors import InvalidInput
from onceward.runner.agent import prompts, screening
from onceward.runner.agent.books import insist
from onceward.runner.agent.claims import MODEL_CALL, Job, Wait
from onceward.runner.agent.hosting import Pending
from onceward.runner.agent.models import ContextOverflow, ModelError, Reply, name_of
from onceward.runner.agent.notes import UNMETERED, Aside, Unmetered
from onceward.runner.agent.screening import Asked
from onceward.runner.agent.spans import logger, span

ROOM_FOR_A_REPLY = 1024  # Tokens.
MAX_CALLS = 1024
MAX_TEXT = 2**20  # Characters, of a reply that the driver has found too large.
_MAX_COUNT = 2**32 - 1


class Answered(msgspec.Struct, frozen=True, omit_defaults=True):
    """The value of a model call's effect."""

    text: str = ""
    calls: Sequence[Asked] = ()
    kind: Literal["reply", "truncated", "overflow", "failure"] = "reply"
    output_tokens: int | None = None
    unmetered: bool = False


def host(pending: Pending) -> None:
    effect_id = pending.effect_id("model")
    entry = pending.claims.settle(effect_id, pending.operation_id, partial(_job, pending, effect_id))
    if entry is None:
        return
    if entry.stored:
        answered = msgspec.json.decode(entry.value, type=Answered)
    else:
        answered = Answered(f"the reply could not be stored: {entry.error}", kind="failure")
    if answered.unmetered:
        pending.books.note(Unmetered(effect_id, "the model did not report all of its usage"), log=UNMETERED)
    if answered.kind == "failure":
        failure = outcomes.EffectFailed(outcomes.EffectFailure("unknown", answered.text[:MAX_TEXT]))
        insist(
            pending.books.submit(pending.operation_id, ResolveEffect(pending.published.effect_id, failure))
        )
    elif answered.kind == "overflow":
        insist(pending.resolve(outcomes.ProviderResult(outcomes.ContextOverflow())))
    else:
        _deliver(pending, effect_id, answered)


def _job(pending: Pending, effect_id: str, entry: Entry | None) -> Job:
    reserve = entry.hold if entry and entry.hold else _reserve(pending)
    effect = Effect(effect_id, MODEL_CALL, effect_class="idempotent-keyed", reserve=reserve)
    return Job(effect, partial(_ask, pending))


def _reserve(pending: Pending) -> dict[str, int]:
    """A guess never refuses a call that has the budget to itself. It only keeps others from sharing it."""
    subject, stated = pending.books.subject, pending.definition.reserve_tokens
    if stated is not None or "tokens" not in subject.charter.limits:
        return {"tokens": stated} if stated else {}
    free = subject.charter.limits["tokens"] - subject.used.get("tokens", 0) - subject.held.get("tokens", 0)
    return {"tokens": max(1, min(free, pending.state.progress.context_tokens + ROOM_FOR_A_REPLY))}


def _ask(pending: Pending, call: Call, wait: Wait) -> Report:
    model, effect_id = pending.definition.model, call.effect.id
    assert model is not None
    request = prompts.request(pending.definition, pending.state, pending.idempotency_key(effect_id))
    try:
        with span(
            "model", run_id=pending.books.run_id, effect_id=effect_id, model=name_of(model)
        ) as attributes:
            answered, tokens = _answered(wait(model(request)), pending.state.progress.context_tokens)
            attributes["tokens"] = tokens
    except ModelError as error:
        overflowed = isinstance(error, ContextOverflow)
        if not (overflowed or error.final):
            if error.tokens is None:
                return report_of_exception(call, error)
            return report_of(call, Failed(error, {"tokens": error.tokens}))
        kind: Literal["overflow", "failure"] = "overflow" if overflowed else "failure"
        answered, tokens = (
            Answered(_text(error), kind=kind, unmetered=error.tokens is None),
            error.tokens or 0,
        )
    except Exception as error:
        is_a_bug = not isinstance(error, InvalidInput)  # A wrong reply is named in the outcome.
        logger.warning("the model of run %r raised: %s", pending.books.run_id, error, exc_info=is_a_bug)
        return report_of_exception(call, error)
    return report_of(call, Done(msgspec.to_builtins(answered), {"tokens": tokens}))


def _answered(reply: object, context_tokens: int) -> tuple[Answered, int]:
    """With what to charge for it, which is an estimate if the model does not say."""
    if not isinstance(reply, Reply):
        inputs.reject("what a model returns", "a Reply", reply)
    calls = [Asked(_text(it.id), _text(it.name), _storable(it.arguments)) for it in reply.tool_calls or ()]
    text, tokens = _text(reply.text), _count(reply.tokens)
    kind: Literal["truncated", "reply"] = "truncated" if reply.truncated else "reply"
    answered = Answered(text, calls, kind, _count(reply.output_tokens), reply.usage_unknown or tokens is None)
    return answered, context_tokens + estimate_tokens(text) if tokens is None else tokens


def _count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MAX_COUNT:
        return None
    return ceil(value)


def _text(value: object) -> str:
    return inputs.storable_text("" if value is None else str(value))


def _storable(arguments: Any) -> Any:
    """What JSON cannot hold becomes text that does not parse, so that the call is refused."""
    try:
        inputs.encode_json("arguments", [[[[arguments]]]])  # As deep as it will be stored.
    except InvalidInput as error:
        return _text(f"<{error.detail[:200]}>")
    return arguments


def _deliver(pending: Pending, effect_id: str, answered: Answered) -> None:
    calls = screening.screen(pending, answered.calls)
    if all(call.name in SYSCALL_TOOL_NAMES for call in calls):
        _count_aside(pending, effect_id)
    if fault := pending.resolve(_result(answered, answered.text, calls)):
        text = answered.text[:MAX_TEXT] + "\n[The rest was too long to keep.]" * (
            len(answered.text) > MAX_TEXT
        )
        problem = f"Not run, since the reply was refused: {fault.message}"
        calls = tuple(
            screening.refused(call.call_id, asked.name[:64], brief(asked.arguments), problem)
            for call, asked in zip(calls[:MAX_CALLS], answered.calls, strict=False)
        )
        insist(pending.resolve(_result(answered, text, calls)))


def _count_aside(pending: Pending, effect_id: str) -> None:
    """The driver counts no turn for a reply that calls none of the host's tools, so those need a bound."""
    books, log = pending.books, f"asides/{pending.operation_id}"
    books.note(Aside(effect_id), log=log)
    if books.logs.length(log) == pending.definition.max_turns + 1:
        insist(books.submit(pending.operation_id, HostControl(UpdateDeadline("0"))))


def _result(answered: Answered, text: str, calls: tuple[ToolCall, ...]) -> outcomes.ProviderResult:
    message = Message("assistant", text, answered.output_tokens, tool_calls=calls)
    return outcomes.ProviderResult(
        outcomes.Completed(message, "max_tokens" if answered.kind == "truncated" else None)
    )
