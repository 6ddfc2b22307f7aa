"""A request in Pydantic AI's terms, and the concessions that get a refused history accepted."""

import re
from collections.abc import Collection, Sequence
from typing import Any, Literal

from attrs import evolve
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from onceward.agent.images import Image
from onceward.agent.models import Message, ToolSpec
from onceward.agent.providers import reasoning
from onceward.agent.providers.conversation import Conversation

# A history is for good, so a run whose history is refused would otherwise never go on.
Concession = Literal["without reasoning", "without earlier images", "with a reply after each result"]
_CALLED_FOR_BY: dict[Concession, str] = {
    "without reasoning": r"signature|encrypted.content|bound to a different|thinking.{0,40}block",
    "without earlier images": r"image|vision|multi.?modal",
    "with a reply after each result": r"role .?user.? after role .?tool|roles must alternate",
}


def concession_for(
    refusal: str, conversation: Conversation, made: Collection[Concession]
) -> Concession | None:
    """One that the refusal asks for, and that changes what is sent."""
    applies: dict[Concession, bool] = {
        "without reasoning": any(it.reasoning for it in conversation.messages),
        "without earlier images": any(
            it.images for it in conversation.messages[: _newest_prompt(conversation.messages)]
        ),
        "with a reply after each result": any(it.role == "tool" for it in conversation.messages),
    }
    asked = (it for it, words in _CALLED_FOR_BY.items() if re.search(words, refusal, re.IGNORECASE))
    return next((it for it in asked if applies[it] and it not in made), None)


def parameters(tools: Sequence[ToolSpec]) -> ModelRequestParameters:
    """Not strict, which would change the schemas. The agent checks arguments itself."""
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=it.name,
                description=it.description,
                parameters_json_schema={"type": "object", "properties": {}, **(it.parameters or {})},
                strict=False,
            )
            for it in tools
        ]
    )


def tools_called_in(conversation: Conversation) -> list[ToolSpec]:
    names = {call.name for it in conversation.messages for call in it.tool_calls}
    return [ToolSpec(it, "", {}) for it in sorted(names)]


def messages(
    conversation: Conversation, made: Collection[Concession], providers: Collection[str]
) -> list[ModelMessage]:
    sent: list[ModelMessage] = []
    parts: list[ModelRequestPart] = [SystemPromptPart(conversation.system)] if conversation.system else []
    names: dict[str | None, str] = {}
    for message in _conceding(conversation.messages, made):
        content = [message.content] * bool(message.content)
        images = [BinaryContent(it.data, media_type=it.media_type) for it in message.images]
        whole: Any = [*content, *images] if images else message.content
        if message.role == "assistant":
            sent += [ModelRequest(parts)] if parts else []
            sent.append(reasoning.response_of(message, providers))
            parts, names = [], {it.id: it.name for it in message.tool_calls}
        elif message.role == "tool":
            outcome: Literal["failed", "success"] = "failed" if message.is_error else "success"
            call_id = message.tool_call_id or ""
            parts.append(ToolReturnPart(names[call_id], whole, call_id, outcome=outcome))
        else:
            parts.append(UserPromptPart(whole))
    return [*sent, ModelRequest(parts)]


def _newest_prompt(history: Sequence[Message]) -> int:
    """Where the user's messages at the end begin. If their images are refused, the user has to be told."""
    return max((at + 1 for at, it in enumerate(history) if it.role != "user"), default=0)


def _conceding(history: list[Message], made: Collection[Concession]) -> list[Message]:
    if "without reasoning" in made:
        history = [evolve(it, reasoning=None) for it in history]
    if "without earlier images" in made:
        note = "\n[The images here are left out: the model's provider refused them.]"
        newest = _newest_prompt(history)
        history = [
            evolve(it, content=it.content + note, images=()) if it.images and at < newest else it
            for at, it in enumerate(history)
        ]
    return _with_replies_after_results(history) if "with a reply after each result" in made else history


def _with_replies_after_results(history: list[Message]) -> list[Message]:
    """Mistral's models, wherever they are served, take no user message straight after a result.

    Chat Completions has no images in a result, so those make such a message too.
    """
    spaced: list[Message] = []
    shown: list[Image] = []
    for message, following in zip(history, [*history[1:], None], strict=True):
        if message.role != "tool":
            spaced.append(message)
            continue
        spaced.append(evolve(message, images=()))
        shown += message.images
        if (role := following and following.role) == "user" or (shown and role != "tool"):
            spaced.append(Message("assistant", "OK"))
            spaced += [Message("user", "[The images in those results]", images=shown)] if shown else []
            shown = []
    return spaced
