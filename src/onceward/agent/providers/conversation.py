"""An agent's history in the form that providers insist on.

A history keeps what the model really sent, bad names and broken JSON included. Sent back as it is, one such
reply would make the API refuse every later request.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import msgspec
from attrs import define, field

from onceward.agent.models import Message, ToolCall, ToolSpec
from onceward.kernel.authority.inputs import storable_text

MAX_NAME_LENGTH = 64


@define
class Conversation:
    """`messages` start with the user and do not end with the assistant. None is empty.

    Each call has a valid name, an object for arguments and an id of its own, and its result comes next.
    """

    valid_id: re.Pattern[str]
    system: str = ""
    messages: list[Message] = field(factory=list)
    _ids: set[str] = field(factory=set)
    _spare_ids: Iterator[int] = field(factory=count)

    @classmethod
    def of(cls, history: Iterable[Message], valid_id: re.Pattern[str]) -> "Conversation":
        conversation = cls(valid_id)
        for reply, following in _by_reply(history):
            conversation._add(reply, following)
        messages = conversation.messages
        if not messages or messages[0].role != "user":
            messages.insert(0, Message("user", "Begin."))
        if messages[-1].role == "assistant":
            messages.append(Message("user", "Continue."))
        return conversation

    def _add(self, reply: Message, following: list[Message]) -> None:
        calls = [
            ToolCall(self._own_id(it.id), _name(it.name), _object(it.arguments)) for it in reply.tool_calls
        ]
        if calls or reply.content.strip():
            self.messages.append(Message("assistant", _text(reply.content), calls))
        for original, call in zip(reply.tool_calls, calls, strict=True):
            result = _take_result(original.id, following)
            self.messages.append(
                Message("tool", _text(result.content) or "(empty)", (), call.id, result.is_error)
            )
        for message in following:
            if not (text := _text(message.content)):
                continue
            if message.role == "system":
                self.system += "\n\n" * bool(self.system) + text
            else:
                label = "[The result of an earlier call]\n" if message.role == "tool" else ""
                self.messages.append(Message("user", label + text))

    def _own_id(self, wanted: str) -> str:
        while wanted in self._ids or not self.valid_id.fullmatch(wanted):
            wanted = f"call{next(self._spare_ids):05}"
        self._ids.add(wanted)
        return wanted


def object_schema(tool: ToolSpec) -> dict[str, Any]:
    return {"type": "object", "properties": {}, **(tool.parameters or {})}


def _by_reply(history: Iterable[Message]) -> Iterator[tuple[Message, list[Message]]]:
    """Each reply with what follows it. An empty reply stands before the first message."""
    reply, following = Message("assistant", ""), list[Message]()
    for message in history:
        if message.role == "assistant":
            yield reply, following
            reply, following = message, []
        else:
            following.append(message)
    yield reply, following


def _take_result(call_id: str, following: list[Message]) -> Message:
    for at, message in enumerate(following):
        if message.role == "tool" and message.tool_call_id == call_id:
            return following.pop(at)
    return Message("tool", "No result was recorded for this call.", is_error=True)


def _text(content: str) -> str:
    return storable_text(content) if content.strip() else ""


def _name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:MAX_NAME_LENGTH] or "unnamed"


def _object(arguments: object) -> dict[str, Any]:
    if arguments is None or arguments == "":
        return {}
    try:
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments)
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
        return {"invalid_arguments": storable_text(str(arguments))}
