"""The driver's context, as the request that a model is sent."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, overload

from attrs import evolve

from onceward.agent.definition import Definition
from onceward.agent.hosts import paging
from onceward.agent.hosts.past import Earlier
from onceward.agent.log.attachments import Attached, images_of
from onceward.agent.log.wrapping import START_WORKFLOW, as_asked, as_told
from onceward.agent.models import Message, Request, ToolSpec
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.syscall_tools import describe_tool
from onceward.kernel.driver.wire.work import Turn

_CLOSING = Message("user", "[The run is ending. Give your final answer now, without tools.]")


class Messages(Sequence[Message]):
    """A view of the history. Making one costs the same at any length; a message is built when it is read."""

    def __init__(self, *runs: Sequence[Entry | Message], attached: Mapping[str, Attached]):
        self._runs, self._attached = runs, attached

    def __len__(self) -> int:
        return sum(map(len, self._runs))

    def __iter__(self) -> Iterator[Message]:
        return map(self._message, chain.from_iterable(self._runs))

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        for run in self._runs if index >= 0 else reversed(self._runs):
            if -len(run) <= index < len(run):
                return self._message(run[index])
            index += len(run) if index < 0 else -len(run)
        raise IndexError("there is no such message")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def _message(self, entry: Entry | Message) -> Message:
        if isinstance(entry, Message):
            return entry
        turn = as_told(entry).turn
        calls = tuple(map(as_asked, turn.tool_calls))
        message = Message(turn.role, turn.content, calls, turn.tool_call_id, turn.is_error)
        if turn.attachment is None:
            return message
        attached = self._attached[turn.attachment.name]
        if attached.quoted is not None:
            return evolve(message, content=f"{turn.content}\n{attached.quoted}")
        return evolve(message, images=images_of(attached), reasoning=attached.reasoning)


def request(
    definition: Definition,
    state: OperationState,
    attached: Mapping[str, Attached],
    idempotency_key: str,
    room: int | None,
    earlier: Earlier,
) -> Request:
    """With `room`, long results are cut so that the history takes about that many tokens."""
    before: list[Sequence[Entry | Message]] = [
        [Message("system", definition.system_prompt)] if definition.system_prompt else [],
        *(Messages(entries, attached=its_own) for entries, its_own in earlier.parts),
    ]
    if state.history.runs[0][0].turn.content != state.brief.goal:  # It has been paged out.
        before.append([Entry(Turn("user", state.brief.goal, attachment=state.brief.attachment))])
    history = state.history.runs if room is None else [paging.fitted(list(state.history), room)]
    if state.progress.closing:
        return Request(Messages(*before, *history, [_CLOSING], attached=attached), [], idempotency_key)
    # A signal that came while this call was waiting to be made again is not yet in the history.
    messages = Messages(*before, *history, *state.inbox.runs, attached=attached)
    is_cut = room is not None or not earlier.is_whole
    return Request(messages, tools(definition, state, is_cut=is_cut), idempotency_key)


def tools(definition: Definition, state: OperationState, *, is_cut: bool = False) -> list[ToolSpec]:
    """Today's, whichever the run began with."""
    specs = [ToolSpec(it.name, it.description, it.parameters) for it in definition.tools.values()]
    if definition.agents and START_WORKFLOW in state.offered:
        specs.append(_workflow_spec(definition))
    if definition.memory is not None and "memory" in state.offered:
        described = describe_tool("memory", None, state.config)
        specs.append(ToolSpec(described.name, described.description, described.parameters))
    return [*specs, paging.SPEC] if state.handles or is_cut else specs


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
