"""What a provider must be sent back of its own reply, beside the text and the calls.

It is the outline of the reply: its thinking, ids and signatures, in their order. The text and the arguments
are in the history already, so the outline keeps only their places.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_core import to_jsonable_python

from onceward.agent.models import Message

_RESPONSE = TypeAdapter(ModelResponse)
_NO_CALL: dict[str, Any] = {"tool_name": "", "args": None, "tool_call_id": ""}
_ORIGIN = ("model_name", "provider_name", "provider_url", "canonical_system")


def outline(response: ModelResponse) -> str | None:
    """None for a reply that is only text and calls."""
    if all(
        isinstance(it, TextPart | ToolCallPart) and not (it.id or it.provider_details)
        for it in response.parts
    ):
        return None
    stored: dict[str, Any] = {name: getattr(response, name) for name in _ORIGIN}
    if any(it in (response.provider_url or "") for it in "@?"):  # It may hold a password.
        del stored["provider_url"]
    if dropped := (response.provider_details or {}).get("input_transformations"):
        stored["provider_details"] = {"input_transformations": dropped}  # Anthropic must go on dropping them.
    stored["parts"] = list(map(_hollow, response.parts))
    return json.dumps(
        to_jsonable_python(stored, exclude_none=True, bytes_mode="base64"), separators=(",", ":")
    )


def _hollow(part: Any) -> Any:
    if isinstance(part, TextPart):
        return replace(part, content=str(len(part.content)), citations=None)
    return replace(part, **_NO_CALL) if isinstance(part, ToolCallPart) else part


def response_of(message: Message, providers: Collection[str]) -> ModelResponse:
    """The reply as its provider sent it, as far as the history still has its text and its calls."""
    response, text = _read(message.reasoning, providers), message.content
    calls = [ToolCallPart(it.name, it.arguments, it.id) for it in message.tool_calls]
    parts: list[Any] = []
    last_text = max((at for at, it in enumerate(response.parts) if isinstance(it, TextPart)), default=None)
    for at, part in enumerate(response.parts):
        if isinstance(part, TextPart):
            length = len(text) if at == last_text else int(part.content)
            if (piece := text[:length]).strip() or part.provider_details:
                parts.append(replace(part, content=piece))
            text = text[length:]
        elif not isinstance(part, ToolCallPart):
            parts.append(part)
        elif calls:
            marks = {name: getattr(part, name) for name in ("id", "provider_name", "provider_details")}
            parts.append(replace(calls.pop(0), **marks))
    return replace(response, parts=[*parts, *([TextPart(text)] if text else []), *calls])


def _read(reasoning: str | None, providers: Collection[str]) -> ModelResponse:
    """Before a deploy the run may have had another provider, or a function. Its reasoning is no use now."""
    with suppress(ValueError):
        if (
            reasoning
            and (found := _RESPONSE.validate_python(json.loads(reasoning))).provider_name in providers
        ):
            return found
    return ModelResponse([])
