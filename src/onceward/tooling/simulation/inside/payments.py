"""The jobs of a process whose agent has one payment to make, under a key and a predicate."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, Field

from onceward.agent.agent import Agent
from onceward.agent.models import Reply, Request, ToolCall
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.tools.tool import Tool
from onceward.guard.errors import InDoubt
from onceward.guard.guard import Guard
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.functions import ToolError
from onceward.tooling.simulation.inside import system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, Program

THRESHOLD, UNFORESEEN = 5_000, 13  # The predicate raises on the second.
# A state, the open calls, and an output of the right type.
Seen = tuple[str, Sequence[CallStatus], str | None]


class Summary(BaseModel):
    paid: bool
    ticket: str = Field(default_factory=lambda: os.urandom(4).hex())


def pay(order: str, cents: int) -> str:
    part: work.Part = RUNTIME.ask("entered", (order, cents))
    with work.attempting(part.number, work.ending(part)):
        work.act(part)
        if part.conduct == "refuse":
            raise ToolError("The card has expired.")
        return str(part.result)


def mail() -> None:
    RUNTIME.tell("mailed")


def _is_large(cents: int) -> bool:
    if cents == UNFORESEEN:
        raise LookupError
    return cents > THRESHOLD


@cache
def tools() -> list[Tool[..., Any]]:
    return [
        Tool(pay, key=lambda order: order, approval=_is_large),
        Tool(mail, effect_class="idempotent-keyed"),
    ]


def _model(request: Request) -> Reply:
    turn = sum(it.role == "assistant" for it in request.messages)
    told = next(((it.content, it.is_error) for it in request.messages if it.tool_call_id == "pay"), None)
    said: str | list[ToolCall] = RUNTIME.ask("asked", turn, told)
    RUNTIME.pause("model")
    return Reply(said, tokens=1) if isinstance(said, str) else Reply(tool_calls=said, tokens=1)


def _agent() -> Agent:
    return system.kept("payer", lambda: Agent(_model, tools(), output_type=Summary, **system.agent_options()))


def _guard() -> Guard:
    return system.kept("payer's guard", lambda: Guard(Program.place.url, lock_timeout=LOCK_TIMEOUT))


def _seen(outcome: Outcome) -> Seen:
    return outcome.state, outcome.calls, repr(outcome.output) if isinstance(outcome.output, Summary) else None


def run(run_id: str) -> Seen:
    return _seen(_agent().run("Pay.", run_id=run_id))


def status(run_id: str) -> Seen:
    return _seen(_agent().runs.status(run_id))


def answer(method: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
    getattr(_agent().runs, method)(*arguments, **options)


def signatures(run_id: str) -> list[tuple[str, str]]:
    return [(it.kind, it.data["by"]) for it in _agent().runs.log(run_id) if "by" in it.data]


def call_guarded(order: str, cents: int) -> tuple[str, str]:
    """How it ended, with its result or the id that is in doubt."""
    try:
        return "returned", _guard().once(pay, key=lambda order: order)(order, cents)
    except InDoubt as doubt:
        return "unknown", doubt.id
    except (ToolError, Refused):
        return "refused", ""
    except StoreError:
        raise
    except OSError:
        return "raised", ""


def resolve_guarded(call_id: str, happened: bool, result: str | None) -> None:
    _guard().resolve(call_id, happened=happened, result=result)
