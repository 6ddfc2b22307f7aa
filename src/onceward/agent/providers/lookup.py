"""Makes the Pydantic AI model that a name, or an SDK's options, stand for."""

import os
from collections.abc import Callable, Collection
from inspect import signature
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model

from onceward.agent.providers import blocking, connections
from onceward.agent.providers.attempts import NO_KEY
from onceward.agent.providers.settings import of_keywords
from onceward.kernel.errors import InvalidInput

Keywords = dict[str, Any]
# Chat Completions' keywords that the Responses API spells otherwise, as Pydantic AI's settings.
_AS_SETTINGS = {
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "reasoning_effort": "openai_reasoning_effort",
    "verbosity": "openai_text_verbosity",
    "store": "openai_store",
    "cache": "cache",
}


def by_name(provider: str, name: str) -> Model:
    if provider in BUILDERS:
        return BUILDERS[provider](name, None, {}, {})
    try:
        return infer_model(f"{provider}:{name}")
    except (UserError, ValueError) as error:
        raise InvalidInput("invalid-argument", f"{provider}:{name} cannot be used: {error}") from None


def _openai(name: str, client: Any, options: Keywords, keywords: Keywords) -> Model:
    import openai
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    if client is None and "api_key" not in options and not os.environ.get("OPENAI_API_KEY"):
        if "base_url" not in options and not os.environ.get("OPENAI_BASE_URL"):
            raise _no_key("openai", name)
        options = options | {"api_key": NO_KEY}
    is_ours = client is None
    client = _client(openai, openai.AsyncOpenAI, client, options, keywords)
    provider = OpenAIProvider(openai_client=client)
    of_responses = _parameters(client.responses.create) | _AS_SETTINGS.keys()
    profile = provider.model_profile(name) or {}
    refuses_tools = profile.get("openai_chat_function_tools_require_reasoning_off")
    needs_responses = refuses_tools and keywords.get("reasoning_effort") != "none"
    is_at_openai = is_ours and client.base_url.host == "api.openai.com"
    if needs_responses or (is_at_openai and _mean_the_same(keywords, of_responses)):
        settings = of_keywords(keywords, of_responses, _AS_SETTINGS)
        return OpenAIResponsesModel(name, provider=provider, settings=settings)
    renamed = {it: _AS_SETTINGS[it] for it in ("reasoning_effort", "cache")}
    settings = of_keywords(keywords, _parameters(client.chat.completions.create), renamed)
    # Some servers put the usage so far in every chunk. Where only the last has it, this changes nothing.
    counting = OpenAIModelProfile(openai_chat_streaming_repeats_usage_totals=True)
    return OpenAIChatModel(name, provider=provider, settings=settings, profile=counting)


def _mean_the_same(keywords: Keywords, of_responses: Collection[str]) -> bool:
    """To the Responses API as to Chat Completions, for which they may have been written."""
    names_a_tool = isinstance(keywords.get("tool_choice"), dict)
    return all(it in of_responses and it != "extra_body" for it in keywords) and not names_a_tool


def _anthropic(name: str, client: Any, options: Keywords, keywords: Keywords) -> Model:
    import anthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    is_ours = client is None
    is_blocking = blocking.is_a_blocking_client(client)
    client = _client(anthropic, anthropic.AsyncAnthropic, client, options, keywords)
    if is_ours and not any(getattr(client, it, None) for it in ("api_key", "auth_token", "credentials")):
        raise _no_key("anthropic", name)
    renamed = {it: it for it in ("max_tokens", "temperature", "top_p", "top_k", "cache")}
    renamed["thinking"] = "anthropic_thinking"
    settings = of_keywords(keywords, _parameters(client.messages.create), renamed)
    if "cache_control" in keywords:
        settings.setdefault("cache", False)
    if is_blocking:
        settings.setdefault("max_tokens", 8192)  # Otherwise it is the model's most, which has to be streamed.
        if "cache" not in settings:  # It may be Bedrock's or Vertex's, which cache only marked blocks.
            settings |= {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client), settings=settings)


BUILDERS: dict[str, Callable[[str, Any, Keywords, Keywords], Model]] = {
    "openai": _openai,
    "anthropic": _anthropic,
}


def _client(sdk: Any, kind: Callable[..., Any], given: Any, options: Keywords, keywords: Keywords) -> Any:
    query = keywords.get("extra_query")
    if given is None:
        http = connections.for_each_loop(sdk.DefaultAsyncHttpxClient)
        try:
            return kind(**options, http_client=http, default_query=query)
        except getattr(sdk, "CredentialsError", ()) as error:
            raise InvalidInput("invalid-argument", f"set {sdk.__name__.upper()}_API_KEY: {error}") from None
    if blocking.is_a_blocking_client(given):
        return kind(**blocking.options_for(given, sdk), default_query=query)
    if not hasattr(given, "with_options"):
        raise InvalidInput("invalid-argument", f"client= takes a client of the {sdk.__name__} SDK")
    return given.with_options(default_query=query) if query else given


def _parameters(create: Callable[..., object]) -> set[str]:
    return set(signature(create).parameters)


def _no_key(provider: str, name: str) -> InvalidInput:
    return InvalidInput("invalid-argument", f"{provider}:{name} needs a key: set {provider.upper()}_API_KEY")
