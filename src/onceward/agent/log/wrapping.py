"""A model's call in the form that the driver keeps, and back again.

An operation's catalog of tools is fixed when it starts. So a call that it has no name for is wrapped in one
hidden tool: a call that is refused, of a tool that a later deploy added, or for a page of a result.
"""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from onceward.agent.models import ToolCall
from onceward.kernel.driver import SYSCALL_TOOL_NAMES, OperationState
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.wire import work

WRAPPER = "!invalid"  # Stored runs have it under this name.
START_WORKFLOW = "start_workflow"
_ESCAPE = "!"
_SIGNAL = "[Signal] "


def wire_name(tool_name: str) -> str:
    """A tool may have a name that the driver keeps for itself, such as `send_message`."""
    return _ESCAPE + tool_name if tool_name in SYSCALL_TOOL_NAMES else tool_name


def for_the_driver(
    state: OperationState, call_id: str, name: str, arguments: dict[str, Any]
) -> work.ToolCall:
    if wire_name(name) in state.offered:
        return work.ToolCall(call_id, wire_name(name), keeping_order(arguments))
    return work.ToolCall(call_id, WRAPPER, {"name": name, "arguments": keeping_order(arguments)})


def refused(call_id: str, name: str, arguments: object, problem: str) -> work.ToolCall:
    return work.ToolCall(call_id, WRAPPER, {"name": name, "arguments": arguments, "problem": problem})


def problem_of(call: work.ToolCall) -> str | None:
    return call.arguments.get("problem") if call.name == WRAPPER else None


def as_asked(call: work.ToolCall) -> ToolCall:
    """The call as the model made it. It is a copy: a model that edits it must not edit the run's history."""
    if call.name == WRAPPER:
        sent = call.arguments["arguments"]
        return ToolCall(
            call.call_id, call.arguments["name"], _copied(sent) if problem_of(call) else in_order(sent)
        )
    if call.name == START_WORKFLOW:
        nodes = [
            {key: _copied(value) for key, value in node.items() if key != "run_spec"}
            | {"agent": node["run_spec"]["exposure_baseline"][0]}
            for node in call.arguments["nodes"]
        ]
        return ToolCall(call.call_id, call.name, {"nodes": nodes})
    return ToolCall(call.call_id, call.name.removeprefix(_ESCAPE), in_order(call.arguments))


def as_told(entry: Entry) -> Entry:
    """The driver writes a signal down as JSON, which cannot be cut. A model is told only what it says."""
    if not (entry.aside and entry.turn.content.startswith(_SIGNAL)):
        return entry
    return entry.with_text(f"[Notice] {json.loads(entry.turn.content.removeprefix(_SIGNAL))['payload']}")


def keeping_order(arguments: dict[str, Any]) -> dict[str, Any] | str:
    """Records sort the keys of an object. Where a tool could tell, the arguments are stored as text."""
    if all(map(_is_sorted, arguments.values())):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def in_order(stored: Any) -> Any:
    return json.loads(stored) if isinstance(stored, str) else _copied(stored)


def newest_first(state: OperationState) -> Iterator[Entry]:
    return (entry for run in reversed(state.history.runs) for entry in reversed(run))


def _is_sorted(value: object) -> bool:
    if isinstance(value, dict):
        return all(left < right for left, right in pairwise(value)) and all(map(_is_sorted, value.values()))
    return not isinstance(value, list | tuple) or all(map(_is_sorted, value))


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(member) for key, member in value.items()}
    return [_copied(member) for member in value] if isinstance(value, list) else value
