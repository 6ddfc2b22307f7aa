"""OpenAI's Chat Completions API, which most other servers speak too."""

import json
import os
import re
from typing import Annotated, Any

import msgspec
from attrs import evolve
from msgspec import Meta, Struct

from onceward.runner.agent.models import Message, ModelError, Reply, Request, ToolCall, ToolSpec
from onceward.runner.agent.providers.conversation import Conversation, object_schema
from onceward.runner.agent.providers.sdk import CUT_OFF, SdkModel

_VALID_ID = re.compile(r"[!-~]{1,40}")


# The SDK does not validate replies, and compatible servers leave out much that its types require.
class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    id: str | None = None
    function: _Function = msgspec.field(default_factory=_Function)


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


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
            options["api_key"] = "none"  # A local server wants no key, but the SDK insists on one.
        return self._sdk.OpenAI(**options)

    def _send(self, request: Request, settings: dict[str, Any]) -> Any:
        conversation = Conversation.of(request.messages, _VALID_ID)
        system = [{"role": "system", "content": conversation.system}] if conversation.system else []
        body = {"model": self.name, "messages": system + [_wire_message(it) for it in conversation.messages]}
        if request.tools:
            body["tools"] = [_wire_tool(it) for it in request.tools]
        return self._client.chat.completions.with_raw_response.create(**body, **settings)

    def _read(self, body: object) -> Reply:
        completion = msgspec.convert(body, _Completion)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        message, truncated = choice.message, choice.finish_reason == "length"
        content = message.content or message.refusal or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        if choice.finish_reason == "content_filter":
            raise ModelError(f"{self!r} withheld its reply: content_filter", tokens=usage.total())
        calls = [
            ToolCall(it.id or "", it.function.name or "", it.function.arguments)
            for it in message.tool_calls or ()
        ]
        if truncated and calls:
            calls[-1] = evolve(calls[-1], arguments=CUT_OFF)
        return Reply(text, calls, usage.total(), output_tokens=usage.completion_tokens, truncated=truncated)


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
