"""A person's answers: to a request for approval, and to a call whose outcome is unknown."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from onceward.agent.log import overdue
from onceward.agent.log.notes import Answer, Ruling
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.log.wrapping import in_order, keeping_order
from onceward.agent.operating import history, naming, status
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.spans import logger
from onceward.agent.tools.results import result_text
from onceward.kernel.authority import inputs
from onceward.kernel.authority.requests import Operation
from onceward.kernel.digests import canonical
from onceward.kernel.errors import InvalidInput, Refused
from onceward.stores.authority import now_ms


def refuse_if_ended(outcome: Outcome) -> None:
    if outcome.state in ("completed", "failed", "cancelled"):
        raise Refused("run-ended", f"run {outcome.run_id!r} has ended: it is {outcome.state}")


class Said(NamedTuple):
    """What a person says of a call that waits."""

    approved: bool
    reason: str
    by: str | None
    arguments: dict[str, Any] | None = None


def person(by: str | None) -> str | None:
    return None if by is None else inputs.remark("by", by) or None


def edited(arguments: object) -> dict[str, Any] | None:
    if arguments is None:
        return None
    stated = dict(inputs.mapping("arguments", arguments))
    inputs.encode_json("arguments", stated)
    return dict(json.loads(json.dumps(stated)))  # In its own order, with a list for each tuple.


def answer(run: RunTransaction, name: str | None, said: Said, options: Sequence[str]) -> Answer:
    """RUN-2, RUN-8, RUN-11. `options` go into any command that a refusal suggests."""
    approved, reason = said.approved, said.reason
    outcome = status.outcome(run)
    waiting = {it.id: it for it in outcome.waiting}
    meant = [name] if name and (name in waiting or _answered(run, name)) else None
    meant = meant or [it for it, call_id in naming.ever_asked(run).items() if name in (None, call_id)]
    if len(meant) > 1:
        choices = naming.choices([waiting[it] for it in meant if it in waiting])
        why = f"that could mean any of {len(meant)} calls that run {run.run_id!r} has asked about"
        raise naming.ambiguous(why, "approve" if approved else "deny", run.run_id, choices, *options)
    if meant and (call := waiting.get(meant[0])):
        given = Answer(call.id, call.call_id, call.tool, approved, reason)
        given = replace(given, by=said.by, at_ms=now_ms(), arguments=_edit(run, call, said.arguments))
        run.note(given, [call.id])
        logger.info("run %r: %s (%s) is %s", run.run_id, call.tool, call.id, _said(approved))
        return replace(given, arguments=in_order(given.arguments))
    if meant and (first := _answered(run, meant[0])):
        return _given_again(run, first, said)
    refuse_if_ended(outcome)
    listed = ", ".join(f"{it.id} ({it.tool})" for it in outcome.waiting) or "none"
    raise Refused(
        "not-waiting", f"run {run.run_id!r} has {_no(name)} waiting for approval; waiting: {listed}"
    )


def _edit(run: RunTransaction, call: CallStatus, arguments: dict[str, Any] | None) -> Any:
    if arguments is None or _same(arguments, call.arguments):
        return None
    if run.entry(re.sub(r":ask(\d+)b*$", r":call\1", call.id)):
        problem = f"{call.tool} ({call.id}) has been sent before, so it can only be sent again as it was"
        raise Refused("already-started", f"{problem}: approve it as it is, or deny it")
    return keeping_order(arguments)


def _given_again(run: RunTransaction, first: Answer, said: Said) -> Answer:
    """Whoever approves other arguments than those that run must not be told that it is done."""
    edited = in_order(first.arguments)
    if edited is None and said.arguments is not None:
        asked = (it for it in history.events(run.logs) if (it.kind, it.id) == ("asked", first.id))
        fits = any(_same(it.data["arguments"], said.arguments) for it in asked)
    else:
        fits = _same(edited, said.arguments)
    if first.approved != said.approved or not fits:
        whose = f" by {first.by}" if first.by else ""
        how = ", with other arguments" if first.approved and said.approved else ""
        problem = f"{first.tool} ({first.id}) was already {_said(first.approved)}{whose}{how}"
        raise Refused("already-answered", problem)
    return replace(first, repeated=True, arguments=edited)


def _same(one: object, other: object) -> bool:
    """Python takes True for 1."""
    return canonical(one) == canonical(other)


def _answered(run: RunTransaction, name: str) -> Answer | None:
    return run.noted(name, Answer) if ":ask" in name and " " not in name else None


def _said(approved: bool) -> str:
    return "approved" if approved else "denied"


def _no(name: str | None) -> str:
    return "no call" if name is None else f"no call {name!r}"


def resolve(
    run: RunTransaction,
    name: str | None,
    happened: bool,
    value: object,
    by: str | None,
    options: Sequence[str],
) -> CallStatus:
    """RUN-1, RUN-10."""
    call = _unknown_call(run, status.outcome(run), name, happened, options)
    if value is not None and not happened:
        raise InvalidInput("invalid-argument", "a call that did not happen has no value")
    effect, has_ended = status.effect_of(call), run.subject.ended is not None
    if not happened and overdue.is_still_running(run, effect):
        remedy = "wait for its result, or stop its worker first"
        raise Refused("effect-in-flight", f"that call may yet happen: {overdue.STILL_RUNNING}; {remedy}")
    if has_ended:
        inputs.encode_json("value", value)
    else:
        lane = run.subject.open[effect].node
        run.begin(Operation("decide", node=lane, effect_id=effect, happened=happened, value=value))
    earlier = run.noted(key := status.ruling_key(effect), Ruling)
    result = result_text(value) if has_ended and value is not None else None
    run.note(
        Ruling(effect, call.tool, earlier.attempt + 1 if earlier else 1, happened, result, has_ended, by),
        [key],
    )
    logger.info(
        "run %r: %s (%s) %s", run.run_id, call.tool, call.id, "happened" if happened else "did not happen"
    )
    calls = status.outcome(run).calls
    return next(it for it in calls if (it.agent, it.call_id) == (call.agent, call.call_id))


def _unknown_call(
    run: RunTransaction, outcome: Outcome, name: str | None, happened: bool, options: Sequence[str]
) -> CallStatus:
    """RUN-8."""
    if exact := [it for it in outcome.unknown if it.id == name]:
        return exact[0]
    fitting = [it for it in outcome.unknown if name in (None, it.call_id, status.effect_of(it))]
    if not fitting:
        if any(name in (None, it.id, it.call_id) for it in outcome.in_flight):
            raise Refused("effect-in-flight", "that call's worker is alive; wait for it, or stop it first")
        if not outcome.calls:
            refuse_if_ended(outcome)
        raise Refused("not-unknown", f"run {run.run_id!r} has {_no(name)} whose outcome is unknown")
    meant = {it for it, call_id in naming.ever_in_doubt(run).items() if name in (None, call_id)}
    meant.update(map(status.effect_of, fitting))
    if len(meant) > 1:
        why = f"that could mean any of {len(meant)} calls of run {run.run_id!r} that have been unknown"
    elif not happened and _may_mean_an_earlier_try(run, fitting[0], name):
        why = "the call has been made again, and that could mean an earlier try"
    else:
        return fitting[0]
    said = "--happened" if happened else "--not-happened"
    raise naming.ambiguous(why, "resolve", run.run_id, naming.choices(fitting), said, *options)


def _may_mean_an_earlier_try(run: RunTransaction, call: CallStatus, name: str | None) -> bool:
    """The first try's id does. So does a short form, once a person or a probe has cleared a try."""
    effect = status.effect_of(call)
    return call.id != effect and (name == effect or bool(run.subject.open[effect].decided))
