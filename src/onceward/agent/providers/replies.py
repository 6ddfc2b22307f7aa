"""Pydantic AI's response as a `Reply`, if it is one."""

import re
from collections.abc import Iterable

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

from onceward.agent.models import ContextOverflow, Reply, ToolCall
from onceward.agent.providers import finish, reasoning
from onceward.agent.providers.conversation import Conversation

_TOKENS_ROUND_A_CALL = 50
_WORD = re.compile(r"[A-Za-z]+|\d{1,3}")  # Nearly every one takes a token or more.


def tokens_of(response: ModelResponse) -> int | None:
    """No call is free, so a server that says 0 did not count."""
    usage = response.usage
    return usage.total_tokens if usage.input_tokens > 0 and not usage.unmeasured_requests else None


def reply_of(response: ModelResponse) -> Reply:
    """Raises `ModelError` if it is no answer. Its cost is left to the caller."""
    details, outline = response.provider_details or {}, reasoning.outline(response)
    text = "".join(it.content for it in response.parts if isinstance(it, TextPart))
    calls = [
        ToolCall(it.tool_call_id, it.tool_name, it.args)
        for it in response.parts
        if isinstance(it, ToolCallPart)
    ]
    size = response.usage.output_tokens
    if outline is None:  # Reasoning that is not sent back takes no room, whether or not it is counted apart.
        most = len(text.encode(errors="replace")) + sum(len(repr(it)) + _TOKENS_ROUND_A_CALL for it in calls)
        size = min(size - response.usage.output_reasoning_tokens, most)
    reply = Reply(text, calls, output_tokens=size if size > 0 else None, reasoning=outline)
    # The provider's own word comes first, since Pydantic AI takes some doubtful ones for good.
    reason = details.get("finish_reason") or response.finish_reason
    if response.finish_reason == "length":
        reason = "length"
    elif response.state != "complete" and reason != "pause_turn":
        reason = response.state
    elif response.finish_reason in ("error", "content_filter") and finish.is_good(reason):
        reason = response.finish_reason
    return finish.finished(reply, str(reason or ""), refusal=details.get("refusal"))


def is_unfinished_stream(response: ModelResponse) -> bool:
    """A connection can end cleanly in mid-reply, and Pydantic AI takes that for the reply's end."""
    details = response.provider_details or {}
    return not (
        details.get("finish_reason") or details.get("refusal") or response.finish_reason == "content_filter"
    )


def is_ollama(response: ModelResponse, fingerprint: object) -> bool:
    return (
        response.provider_name == "ollama"
        or ":11434" in (response.provider_url or "")
        or fingerprint == "fp_ollama"
    )


def require_all_was_read(response: ModelResponse, conversation: Conversation) -> None:
    """Ollama drops the start of a prompt that is too long, and answers as if it had read it."""
    texts: Iterable[str] = (conversation.system, *(it.content for it in conversation.messages))
    words, read = sum(len(_WORD.findall(it)) for it in texts), response.usage.input_tokens
    if 0 < read < 0.9 * words:
        raise ContextOverflow(
            f"read only {read} tokens of a prompt of {words} words: raise Ollama's OLLAMA_CONTEXT_LENGTH, "
            "and give the agent the same max_context_tokens"
        )
