"""Looks over a reply before an SDK parses it. Compatible servers omit much, and hide errors in a 200.

What is only omitted is filled in. A reply that is no answer is emptied, so that its usage is still read.
"""

import json
from typing import Any

import msgspec
from msgspec import Struct

from onceward.agent.models import ModelError
from onceward.agent.providers import errors

Json = dict[str, Any]
_CALL_PARTS = ("tool_use", "tool_call", "function_call", "function")
_UNREADABLE_CALLS = "announced tool calls in an unknown form"


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    id: str | None = None
    function: _Function | None = None


class _Part(Struct):
    type: str | None = None
    refusal: str | None = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None  # The form before `tool_calls`.


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


def examined(path: str, content: bytes) -> tuple[bytes, ModelError | None, object]:
    """The body to parse in its place, what is wrong with it, and the server's fingerprint."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = content.decode(errors="replace")
    if not isinstance(body, dict):
        return content, errors.reported(body), None
    problem = errors.reported(body) if body.get("error") else None
    try:
        if path.endswith("/chat/completions"):
            problem = problem or _problem_of_a_completion(body)
            content = json.dumps(_completion(body, is_emptied=problem is not None)).encode()
        elif path.endswith("/messages"):
            problem = problem or _problem_of_a_message(body)
            content = json.dumps(_message(body, is_emptied=problem is not None)).encode()
    except msgspec.ValidationError as error:
        problem = problem or _no_reply(error, body)
    return content, problem, body.get("system_fingerprint")


def _no_reply(error: Exception, body: Json) -> ModelError:
    """Not read as an error, since a model's own words must not pass for one."""
    return ModelError(f"sent something other than a reply ({error}): {body}")


def _problem_of_a_completion(body: Json) -> ModelError | None:
    if not body.get("choices"):
        return errors.reported(body)
    try:
        choice = msgspec.convert(body["choices"], list[_Choice])[0]
    except msgspec.ValidationError as error:
        return _no_reply(error, body)
    if choice.error:
        return errors.reported(choice.error)
    if (message := choice.message) is None:
        return ModelError(f"sent no message (finish reason {choice.finish_reason!r})")
    parts, calls = message.content if isinstance(message.content, list) else [], message.tool_calls or []
    if refusal := "".join(part.refusal or "" for part in parts):
        return ModelError(f"gave a refusal: {refusal}")
    are_elsewhere = any(it.type in _CALL_PARTS for it in parts) or (
        message.function_call and message.function_call.name
    )
    return (
        ModelError(_UNREADABLE_CALLS)
        if not all(it.function for it in calls) or (are_elsewhere and not calls)
        else None
    )


def _completion(body: Json, *, is_emptied: bool) -> Json:
    choice: Json = {"message": {}} if is_emptied else body["choices"][0]
    message = choice["message"] | {"role": "assistant", "function_call": None}
    message["tool_calls"] = [_call(it) for it in message.get("tool_calls") or ()] or None
    created = body.get("created")
    return body | {
        "id": str(body.get("id") or ""),
        "object": "chat.completion",
        "created": created if isinstance(created, int) else 0,
        "model": str(body.get("model") or ""),
        "choices": [
            choice | {"index": 0, "message": message, "finish_reason": choice.get("finish_reason") or None}
        ],
        "usage": _usage(body.get("usage") or {}),
    }


def _call(call: Json) -> Json:
    arguments = call["function"].get("arguments")
    text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
    function = {"name": call["function"].get("name") or "", "arguments": text}
    return call | {"id": call.get("id") or "", "type": "function", "function": function}


def _usage(usage: Json) -> Json | None:
    """Some servers count reasoning only in the total. No call is free, so one that says 0 did not count."""
    counted = msgspec.convert(usage, _Usage)
    output, total = max(counted.completion_tokens or 0, 0), counted.total_tokens or 0
    if (prompt := counted.prompt_tokens or total - output) <= 0:
        return None
    output = max(output, total - prompt)
    return usage | {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}


def _problem_of_a_message(body: Json) -> ModelError | None:
    if not isinstance(body.get("content"), list):
        return (
            _no_reply(TypeError("its content is no list"), body)
            if body.get("content")
            else errors.reported(body)
        )
    has_calls = any(it.type == "tool_use" for it in msgspec.convert(body["content"], list[_Part]))
    # OpenAI's form, left there by a gateway.
    return ModelError(_UNREADABLE_CALLS) if body.get("tool_calls") and not has_calls else None


def _message(body: Json, *, is_emptied: bool) -> Json:
    usage = body.get("usage") or {"input_tokens": 0, "output_tokens": 0}
    return body | {"usage": usage, "content": [] if is_emptied else body["content"]}
