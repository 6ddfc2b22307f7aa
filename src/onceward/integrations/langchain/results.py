"""What a tool gave, as JSON for the store, and again as the answer to a later request."""

import json
import logging
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import ParentCommand
from langgraph.types import Command

from onceward.agent.log.batches import ALREADY_RAN

NO_RESULT = "The call was made. Its result was not recorded."
_REQUEST = "langchain_request"
_serializer = JsonPlusSerializer()  # The one that writes the same values to a checkpoint.
log = logging.getLogger("onceward.langchain")


def message(call: ToolCall, content: Any, status: str = "success") -> ToolMessage:
    return ToolMessage(content, tool_call_id=call["id"], name=call["name"], status=status)


def stored(output: Any, call: ToolCall, request: str) -> dict[str, Any]:
    """`output` is what the tool returned, or the `ParentCommand` that it raised."""
    if isinstance(output, ParentCommand):  # It names this run of the node, and a later run has another name.
        (output,) = output.args
        output = output if output.graph == Command.PARENT else replace(output, graph=None)
    content = next(_contents(output, call["id"]), NO_RESULT)
    record = {_REQUEST: request, "call": call["id"], "content": content}
    if isinstance(output, ToolMessage) and output == message(call, content):
        return record
    try:
        form, data = _serializer.dumps_typed(output)
    except Exception as error:  # By now the tool has run, and that must be recorded.
        log.warning("Of what %s returned, only the message's content can be stored: %s", call["name"], error)
        return record
    return record | {"whole": [form, b64encode(data).decode()]}


def replayed(record: Any, call: ToolCall, request: str, *, in_history: bool) -> Any:
    """`in_history` says that the conversation, on this branch, has had the result before."""
    if not (isinstance(record, dict) and _REQUEST in record):  # A person or a probe gave it.
        text = record if isinstance(record, str) else json.dumps(record, ensure_ascii=False)
        return message(call, ALREADY_RAN * in_history + (NO_RESULT if record is None else text))
    is_repeat = record[_REQUEST] != request
    output = message({**call, "id": record["call"]}, record["content"])
    if "whole" in record:
        form, data = record["whole"]
        whole = _serializer.loads_typed((form, b64decode(data)))
        # A command that has updated this state must not do so twice.
        if isinstance(whole, ToolMessage) or not (is_repeat and in_history):
            output = whole
    return _readdressed(output, record["call"], call["id"]) if is_repeat else output


def _contents(output: Any, call_id: str | None) -> Iterator[Any]:
    """Of the messages that answer the call. A command may give one as a dict."""
    match output:
        case ToolMessage(tool_call_id=to, content=content) | {"tool_call_id": to, "content": content}:
            if to == call_id:
                yield content
        case Command():
            yield from _contents(output.update, call_id)
        case dict() | list():
            for part in output.values() if isinstance(output, dict) else output:
                yield from _contents(part, call_id)


def _readdressed(output: Any, old: str, new: str | None) -> Any:
    """To another request of the model's, which is told that the tool has not run again."""
    match output:
        case ToolMessage() if output.tool_call_id == old:
            return output.model_copy(
                update={"tool_call_id": new, "id": None, "content": _told(output.content)}
            )
        case {"tool_call_id": to, "content": content} if to == old:
            return output | {"tool_call_id": new, "id": None, "content": _told(content)}
        case Command():
            return replace(output, update=_readdressed(output.update, old, new))
        case dict():
            return {name: _readdressed(it, old, new) for name, it in output.items()}
        case list():
            return [_readdressed(it, old, new) for it in output]
    return output


def _told(content: str | list[Any]) -> str | list[Any]:
    if isinstance(content, str):
        return ALREADY_RAN + content
    return [{"type": "text", "text": ALREADY_RAN}, *content]
