"""`Agent` and `Workflow`: what an agent developer writes."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import TracebackType
from typing import Any, Self

from attrs import field, frozen

from onceward.agent.definition import Definition, Milestone, node_spec
from onceward.agent.fibers import run_through
from onceward.agent.hosts import memories, outputs
from onceward.agent.hosts.pending import MISMATCH
from onceward.agent.images import Image
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.log.wrapping import START_WORKFLOW
from onceward.agent.models import Model
from onceward.agent.options import RunOptions, checked_options
from onceward.agent.outcomes import Outcome
from onceward.agent.providers import resolve_model
from onceward.agent.runs import Runs
from onceward.agent.session import Session
from onceward.agent.spans import span
from onceward.agent.tools.tool import Tool
from onceward.agent.waiting import FiberWaiter, Waiter
from onceward.agent.worker import Worker
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, parse_amounts
from onceward.kernel.driver.graph import InvalidGraph, build_nodes
from onceward.kernel.errors import InvalidInput, Refused
from onceward.stores.backend import Backend
from onceward.stores.urls import DEFAULT_URL, LOCK_TIMEOUT, absolute_url, open_store

PATIENCE = 5.0
Limits = Mapping[str, Amount | None]


class Runnable:
    """Threads may share one. As part of another, it runs on that one's store and within its limits."""

    def __init__(
        self,
        definition: Definition,
        store: str | Backend,
        limits: Limits | None,
        lock_timeout: float,
        patience: float,
    ):
        self.definition = definition
        self.limits = _checked_limits({} if limits is None else limits)
        store = absolute_url(store) if isinstance(store, str) else store  # The program may change its folder.
        self._open = partial(open_store, store, create=True, lock_timeout=lock_timeout)
        self._patience = inputs.seconds("patience", patience)
        self._backend: Backend | None = None
        self._opening = threading.Lock()

    def run(
        self,
        prompt: str | None = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        metadata: Mapping[str, str] | None = None,
        deps: object = None,
        images: Sequence[Image] = (),
    ) -> Outcome:
        """Start the run, or resume it, or return how it ended. A `run_id` alone never starts one."""
        return run_through(
            self._run(prompt, run_id, checked_options(thread, metadata, deps, images), Waiter())
        )

    async def arun(
        self,
        prompt: str | None = None,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        metadata: Mapping[str, str] | None = None,
        deps: object = None,
        images: Sequence[Image] = (),
    ) -> Outcome:
        """`run`, without blocking the event loop. Async tools and models run on the caller's loop."""
        options, waiter = checked_options(thread, metadata, deps, images), FiberWaiter()
        return await waiter.result_of(self._run(prompt, run_id, options, waiter))

    @property
    def runs(self) -> Runs:
        """The operator's view of this one's store."""
        return Runs(self._store())

    def close(self) -> None:
        """Let go of the store's connections and files. A later call opens them again."""
        if self._backend is not None:
            self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    async def _run(
        self, prompt: str | None, run_id: str | None, options: RunOptions, waiter: Waiter
    ) -> Outcome:
        if prompt is None and run_id is None and self.definition.nodes:
            prompt = ""  # A workflow's nodes have goals of their own.
        prompt = None if prompt is None else _text("the prompt", prompt)
        run_id = f"run-{os.urandom(6).hex()}" if run_id is None else inputs.identifier("run_id", run_id)
        with span("run", run_id=run_id) as attributes:
            session = Session(
                RunTransaction(self._store(), run_id), self.definition, prompt, self.limits, options
            )
            outcome = await Worker(session, waiter, self._patience).run()
            attributes.update(state=outcome.state, code=outcome.code, tokens=outcome.used["tokens"])
        if outcome.code == MISMATCH:
            raise Refused(MISMATCH, outcome.detail or "")
        return outcome

    def _store(self) -> Backend:
        with self._opening:
            self._backend = self._backend or self._open()
            return self._backend


