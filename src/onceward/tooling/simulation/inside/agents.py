"""The jobs of a process that runs agents, or operates them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import chdir
from functools import partial
from typing import Any, NamedTuple

from attrs import evolve

from onceward.agent.agent import Agent, Node, Workflow
from onceward.agent.models import ContextOverflow, ModelError, Reply, Request
from onceward.agent.outcomes import Outcome
from onceward.agent.runnable import Runnable
from onceward.agent.runs import Runs
from onceward.model.promises.ledger import SECRET
from onceward.tooling.simulation.inside import loops, system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, PATIENCE, Program
from onceward.tooling.simulation.inside.tools import tools

HELPER = "helper"


class Setup(NamedTuple):
    settings: dict[str, Any]  # Of `Agent`.
    tools: Collection[str]
    limits: Mapping[str, float]
    nodes: Mapping[str, tuple[str, Sequence[str]]]  # Of a `Workflow`.
    has_an_async_model: bool
    version: int


class Response(NamedTuple):
    number: int
    reply: Reply
    error: str = ""


def _ask(request: Request) -> Response:
    offered = [it.name for it in request.tools]
    response: Response = RUNTIME.ask("asked", list(request.messages), offered, request.idempotency_key)
    return response


def _reply(response: Response) -> Reply:
    RUNTIME.pause("model")
    match response.error:
        case "crash":
            raise ConnectionError(SECRET)
        case "overflow":
            raise ContextOverflow(tokens=response.reply.tokens)
        case "":
            return response.reply
    raise ModelError("The provider is down.", tokens=response.reply.tokens, final=response.error == "fatal")


def _how(response: Response) -> str:
    if response.error in ("", "fatal"):
        return "returned"
    return "raised" if response.reply.tokens is None else "refused"


def respond(response: Response) -> Reply:
    with work.attempting(response.number, _how(response)):
        return _reply(response)


def _model(request: Request) -> Reply:
    return respond(_ask(request))


async def _async_model(request: Request) -> Reply:
    response = _ask(request)
    with work.attempting(response.number, _how(response)):
        RUNTIME.pause("model")
        await asyncio.sleep(0.01)
        return _reply(response)


def _milestone(name: str, answer: str) -> Any:
    RUNTIME.pause("model")
    if (verdict := RUNTIME.ask("judged", name, answer)) is None:
        raise ConnectionError(SECRET)
    return verdict


def _runnable(setup: Setup) -> Runnable:
    def agent(**more: Any) -> Agent:
        model = _async_model if setup.has_an_async_model else _model
        settings: dict[str, Any] = {**setup.settings, "milestones": {}, **more}
        return Agent(
            model,
            [it for it in tools(setup.version, "store" in more).values() if it.name in setup.tools],
            **settings,
        )

    url = Program.place.url.replace(f"sqlite:///{Program.place.folder}/", "sqlite:///")
    at_the_root: dict[str, Any] = {"store": url, "limits": setup.limits}
    at_the_root |= {"lock_timeout": LOCK_TIMEOUT, "patience": PATIENCE}
    helper = agent(agents={HELPER: agent()})
    with chdir(Program.place.folder):  # The program is in another folder by the time that it runs.
        if setup.nodes:
            nodes = {name: Node(helper, goal, after=after) for name, (goal, after) in setup.nodes.items()}
            return Workflow(nodes, concurrency=setup.settings["concurrency"], **at_the_root)
        milestones = {it: partial(_milestone, it) for it in setup.settings["milestones"]}
        return agent(agents={HELPER: helper}, milestones=milestones, **at_the_root)


def _kept(setup: Setup) -> Runnable:
    return system.kept(repr(setup), lambda: _runnable(setup))


def _plain(outcome: Any) -> Any:
    return evolve(outcome, messages=()) if isinstance(outcome, Outcome) else outcome


def run(setup: Setup, prompt: str | None, run_id: str) -> object:
    return _plain(_kept(setup).run(prompt, run_id=run_id))


def arun(setup: Setup, prompt: str | None, run_id: str) -> object:
    """None if the client went away."""
    return _plain(loops.serve(_kept(setup).arun(prompt, run_id=run_id)))


def runs() -> Runs:
    return system.kept("runs", lambda: Runs(Program.place.url, lock_timeout=LOCK_TIMEOUT))


def operate(method: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> object:
    return _plain(getattr(runs(), method)(*arguments, **options))


def search(run_id: str) -> tuple[str, list[str]]:
    """Its state, and the same again if it is found under that."""
    state = runs().status(run_id).state
    return state, [state] if run_id in runs().ids(state=state) else []
