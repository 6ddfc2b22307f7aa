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
from onceward.tooling.simulation.inside import loops, system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, Program

THRESHOLDS = {1: 5_000, 2: 50_000}  # By the version of the program.
UNFORESEEN = (13, 14, 15)  # The predicate raises, returns None, and returns 0.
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


@cache
def tools(version: int) -> list[Tool[..., Any]]:
    def is_large(cents: int) -> Any:
        if cents in UNFORESEEN:
            return {14: None, 15: 0}[cents]
        return cents > THRESHOLDS[version]

    return [
        Tool(pay, key=lambda order: order, approval=is_large),
        Tool(mail, effect_class="idempotent-keyed"),
    ]


def _model(request: Request) -> Reply:
    turn = sum(it.role == "assistant" for it in request.messages)
    told = next(((it.content, it.is_error) for it in request.messages if it.tool_call_id == "pay"), None)
    said: str | list[ToolCall] = RUNTIME.ask("asked", turn, told)
    RUNTIME.pause("model")
    return Reply(said, tokens=1) if isinstance(said, str) else Reply(tool_calls=said, tokens=1)


def _agent(version: int = 1) -> Agent:
    return system.kept(
        ("payer", version),
        lambda: Agent(_model, tools(version), output_type=Summary, **system.agent_options()),
    )


def _guard() -> Guard:
    return system.kept("payer's guard", lambda: Guard(Program.place.url, lock_timeout=LOCK_TIMEOUT))


def _seen(outcome: Outcome) -> Seen:
    return outcome.state, outcome.calls, repr(outcome.output) if isinstance(outcome.output, Summary) else None


def run(run_id: str, version: int) -> Seen:
    return _seen(_agent(version).run("Pay.", run_id=run_id))


def arun(run_id: str, version: int) -> Seen | None:
    outcome = loops.serve(_agent(version).arun("Pay.", run_id=run_id))
    return _seen(outcome) if outcome else None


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


def guarded_doubts() -> list[tuple[str, tuple[str, int]]]:
    return [(it.id, (it.arguments["order"], it.arguments["cents"])) for it in _guard().calls("unknown")]
