"""A person's answer to a request for approval."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from onceward.agent.log.notes import Answer
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.log.wrapping import in_order, keeping_order
from onceward.agent.operating import history, naming, status
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.spans import logger
from onceward.kernel.authority import inputs
from onceward.kernel.digests import canonical
from onceward.kernel.errors import Refused
from onceward.runner import commands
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
        # Without the edit, the command that it suggests would approve the model's own arguments.
        options = [*commands.given(arguments=said.arguments, reason=reason, by=said.by), *options]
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
        "not-waiting", f"run {run.run_id!r} has {naming.no(name)} waiting for approval; waiting: {listed}"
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
