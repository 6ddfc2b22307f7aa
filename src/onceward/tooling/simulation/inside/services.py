"""The jobs of a service: its servers, and the web process that submits and streams."""

import asyncio
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from onceward.agent.agent import Agent, Node, Workflow
from onceward.agent.models import ModelError, Reply, Request, ToolCall
from onceward.agent.runnable import Runnable
from onceward.agent.tools.tool import Tool, tool
from onceward.runner.functions import ToolContext, ToolError
from onceward.tooling.simulation.inside import loops, system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME

SLOW = 1.0  # Seconds.
CLASSES = {"charge": "idempotent-keyed", "resend": "idempotent-keyed", "book": "probeable", "look": "pure"}
# The last falls in the pause before a fourth attempt.
TIMED = dict.fromkeys(("wire", "send", "charge", "book", "look", "post"), 0.4) | {"resend": 0.9}
ASYNC = ("send",)
GATED = ("refund",)
TWIN = "twin"  # It has the tools of "ours", and a model of its own.
TOOLS = ("pay", *GATED, *TIMED)


class Served(NamedTuple):
    """An agent, or with branches a workflow that has it as each of its nodes."""

    account: str
    branches: tuple[str, ...] = ()
    has_a_new_tool: bool = False


class Script(NamedTuple):
    """Of one reply."""

    number: int
    pieces: list[str | None]  # None starts again.
    text: str | None  # None if the provider then fails.
    tool: str | None
    tokens: int  # Of an error.


async def _model(account: str, request: Request) -> Reply:
    name = re.findall(r"\br\d+\b", next(it.content for it in request.messages if it.role == "user"))[0]
    told = next((it.content for it in request.messages if it.role == "tool"), None)
    script: Script = RUNTIME.ask("asked", account, name, told)
    with work.attempting(script.number, "refused" if script.text is None else "returned"):
        for piece in script.pieces:
            RUNTIME.pause("model")
            await asyncio.sleep(0.01)
            if request.on_text and request.on_retry:
                request.on_retry() if piece is None else request.on_text(piece)
        if script.text is None:
            raise ModelError("The provider is down.", tokens=script.tokens)
        return Reply(script.text, [ToolCall("c", script.tool, {"of": name})] if script.tool else [], tokens=0)


def _enter(verb: str, account: str, of: str, context: ToolContext) -> Any:
    return RUNTIME.ask(verb, account, context.deps, of, context.idempotency_key)


def _play(part: work.Part, context: ToolContext) -> Any:
    context.report_usage(**part.cost)
    work.act(part)
    if part.conduct == "refuse":
        raise ToolError(part.result)
    return part.result


def _plain(account: str, of: str, context: ToolContext) -> Any:
    part = _enter("entered", account, of, context)
    with work.attempting(part.number, work.ending(part)):
        return _play(part, context)


async def _awaited(account: str, of: str, context: ToolContext) -> Any:
    part = _enter("entered", account, of, context)
    with work.attempting(part.number, work.ending(part)):
        await asyncio.sleep(part.seconds)
        return _play(part._replace(seconds=0), context)


def _probe(account: str, of: str, context: ToolContext) -> Any:
    return work.probe(_enter("probed", account, of, context))


@cache
def tool_named(account: str, name: str) -> Tool[..., Any]:
    options: dict[str, Any] = {"approval": name in GATED, "timeout": TIMED.get(name)}
    options |= {"effect_class": CLASSES.get(name, "irreversible")}
    options |= {"probe": partial(_probe, account)} if name == "book" else {}
    options |= {"key": lambda of: of} if name == "post" else {}
    made = tool(partial(_awaited if name in ASYNC else _plain, account), name=name, **options)
    made.with_defaults({"of": ""})  # Its checks are built once, and not in each process.
    return made


def account_of(agent: str) -> str:
    return "ours" if agent == TWIN else agent


def _agent(served: Served) -> Runnable:
    """It has no name, and differs from the others only in the account that its functions are bound to."""

    def made() -> Runnable:
        tools = [
            tool_named(account_of(served.account), it) for it in TOOLS + ("new",) * served.has_a_new_tool
        ]
        agent = Agent(partial(_model, served.account), tools, **system.agent_options())
        nodes = {it: Node(agent, it) for it in served.branches}
        return Workflow(nodes, **system.agent_options()) if nodes else agent

    return system.kept(served, made)


def serve(served: Served, beside: Sequence[Served]) -> None:
    """Its program also defines those."""
    for it in beside:
        _agent(it)
    system.serve_runs(_agent(served), deps_for=lambda run: run.metadata["customer"])


def submit(served: Served, run_id: str) -> str:
    prompt = "" if served.branches else run_id
    return _agent(served).submit(prompt, run_id=run_id, metadata={"customer": run_id}).state


def stream(served: Served, run_id: str) -> list[tuple[str, str]] | None:
    """The kind of each event, and its text or its result. None if the client went away."""

    async def listen() -> list[tuple[str, str]]:
        events = _agent(served).astream(run_id, run_id=run_id, metadata={"customer": run_id}, deps=run_id)
        return [
            (it.kind, it.text or (it.call and it.call.result) or (it.outcome and it.outcome.text) or "")
            async for it in events
        ]

    return loops.serve(listen())
