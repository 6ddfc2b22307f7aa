"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from onceward.agent import finish
from onceward.agent.models import Message, Reply, Request, ToolCall, ToolSpec
from onceward.agent.providers.conversation import Conversation, object_schema
from onceward.agent.providers.sdk import SdkModel

DEFAULT_MAX_TOKENS = 8192  # The API has no default, and the SDK refuses much more without streaming.
_VALID_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class _Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _Usage(Struct):
    input_tokens: int  # Cached tokens are not part of this figure.
    output_tokens: int
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None

    def total(self) -> int | None:
        return sum(part or 0 for part in msgspec.structs.astuple(self)) or None


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None
    tool_calls: Any = None  # OpenAI's form, left there by a gateway.


class AnthropicModel(SdkModel):
    """A model at Anthropic."""

    package = "anthropic"

    def _connect(self, options: dict[str, Any]) -> Any:
        client = self._sdk.Anthropic(**options)
        if not any(getattr(client, name, None) for name in ("api_key", "auth_token", "credentials")):
            raise self._no_key()
        return client

    def _send(self, request: Request, settings: dict[str, Any]) -> Any:
        conversation = Conversation.of(request.messages, _VALID_ID)
        body = {"model": self.name, "max_tokens": DEFAULT_MAX_TOKENS, **settings}
        body["messages"] = _wire_messages(conversation.messages)
        if conversation.system:
            body["system"] = conversation.system
        if request.tools:
            body["tools"] = [_wire_tool(it) for it in request.tools]
        elif used := sorted({call.name for it in conversation.messages for call in it.tool_calls}):
            # A history with calls needs tools to be defined, even when none may be called.
            body["tools"] = [_wire_tool(ToolSpec(name, "", {})) for name in used]
            body["tool_choice"] = {"type": "none"}
        return self._client.messages.with_raw_response.create(**body)

    def _tokens(self, usage: object) -> int | None:
        return msgspec.convert(usage, _Usage).total()

    def _read(self, body: object, tokens: int | None) -> Reply:
        message = msgspec.convert(body, _Message)
        usage, blocks = message.usage, message.content
        text = "".join(block.text for block in blocks if block.type == "text")
        calls = [ToolCall(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"]
        return finish.finished(
            Reply(text, calls, tokens, output_tokens=usage.output_tokens if usage else None),
            message.stop_reason,
            has_unreadable_calls=not calls and bool(message.tool_calls),
        )


def _wire_messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    turns = groupby(messages, lambda message: "assistant" if message.role == "assistant" else "user")
    return [
        {"role": role, "content": [block for it in turn for block in _blocks(it)]} for role, turn in turns
    ]


def _blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        result = {
            "tool_use_id": message.tool_call_id,
            "content": message.content,
            "is_error": message.is_error,
        }
        return [{"type": "tool_result", **result}]
    blocks: list[dict[str, Any]] = [{"type": "text", "text": message.content}] if message.content else []
    return blocks + [
        {"type": "tool_use", "id": it.id, "name": it.name, "input": it.arguments} for it in message.tool_calls
    ]


def _wire_tool(tool: ToolSpec) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "input_schema": object_schema(tool)}
