"""The jobs of a process that answers the messages of threads."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from onceward.agent.agent import Agent
from onceward.agent.models import Reply, Request
from onceward.agent.outcomes import Outcome
from onceward.agent.runs import Runs
from onceward.stores.packing import unpack
from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.agents import HELPER, respond
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.tools import tools

FREE, GATED = "pay", "refund"


def _model(request: Request) -> Reply:
    return respond(RUNTIME.ask("asked", list(request.messages), request.idempotency_key))


def _helpers_model(request: Request) -> Reply:
    last = request.messages[-1]
    return Reply("Done.", [] if last.role == "tool" else [RUNTIME.ask("delegated", last.content)], 1)


def _agent(window: int, is_spent: bool) -> Agent:
    def agent() -> Agent:
        own = [it for it in tools(1, True).values() if it.name in (FREE, GATED)]
        return Agent(
            _model,
            own,
            agents={HELPER: Agent(_helpers_model, own)},
            limits={"tokens": 1} if is_spent else {},
            max_context_tokens=window,
            name="clerk",
            **system.agent_options(),
        )

    return system.kept(("agent", is_spent), agent)


def run(window: int, is_spent: bool, prompt: str | None, run_id: str, thread: str | None) -> Outcome:
    return evolve(_agent(window, is_spent).run(prompt, run_id=run_id, thread=thread), messages=())


def serve(window: int) -> None:
    system.serve_runs(_agent(window, False))


def read_back(thread: str) -> list[tuple[str, str | None]]:
    """Each message and its answer, two at a time from the end."""
    runs, found = Runs(system.open_store()), list[Any]()
    while page := runs.thread(thread, last=2, before=found[0].outcome.run_id if found else None):
        found[:0] = page
    return [(it.prompt, it.outcome.text) for it in found]


def logs_with(marks: Sequence[Sequence[str]]) -> list[list[str]]:
    """For each group of marks, the logs that hold any of them."""
    with RUNTIME.unscheduled():
        backend = system.open_store()
        held = {
            log: b"".join(unpack(it, log) for it in backend.read(log, 0, 10_000) or ())
            for log in backend.logs()
        }
    return [[log for log, data in held.items() if any(it.encode() in data for it in some)] for some in marks]
