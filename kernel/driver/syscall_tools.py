"""The tools that the kernel answers itself: how they are described, and the request that a call makes."""

from functools import cache
from typing import Any

import msgspec

from onceward.kernel.driver.configuration import stated
from onceward.kernel.driver.faults import Declined
from onceward.kernel.driver.wire.config import Config, Tool
from onceward.kernel.driver.wire.events import (
    ActivateSkill,
    AppendWorkflowNodes,
    PageIn,
    Request,
    RequestMemoryQuery,
    SubmitWorkflow,
    UpdateTask,
)
from onceward.kernel.driver.wire.normalize import explain
from onceward.kernel.driver.wire.scalars import Count, Id, MemoryKind, Shape
from onceward.kernel.driver.wire.work import MemoryQuery, TaskUpdate, ToolCall, WorkflowSpec


class Arguments(Shape, frozen=True, forbid_unknown_fields=False):
    pass


class SkillArguments(Arguments, frozen=True):
    name: str
    lease_turns: Count | None = None


class MemoryArguments(Arguments, frozen=True):
    query: str = ""
    kinds: tuple[MemoryKind, ...] = ()
    top_k: Count | None = None


class ReadResultArguments(Arguments, frozen=True):
    call_id: Id


_SYSCALLS: dict[str, tuple[type[Shape], str]] = {
    "start_workflow": (WorkflowSpec, "Run a graph of sub-agents. You continue when it has finished."),
    "submit_workflow_nodes": (WorkflowSpec, "Add nodes to the workflow that is running."),
    "skill": (SkillArguments, "Activate one of these skills, and with it its tools:"),
    "update_plan": (TaskUpdate, "Record your plan and your progress."),
    "memory": (MemoryArguments, "Search long-term memory."),
    "read_result": (ReadResultArguments, "Load the whole of a result or archive that is shown only in part."),
}
_MESSAGING = ("send_message", "publish_channel", "receive_mailbox", "receive_channel", "read_object")

SYSCALL_TOOL_NAMES = (*_SYSCALLS, *_MESSAGING)


def request_of(call: ToolCall) -> Request:
    if call.name not in _SYSCALLS:
        raise Declined(f"this kernel does not implement {call.name}")
    try:
        arguments = msgspec.convert(call.arguments, _SYSCALLS[call.name][0])
    except msgspec.ValidationError as error:
        raise Declined(f"bad arguments: {explain(error)}") from None
    match arguments:
        case WorkflowSpec():
            starts = call.name == "start_workflow"
            return SubmitWorkflow(arguments) if starts else AppendWorkflowNodes(arguments.nodes)
        case SkillArguments():
            return ActivateSkill(arguments.name, arguments.lease_turns)
        case MemoryArguments():
            return RequestMemoryQuery(MemoryQuery(arguments.query, arguments.kinds, arguments.top_k))
        case ReadResultArguments():
            return PageIn(arguments.call_id)
    assert isinstance(arguments, TaskUpdate)
    return UpdateTask(arguments)


def describe_tool(name: str, listed: Tool | None, config: Config) -> Tool:
    """The catalog's words come first. The kernel fills in what they omit about its own tools."""
    listed = listed or Tool(name)
    if name not in _SYSCALLS:
        return listed
    description = _SYSCALLS[name][1]
    if name == "skill":
        skills = [stated(skill) for skill in config.skill_catalog]
        description += f" {msgspec.json.encode(skills).decode()}"
    return Tool(name, listed.description or description, listed.parameters or _parameters(name))


@cache
def _parameters(name: str) -> dict[str, Any]:
    """Providers want an object at the top, not a reference to one."""
    shape = _SYSCALLS[name][0]
    definitions = msgspec.json.schema(shape)["$defs"]
    schema: dict[str, Any] = definitions.pop(shape.__name__)
    return {**schema, "$defs": definitions} if definitions else schema