class Agent(Runnable):
    """A model and its tools, in a loop that survives a crash. `docs/agents.md` describes each argument."""

    def __init__(
        self,
        model: str | Model,
        tools: Sequence[Callable[..., Any]] = (),
        *,
        instructions: str = "",
        store: str | Backend = DEFAULT_URL,
        max_turns: int = 25,
        limits: Limits | None = None,
        agents: Mapping[str, Runnable] | None = None,
        concurrency: int = 8,
        parallel_calls: int = 8,
        memory: str | None = None,
        milestones: Mapping[str, Milestone] | None = None,
        output_type: object = None,
        max_context_tokens: int = 128_000,
        reserve_tokens: int | None = None,
        repeat_fuse: bool = True,
        lock_timeout: float = LOCK_TIMEOUT,
        patience: float = PATIENCE,
    ):
        built_in = ["read_result"]
        if agents:
            built_in.append(START_WORKFLOW)
        if memory is not None:
            built_in.append("memory")
        own_tools = [*inputs.items("tools", tools), *([] if memory is None else [memories.remember_tool()])]
        definition = Definition(
            model=resolve_model(model),
            instructions=_text("instructions", instructions),
            tools=_checked_tools(own_tools, built_in),
            agents=_checked_agents("agents", {} if agents is None else agents),
            milestones=_checked_milestones({} if milestones is None else milestones),
            output_type=None if output_type is None else outputs.declared(output_type),
            memory=None if memory is None else inputs.identifier("memory", memory),
            max_turns=_positive("max_turns", max_turns),
            max_context_tokens=_positive("max_context_tokens", max_context_tokens),
            concurrency=_positive("concurrency", concurrency),
            parallel_calls=_positive("parallel_calls", parallel_calls),
            reserve_tokens=None if reserve_tokens is None else _positive("reserve_tokens", reserve_tokens),
            repeat_fuse=inputs.flag("repeat_fuse", repeat_fuse),
        )
        super().__init__(definition, store, limits, lock_timeout, patience)


@frozen
class Node:
    """One step of a workflow. It is sent the run's prompt, its goal, and the answers of those it is after."""

    agent: Runnable
    goal: str = ""
    after: Sequence[str] = field(default=(), kw_only=True)


class Workflow(Runnable):
    """A graph of agents that share one log and one budget. At most `concurrency` of them run at once."""

    def __init__(
        self,
        nodes: Mapping[str, Node],
        *,
        store: str | Backend = DEFAULT_URL,
        limits: Limits | None = None,
        concurrency: int = 8,
        lock_timeout: float = LOCK_TIMEOUT,
        patience: float = PATIENCE,
    ):
        if not inputs.mapping("nodes", nodes) or not all(isinstance(it, Node) for it in nodes.values()):
            inputs.reject("nodes", "a mapping from names to at least one Node", nodes)
        agents = _checked_agents("nodes", {name: node.agent for name, node in nodes.items()})
        graph = {
            name: (_text("a goal", it.goal), inputs.texts("after", it.after)) for name, it in nodes.items()
        }
        try:
            build_nodes([node_spec(name, goal, after, name) for name, (goal, after) in graph.items()], 0)
        except InvalidGraph as error:
            raise InvalidInput("invalid-argument", str(error)) from None
        definition = Definition(nodes=graph, agents=agents, concurrency=_positive("concurrency", concurrency))
        super().__init__(definition, store, limits, lock_timeout, patience)


def _text(where: str, value: object) -> str:
    if not isinstance(value, str):
        inputs.reject(where, "a string", value)
    return inputs.storable_text(value)


def _positive(where: str, value: object) -> int:
    if type(value) is not int or not 0 < value < 2**32:
        inputs.reject(where, "a whole number from 1 to 2**32 - 1", value)
    return value


def _checked_limits(limits: Limits) -> dict[str, Amount]:
    stated = {name: limit for name, limit in inputs.mapping("limits", limits).items() if limit is not None}
    parse_amounts("limits", stated)
    if "turns" in stated:
        raise InvalidInput("invalid-argument", "an agent's turns are limited by max_turns, not in limits")
    return stated


def _checked_tools(functions: Sequence[Any], built_in: Sequence[str]) -> dict[str, Tool[..., Any]]:
    tools: dict[str, Tool[..., Any]] = {}
    for function in functions:
        tool = function if isinstance(function, Tool) else Tool(function)
        tool.require_bound()
        if tool.name in tools or tool.name in built_in:
            raise InvalidInput("invalid-argument", f"this agent already has a tool named {tool.name}")
        tools[tool.name] = tool
    return tools


def _checked_agents(where: str, agents: Mapping[str, Runnable]) -> dict[str, Definition]:
    for name, agent in inputs.mapping(where, agents).items():
        if not isinstance(agent, Runnable):
            inputs.reject(f"the agent of {where}[{name!r}]", "an Agent or a Workflow", agent)
        if agent.limits:
            problem = (
                f"{where}[{name!r}] has limits of its own, but a run has one budget: set them on the root"
            )
            raise InvalidInput("invalid-argument", problem)
    return {inputs.identifier(f"each key of {where}", name): it.definition for name, it in agents.items()}


def _checked_milestones(milestones: Mapping[str, Milestone]) -> dict[str, Milestone]:
    for name, milestone in inputs.mapping("milestones", milestones).items():
        if not callable(milestone):
            inputs.reject(f"milestones[{name!r}]", "a function of the model's answer", milestone)
    return {inputs.identifier("a milestone's name", name): it for name, it in milestones.items()}
