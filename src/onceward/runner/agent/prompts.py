"""The driver's context, as the request that a model is sent."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, overload

from onceward.kernel.driver import OperationState
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.syscall_tools import describe_tool
from onceward.kernel.driver.wire import work
from onceward.runner.agent.definition import INVALID_CALL, START_WORKFLOW, Definition, own_name
from onceward.runner.agent.models import Message, Request, ToolCall, ToolSpec

_CLOSING = Message("user", "[The run is ending. Give your final answer now, without tools.]")


class Messages(Sequence[Message]):
    """A view of the history. Making one costs the same at any length; a message is built when it is read."""

    def __init__(self, state: OperationState, before: Sequence[Message] = (), after: Sequence[Message] = ()):
        self._runs: Sequence[Sequence[Entry | Message]] = (before, *state.history.runs, after)

    def __len__(self) -> int:
        return sum(map(len, self._runs))

    def __iter__(self) -> Iterator[Message]:
        return map(_message, chain.from_iterable(self._runs))

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        for run in self._runs if index >= 0 else reversed(self._runs):
            if -len(run) <= index < len(run):
                return _message(run[index])
            index += len(run) if index < 0 else -len(run)
        raise IndexError("there is no such message")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def request(definition: Definition, state: OperationState, idempotency_key: str) -> Request:
    before = [Message("system", definition.instructions)] if definition.instructions else []
    if state.history.runs[0][0].turn.content != state.brief.goal:  # It has been paged out.
        before.append(Message("user", state.brief.goal))
    messages = Messages(state, before, [_CLOSING] if state.progress.closing else ())
    tools = [_spec(definition, state, name) for name in state.offered if name != INVALID_CALL]
    return Request(messages, tools, idempotency_key)


def _message(entry: Entry | Message) -> Message:
    if isinstance(entry, Message):
        return entry
    turn = entry.turn
    calls = tuple(map(as_asked, turn.tool_calls))
    return Message(turn.role, turn.content, calls, turn.tool_call_id, turn.is_error)


def as_asked(call: work.ToolCall) -> ToolCall:
    """The call as the model made it, before it was put in the driver's terms."""
    if call.name == INVALID_CALL:
        return ToolCall(call.call_id, call.arguments["name"], call.arguments["arguments"])
    if call.name == START_WORKFLOW:
        nodes = [
            {key: value for key, value in node.items() if key != "run_spec"}
            | {"agent": node["run_spec"]["exposure_baseline"][0]}
            for node in call.arguments["nodes"]
        ]
        return ToolCall(call.call_id, call.name, {"nodes": nodes})
    return ToolCall(call.call_id, own_name(call.name), _copied(call.arguments))


def _copied(value: Any) -> Any:
    """A model that edits what it is sent must not edit the run's history."""
    if isinstance(value, dict):
        return {key: _copied(member) for key, member in value.items()}
    return [_copied(member) for member in value] if isinstance(value, list) else value


def _spec(definition: Definition, state: OperationState, name: str) -> ToolSpec:
    if name == START_WORKFLOW:
        return _workflow_spec(definition)
    if tool := definition.tools.get(own_name(name)):
        return ToolSpec(tool.name, tool.description, tool.parameters)
    described = describe_tool(name, None, state.config)
    return ToolSpec(name, described.description, described.parameters)


def _workflow_spec(definition: Definition) -> ToolSpec:
    text = {"type": "string"}
    node = _object(
        {
            "node_id": text,
            "agent": {"type": "string", "enum": list(definition.agents)},
            "task": _object({"goal": text}, "goal"),
            "depends_on": {"type": "array", "items": text},
        },
        "node_id",
        "agent",
        "task",
    )
    roster = "".join(f"\n- {name}: {agent.instructions[:200]}" for name, agent in definition.agents.items())
    description = f"Run a graph of sub-agents, and get their answers. Call it alone. The agents:{roster}"
    return ToolSpec(
        START_WORKFLOW, description, _object({"nodes": {"type": "array", "items": node}}, "nodes")
    )


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}
