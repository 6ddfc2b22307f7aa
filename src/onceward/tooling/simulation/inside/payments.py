"""The jobs of a process whose agent has one payment to make, under a key and a predicate."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from onceward.agent.agent import Agent
from onceward.agent.models import Reply, Request, ToolCall
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.tools.tool import Tool
from onceward.guard.errors import InDoubt
from onceward.guard.guard import Guard
from onceward.kernel.errors import Refused, StoreError
from onceward.model.promises.endings import ENDED
from onceward.runner.functions import ToolContext, ToolError
from onceward.tooling.simulation.inside import loops, system, work
from onceward.tooling.simulation.inside.agents import runs
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, Program

THRESHOLDS = {1: 5_000, 2: 50_000}  # By the version of the program.
UNFORESEEN = (13, 14, 15)  # The predicate raises, returns None, and returns 0.
CUT_OFF = "Well, "
# A state, the open calls, and an output of the right type.
Seen = tuple[str, Sequence[CallStatus], str | None]


class Summary(BaseModel):
    paid: bool
    ticket: str = Field(default_factory=lambda: os.urandom(4).hex())


class Shop(NamedTuple):
    """The program."""

    version: int = 1
    has_a_probe: bool = False
    key: str | None = ""  # What comes before the order in it.
    is_resent: bool = False  # `pay` is declared idempotent-keyed.
    has_a_memo: bool = False  # `pay` has that parameter.
    can_pay: bool = True


def pay(order: str, cents: int, context: ToolContext) -> str:
    return pay_with_a_memo(order, cents, context, "")


def pay_with_a_memo(order: str, cents: int, context: ToolContext, memo: str = "Thank you.") -> str:
    part: work.Part = RUNTIME.ask("entered", context.run_id, (order, cents), memo, context.idempotency_key)
    with work.attempting(part.number, work.ending(part)):
        work.act(part)
        if part.conduct == "refuse":
            raise ToolError("The card has expired.")
        return str(part.result)


def _was_paid(order: str, cents: int, context: ToolContext) -> Any:
    return work.probe(RUNTIME.ask("probed", (order, cents), context.idempotency_key))


def mail(context: ToolContext) -> None:
    RUNTIME.tell("mailed", context.run_id)


def sign() -> None: ...


def _options(shop: Shop) -> dict[str, Any]:
    options: dict[str, Any] = {"probe": _was_paid} if shop.has_a_probe else {}
    options |= {"effect_class": "idempotent-keyed"} if shop.is_resent else {}
    return options | ({} if (key := shop.key) is None else {"key": lambda order: key + order})


@cache
def tools(shop: Shop) -> list[Tool[..., Any]]:
    def is_large(cents: int) -> Any:
        if cents in UNFORESEEN:
            return {14: None, 15: 0}[cents]
        return cents > THRESHOLDS[shop.version]

    payer = Tool(pay_with_a_memo if shop.has_a_memo else pay, name="pay", approval=is_large, **_options(shop))
    return [
        *[payer] * shop.can_pay,
        Tool(mail, effect_class="idempotent-keyed"),
        Tool(sign, effect_class="pure", approval=True),
    ]


def _model(request: Request) -> Reply:
    run_id = next(it.content for it in request.messages if it.role == "user")
    turn = sum(it.role == "assistant" for it in request.messages)
    told = next(((it.content, it.is_error) for it in request.messages if it.tool_call_id == "pay"), None)
    said: str | list[ToolCall] = RUNTIME.ask("asked", run_id, turn, told)
    RUNTIME.pause("model")
    if isinstance(said, str):
        return Reply(said, tokens=1, truncated=said == CUT_OFF)
    return Reply(tool_calls=said, tokens=1)


def _agent(shop: Shop) -> Agent:
    options = {"name": "payer", **system.agent_options()}
    return system.kept(shop, lambda: Agent(_model, tools(shop), output_type=Summary, **options))


def _guard() -> Guard:
    return system.kept("payer's guard", lambda: Guard(Program.place.url, lock_timeout=LOCK_TIMEOUT))


def _seen(outcome: Outcome) -> Seen:
    return outcome.state, outcome.calls, repr(outcome.output) if isinstance(outcome.output, Summary) else None


def run(shop: Shop, run_id: str) -> Seen:
    return _seen(_agent(shop).run(run_id, run_id=run_id))


def stream(shop: Shop, run_id: str) -> object:
    """What was seen, and then the text that the client is left with, and the run's answer."""

    async def listen() -> object:
        shown = ""
        async for it in _agent(shop).astream(run_id, run_id=run_id):
            shown = shown + it.text if it.kind == "text" else shown.removesuffix(it.text or "")
        assert it.outcome is not None
        return *_seen(it.outcome), shown, it.outcome.text

    return loops.serve(listen())


def submit(shop: Shop, run_id: str) -> Seen:
    """Only a run that has ended is run, for its output."""
    outcome = _agent(shop).submit(run_id, run_id=run_id)
    return run(shop, run_id) if outcome.state in ENDED else _seen(outcome)


def serve(shop: Shop) -> None:
    system.serve_runs(_agent(shop))


def status(run_id: str) -> Seen:
    return _seen(runs().status(run_id))


def answer(method: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
    getattr(runs(), method)(*arguments, **options)


def signatures(run_id: str) -> list[tuple[str, str]]:
    return [(it.kind, it.data["by"]) for it in runs().log(run_id) if "by" in it.data]


def call_guarded(shop: Shop, order: str, cents: int) -> tuple[str, str]:
    """How it ended, with its result or the id that is in doubt."""
    try:
        guarded: Callable[..., str] = _guard().once(pay, **_options(shop))
        return "returned", guarded(order, cents)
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
