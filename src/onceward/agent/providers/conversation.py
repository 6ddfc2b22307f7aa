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

from onceward.agent.images import Image, common_type
from onceward.agent.models import Message, ToolCall
from onceward.kernel.authority.inputs import storable_text

MAX_NAME_LENGTH = 64
_VALID_ID = re.compile(r"[!-~]{1,40}")  # Pydantic AI narrows it for the providers that take less.


@define
class Conversation:
    """`messages` start with the user, and something follows each reply. None is empty.

    Each call has a valid name, an object for arguments and an id of its own, and its result comes next.
    """

    system: str = ""
    messages: list[Message] = field(factory=list)
    _ids: set[str] = field(factory=set)
    _spare_ids: Iterator[int] = field(factory=count)

    @classmethod
    def of(cls, history: Iterable[Message]) -> "Conversation":
        conversation = cls()
        for reply, following in _by_reply(history):
            conversation._add(reply, following)
        messages = conversation.messages
        if not messages or messages[0].role != "user":
            messages.insert(0, Message("user", "Begin."))
        conversation._give_the_user_a_turn()
        return conversation

    def _give_the_user_a_turn(self) -> None:
        if self.messages and self.messages[-1].role == "assistant":
            self.messages.append(Message("user", "Continue."))

    def _add(self, reply: Message, following: list[Message]) -> None:
        calls = [
            ToolCall(self._own_id(it.id), _name(it.name), _object(it.arguments)) for it in reply.tool_calls
        ]
        if calls or reply.content.strip():
            self._give_the_user_a_turn()
            self.messages.append(Message("assistant", _text(reply.content), calls, reasoning=reply.reasoning))
        for original, call in zip(reply.tool_calls, calls, strict=True):
            result = _take_result(original.id, following)
            text, images = _shown(result)
            self.messages.append(
                Message("tool", text or "(empty)", (), call.id, result.is_error, images=images)
            )
        for message in following:
            text, images = _shown(message)
            if message.role == "system":
                self.system = "\n\n".join(filter(None, (self.system, text)))
            elif text or images:
                label = "[The result of an earlier call]\n" if message.role == "tool" else ""
                self.messages.append(Message("user", label + text, images=images))

    def _own_id(self, wanted: str) -> str:
        while wanted in self._ids or not _VALID_ID.fullmatch(wanted):
            wanted = f"call{next(self._spare_ids):05}"
        self._ids.add(wanted)
        return wanted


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


def _shown(message: Message) -> tuple[str, list[Image]]:
    """Providers refuse any other format, and an image that is not of the type that it claims."""
    images = [Image(it.data) for it in message.images if common_type(it.data)]
    others = [it.media_type for it in message.images if not common_type(it.data)]
    notes = [f"[An image of type {it} is left out: it is no PNG, JPEG, GIF or WebP.]" for it in others]
    return "\n".join(filter(None, (_text(message.content), *notes))), images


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
