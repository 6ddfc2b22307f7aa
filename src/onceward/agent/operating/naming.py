"""Which call an operator means (RUN-8), and the command that names one beyond doubt."""

import json
from collections.abc import Sequence

from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import history
from onceward.agent.outcomes import CallStatus
from onceward.kernel.errors import Refused
from onceward.runner.commands import command


def ambiguous(
    why: str, verb: str, run_id: str, choices: Sequence[tuple[str, str, object]], *options: str
) -> Refused:
    """Each choice is an id, a tool and its arguments, which are shown so that no command is pasted blind."""
    lines = [
        f"  {tool} {json.dumps(arguments, ensure_ascii=False)}\n    {command(verb, run_id, call, *options)}"
        for call, tool, arguments in choices
    ]
    advice = "Name it by its full id:" if lines else "None of them is open now."
    return Refused("call-ambiguous", "\n".join([f"{why}. {advice}", *lines]))


def choices(calls: Sequence[CallStatus]) -> list[tuple[str, str, object]]:
    return [(it.id, it.tool, it.arguments) for it in calls]


def ever_asked(run: RunTransaction) -> dict[str, str]:
    """Each call that a person has been asked about, with the model's id for it. This reads the whole log."""
    return {it.id: it.data["call_id"] for it in history.events(run.logs) if it.kind == "asked"}


def ever_in_doubt(run: RunTransaction) -> dict[str, str]:
    """Likewise each call that an operator may have seen as unknown."""
    doubted, called = dict[str, str](), set[str]()
    for event in history.events(run.logs):
        was_sent_again = event.kind == "called" and event.id in called
        if "call_id" in event.data and (was_sent_again or event.kind in ("unknown", "resolved", "probed")):
            doubted[event.id] = event.data["call_id"]
        if event.kind == "called":
            called.add(event.id)
    return doubted


def no(name: str | None) -> str:
    return "no call" if name is None else f"no call {name!r}"
