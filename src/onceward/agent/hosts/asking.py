"""Calls the model, and says what came of it. A provider's error blocks a run, and never ends it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from onceward.agent.hosts import costs, paging, prompts
from onceward.agent.hosts.costs import Cost
from onceward.agent.hosts.past import Earlier, Fit
from onceward.agent.hosts.pending import Pending
from onceward.agent.hosts.raised import is_an_interruption
from onceward.agent.hosts.validation import Asked
from onceward.agent.log.attachments import Attached
from onceward.agent.log.claims import Wait
from onceward.agent.log.wrapping import keeping_order
from onceward.agent.models import ContextOverflow, ModelError, Reply, name_of
from onceward.agent.outcomes import last_reply
from onceward.agent.spans import logger, span
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import parse_amounts
from onceward.kernel.authority.reports import Call, Done, Failed, Report, report_of, report_of_exception
from onceward.kernel.driver import Envelope, OperationState
from onceward.kernel.driver.context.compaction import can_page_out
from onceward.kernel.driver.context.memory import tokens_of
from onceward.kernel.driver.decisions import overflow_verdict
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.wire.commands import ForceCompact
from onceward.kernel.driver.wire.envelope import HostControl
from onceward.kernel.errors import InvalidInput

# Not JSON, so that the call is sent back to the model and never runs on half of its arguments.
CUT_OFF = "[These arguments were cut off, because the reply reached its token limit.]"
# Shares of the window. The driver keeps a history below the first, unless its last turns alone are past it.
_TOO_FULL, _CUT_TO = 0.9, 0.8


class Answered(msgspec.Struct, frozen=True, omit_defaults=True):
    """The value of a model call's effect."""

    text: str = ""
    calls: Sequence[Asked] = ()
    kind: Literal["reply", "truncated", "overflow", "failure"] = "reply"
    output_tokens: int | None = None
    unmetered: bool = False
    reasoning: str | None = None


async def ask(
    pending: Pending,
    attached: Mapping[str, Attached],
    fit: Fit | None,
    needs_usd: bool,
    call: Call,
    wait: Wait,
) -> Report:
    try:
        answered, cost = await _ask_within_the_window(pending, attached, fit, needs_usd, call.effect.id, wait)
        answered = _unless_empty(pending.state, answered, cost)
    except ModelError as error:
        cost = costs.of_an_error(error, needs_usd=needs_usd)
        compacts = isinstance(error, ContextOverflow) and _can_compact(pending.state)
        if not (compacts or error.final):
            if not cost.is_partial:
                return report_of(call, Failed(error, cost.usage))
            report = report_of_exception(call, error, ModelError)
            return msgspec.structs.replace(report, usage=parse_amounts("usage", cost.usage))
        answered = Answered(
            _text(error), kind="overflow" if compacts else "failure", unmetered=cost.is_partial
        )
    except BaseException as error:
        if is_an_interruption(error):
            raise
        is_a_bug = not isinstance(error, InvalidInput)  # A wrong reply is named in the outcome.
        logger.warning("the model of run %r raised: %s", pending.run.run_id, error, exc_info=is_a_bug)
        return report_of_exception(call, error, InvalidInput)
    return report_of(call, Done(msgspec.to_builtins(answered), cost.usage))


async def _ask_within_the_window(
    pending: Pending,
    attached: Mapping[str, Attached],
    fit: Fit | None,
    needs_usd: bool,
    effect_id: str,
    wait: Wait,
) -> tuple[Answered, Cost]:
    """While an overflow costs nothing and the driver can free nothing, it asks again with results cut.

    Before that, it asks again with less of the earlier runs.
    """
    model, state = pending.definition.model, pending.state
    assert model is not None
    size, window = state.progress.context_tokens, pending.definition.max_context_tokens
    room = int(window * _CUT_TO) if size > window * _TOO_FULL else None
    earlier = fit(window, size) if fit else Earlier()
    while True:
        # A gateway may answer a known key from its cache, so another request gets another key.
        variant = "" if room is None and not state.inbox else f":{room}:{state.head.next_step}"
        variant += f":past{earlier.tokens}" if earlier.tokens else ""
        request = prompts.request(
            pending.definition, state, attached, pending.idempotency_key(effect_id) + variant, room, earlier
        )
        if listener := pending.options.listener:
            request = listener.listening_to(effect_id, request)
        try:
            with span("model", run_id=pending.run.run_id, effect_id=effect_id, model=name_of(model)) as told:
                reply = await wait.call(model, request)
                if not isinstance(reply, Reply):
                    inputs.reject("what a model returns", "a Reply", reply)
                sent = earlier.tokens + min(size, room or size)
                cost = costs.of_a_reply(model, reply, sent, needs_usd=needs_usd)
                told.update(_usage_of(reply) | told, tokens=cost.tokens, usd=cost.usd)
                return _answered(reply, cost), cost
        except ContextOverflow as error:
            if fit and earlier.tokens and error.tokens == 0:
                earlier = fit(earlier.tokens // 2, 0)
                continue
            sent = _size_when_cut(state, room or size)
            if error.tokens != 0 or _can_compact(state) or _size_when_cut(state, sent // 2) >= sent:
                raise
            room = sent // 2


def _size_when_cut(state: OperationState, room: int) -> int:
    return sum(tokens_of(it.turn) for it in paging.fitted(list(state.history), room))


def _can_compact(state: OperationState) -> bool:
    """If the driver were told of an overflow that it cannot mend, it would end the run for good."""
    draft = Draft(state, Envelope("", "", "0", HostControl(ForceCompact())), lambda key: False)
    allowed = state.config.recovery_policy.provider_recovery_attempts
    return overflow_verdict(state.progress.overflows, allowed, can_page_out(draft)) == "compact"


def _unless_empty(state: OperationState, answered: Answered, cost: Cost) -> Answered:
    """An empty reply is no answer. The model is asked once to go on, as if it had been cut off."""
    if answered.calls or answered.text.strip() or state.progress.closing:
        return answered
    if state.progress.continuations and not last_reply(state).strip():
        tokens, usd = (None, None) if cost.is_partial else (cost.tokens, cost.usd)
        raise ModelError("the model sent an empty reply, twice", tokens=tokens, usd=usd)
    return msgspec.structs.replace(answered, kind="truncated")


def _usage_of(reply: Reply) -> dict[str, object]:
    """For the span, unless the model has told it more."""
    total, output = costs.count(reply.tokens), costs.count(reply.output_tokens)
    return (
        {} if total is None or output is None else {"input_tokens": total - output, "output_tokens": output}
    )


def _answered(reply: Reply, cost: Cost) -> Answered:
    calls = [Asked(_text(it.id), _text(it.name), _storable(it.arguments)) for it in reply.tool_calls or ()]
    if reply.truncated and calls:  # What is left of its arguments may well parse.
        calls[-1] = msgspec.structs.replace(calls[-1], arguments=CUT_OFF)
    kind: Literal["truncated", "reply"] = "truncated" if reply.truncated else "reply"
    size, reasoning = costs.count(reply.output_tokens), _text(reply.reasoning) or None
    return Answered(_text(reply.text), calls, kind, size, cost.is_partial, reasoning)


def _text(value: object) -> str:
    return inputs.storable_text("" if value is None else str(value))


def _storable(arguments: Any) -> Any:
    """What JSON cannot hold becomes text that does not parse, so that the call is refused."""
    try:
        inputs.encode_json("arguments", [[[[arguments]]]])  # As deep as it will be stored.
    except InvalidInput as error:
        return _text(f"<{error.detail[:200]}>")
    return keeping_order(arguments) if isinstance(arguments, dict) else arguments
