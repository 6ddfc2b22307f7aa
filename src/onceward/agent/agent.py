"""`Agent` and `Workflow`: what an agent developer writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import field, frozen

from onceward.agent.definition import Definition, Milestone, node_spec
from onceward.agent.hosts import memories, outputs
from onceward.agent.log.wrapping import START_WORKFLOW
from onceward.agent.providers import AnyModel, resolve_model
from onceward.agent.runnable import Limits, Runnable, checked_count, checked_text
from onceward.agent.tools.tool import Tool
from onceward.kernel.authority import inputs
from onceward.kernel.driver.graph import InvalidGraph, build_nodes
from onceward.kernel.errors import InvalidInput
from onceward.stores.backend import Backend
from onceward.stores.urls import DEFAULT_URL, LOCK_TIMEOUT

PATIENCE = 5.0


class Agent(Runnable):
    """A model and its tools, in a loop that survives a crash. `docs/agents.md` describes each argument."""

    def __init__(
        self,
        model: AnyModel,
        tools: Sequence[Callable[..., Any]] = (),
        *,
        name: str | None = None,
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
            instructions=checked_text("instructions", instructions),
            tools=_checked_tools(own_tools, built_in),
            agents=_checked_agents("agents", {} if agents is None else agents),
            milestones=_checked_milestones({} if milestones is None else milestones),
            output_type=None if output_type is None else outputs.declared(output_type),
            memory=None if memory is None else inputs.identifier("memory", memory),
            max_turns=checked_count("max_turns", max_turns),
            max_context_tokens=checked_count("max_context_tokens", max_context_tokens),
            concurrency=checked_count("concurrency", concurrency),
            parallel_calls=checked_count("parallel_calls", parallel_calls),
            reserve_tokens=None
            if reserve_tokens is None
            else checked_count("reserve_tokens", reserve_tokens),
            repeat_fuse=inputs.flag("repeat_fuse", repeat_fuse),
        )
        super().__init__(definition, name, store, limits, lock_timeout, patience)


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
        name: str | None = None,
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
            name: (checked_text("a goal", it.goal), inputs.texts("after", it.after))
            for name, it in nodes.items()
        }
        try:
            build_nodes([node_spec(name, goal, after, name) for name, (goal, after) in graph.items()], 0)
        except InvalidGraph as error:
            raise InvalidInput("invalid-argument", str(error)) from None
        definition = Definition(
            nodes=graph, agents=agents, concurrency=checked_count("concurrency", concurrency)
        )
        super().__init__(definition, name, store, limits, lock_timeout, patience)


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
