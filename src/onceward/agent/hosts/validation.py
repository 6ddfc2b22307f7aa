"""Puts a model's calls in the driver's terms. One that cannot be run becomes one that gets an error."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from onceward.agent.definition import node_spec
from onceward.agent.hosts import paging, prompts
from onceward.agent.hosts.pending import Pending
from onceward.agent.log.wrapping import START_WORKFLOW, for_the_driver, refused
from onceward.agent.spans import logger
from onceward.kernel.driver.wire.work import Task, ToolCall
from onceward.runner.functions import ToolError

_USABLE_ID = re.compile(r"[!-~]{1,200}")


class Asked(msgspec.Struct, frozen=True):
    """A call as it is stored: whatever the model sent, but sure to be JSON."""

    id: str
    name: str
    arguments: Any


class _Node(msgspec.Struct):
    node_id: str
    task: Task
    agent: str | None = None
    depends_on: tuple[str, ...] = ()


class _Graph(msgspec.Struct):
    nodes: list[_Node]


def screen(pending: Pending, asked: Sequence[Asked]) -> tuple[ToolCall, ...]:
    calls: dict[str, ToolCall] = {}
    for call in asked:
        call_id = _own_id(pending, call, calls)
        try:
            calls[call_id] = _accepted(pending, call_id, call, is_alone=len(asked) == 1)
        except ToolError as error:
            if error.__cause__:  # A validator's own fault, of which the model is told only the type.
                logger.warning("checking a call of %s raised", call.name, exc_info=error.__cause__)
            calls[call_id] = refused(call_id, call.name, call.arguments, str(error))
    return tuple(calls.values())


def _own_id(pending: Pending, call: Asked, taken: dict[str, ToolCall]) -> str:
    """One approval or result must never stand for two calls, and a syscall's id serves only once."""
    stem = call_id = call.id if _USABLE_ID.fullmatch(call.id) else "call"
    is_syscall, suffix = call.name not in pending.definition.tools, len(taken)
    while call_id in taken or (is_syscall and pending.run.has_used(pending.operation_id, f"call:{call_id}")):
        call_id, suffix = f"{stem}_{pending.state.head.next_step}_{suffix}", suffix + 1
    return call_id


def _accepted(pending: Pending, call_id: str, call: Asked, *, is_alone: bool) -> ToolCall:
    name, state = call.name, pending.state
    if tool := pending.definition.tools.get(name):
        tool.check(arguments := _as_object(call))
        return for_the_driver(state, call_id, name, arguments)
    if name == paging.READ_RESULT:
        if not (paging.loads_whole(pending, arguments := _as_object(call)) and is_alone):
            return for_the_driver(state, call_id, name, arguments)
    elif name not in (offered := [it.name for it in prompts.tools(pending.definition, state)]):
        raise ToolError(f"Unknown tool {name!r}. The tools are: {', '.join(offered) or 'none'}.")
    arguments = _as_object(call)
    if not is_alone:
        # The driver could have to wait for two things of a kind, or go on while a workflow runs.
        raise ToolError(f"{name} must be the only call of its reply. Call it again, alone.")
    return ToolCall(call_id, name, _graph(pending, arguments) if name == START_WORKFLOW else arguments)


def _as_object(call: Asked) -> dict[str, Any]:
    arguments = call.arguments
    try:
        if isinstance(arguments, str):
            arguments = msgspec.json.decode(arguments.strip() or "{}")
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(f"Invalid arguments for {call.name}: {error}. Send one JSON object.") from None
    if call.arguments is not None and not isinstance(arguments, dict):
        raise ToolError(f"Invalid arguments for {call.name}: they must be one JSON object.")
    return arguments or {}


def _graph(pending: Pending, arguments: dict[str, Any]) -> dict[str, Any]:
    agents = list(pending.definition.agents)
    try:
        nodes = msgspec.convert(arguments, _Graph).nodes
    except msgspec.ValidationError as error:
        raise ToolError(f"Invalid arguments for {START_WORKFLOW}: {error}") from None
    specs = []
    for node in nodes:
        agent = agents[0] if node.agent is None and len(agents) == 1 else node.agent
        if agent is None or agent not in agents:
            raise ToolError(f"The agent of node {node.node_id!r} must be one of: {', '.join(agents)}.")
        specs.append(node_spec(node.node_id, node.task.goal, node.depends_on, agent))
    return {"nodes": msgspec.to_builtins(specs)}
