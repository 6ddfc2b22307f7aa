"""OpenAI's Chat Completions API, which most other servers speak too."""

import json
import os
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from onceward.agent import finish
from onceward.agent.models import Message, ModelError, Reply, Request, ToolCall, ToolSpec
from onceward.agent.providers import errors
from onceward.agent.providers.conversation import Conversation, object_schema
from onceward.agent.providers.sdk import NO_KEY, SdkModel

_VALID_ID = re.compile(r"[!-~]{1,40}")
_CALL_PARTS = ("tool_use", "tool_call", "function_call", "function")


# The SDK does not validate replies, and compatible servers leave out much that its types require.
class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    id: str | None = None
    function: _Function | None = None


class _Part(Struct):
    type: str | None = None
    text: str = ""
    refusal: str | None = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None  # The form before `tool_calls`.


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(Struct):
    prompt_tokens: int | None = None  # Cached tokens are part of this figure.
    completion_tokens: int | None = None
    total_tokens: int | None = None

    def total(self) -> int | None:
        """No call is free, so a server that says 0 did not count."""
        parts = (self.prompt_tokens or 0) + (self.completion_tokens or 0) if self.prompt_tokens else 0
        return max(parts, self.total_tokens or 0, 0) or None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class OpenAIModel(SdkModel):
    """A model at OpenAI or, with `base_url`, at any compatible server."""

    package = "openai"

    def _connect(self, options: dict[str, Any]) -> Any:
        if "api_key" not in options and not os.environ.get("OPENAI_API_KEY"):
            if "base_url" not in options and not os.environ.get("OPENAI_BASE_URL"):
                raise self._no_key()
            options["api_key"] = NO_KEY
        return self._sdk.OpenAI(**options)

    def _send(self, request: Request, settings: dict[str, Any]) -> Any:
        conversation = Conversation.of(request.messages, _VALID_ID)
        system = [{"role": "system", "content": conversation.system}] if conversation.system else []
        body = {"model": self.name, "messages": system + [_wire_message(it) for it in conversation.messages]}
        if request.tools:
            body["tools"] = [_wire_tool(it) for it in request.tools]
        return self._client.chat.completions.with_raw_response.create(**body, **settings)

    def _tokens(self, usage: object) -> int | None:
        return msgspec.convert(usage, _Usage).total()

    def _read(self, body: object, tokens: int | None) -> Reply:
        completion = msgspec.convert(body, _Completion)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if choice.error:
            raise errors.reported(choice.error, None, tokens)
        if (message := choice.message) is None:
            raise ModelError(f"sent no message (finish reason {choice.finish_reason!r})", tokens=tokens)
        parts = message.content if isinstance(message.content, list) else [_Part(text=message.content or "")]
        announced = message.tool_calls or []
        calls = [
            ToolCall(it.id or "", it.function.name or "", it.function.arguments)
            for it in announced
            if it.function
        ]
        calls_elsewhere = any(part.type in _CALL_PARTS for part in parts) or bool(
            message.function_call and message.function_call.name
        )
        return finish.finished(
            Reply("".join(part.text for part in parts), calls, tokens, output_tokens=usage.completion_tokens),
            choice.finish_reason,
            refusal=message.refusal or "".join(part.refusal or "" for part in parts),
            has_unreadable_calls=len(calls) < len(announced) or (calls_elsewhere and not calls),
        )


def _wire_message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        content = f"Error: {message.content}" if message.is_error else message.content
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
    wire: dict[str, Any] = {"role": message.role, "content": message.content or None}
    if message.tool_calls:
        wire["tool_calls"] = [_wire_call(call) for call in message.tool_calls]
    return wire


def _wire_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _wire_tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": object_schema(tool)}
    return {"type": "function", "function": function}
