"""Makes the Pydantic AI model that a name, or an SDK's options, stand for."""

import os
from collections.abc import Callable, Collection, Mapping
from inspect import signature
from pkgutil import iter_modules
from typing import Any

import pydantic_ai.models
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.settings import ModelSettings

from onceward.agent.providers import blocking, connections
from onceward.agent.providers.attempts import NO_KEY
from onceward.kernel.errors import InvalidInput

Keywords = dict[str, Any]
_FOR_THE_SDK = ("extra_headers", "extra_query", "extra_body")
_OURS = ("model", "messages", "input", "tools", "system", "stream")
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


def check_settings(settings: Mapping[str, object]) -> None:
    """Pydantic AI ignores what it does not know. A provider's own settings start with its name."""
    known = ModelSettings.__annotations__
    prefixes = tuple(f"{it.name}_" for it in iter_modules(pydantic_ai.models.__path__))
    for name in settings:
        if name not in known and not name.startswith(prefixes):
            raise InvalidInput(
                "invalid-argument", f"{name}= is no model setting: they are {', '.join(known)}"
            )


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
    refuses_tools_in_chat = (provider.model_profile(name) or {}).get(
        "openai_chat_function_tools_require_reasoning_off"
    )
    is_at_openai = is_ours and client.base_url.host == "api.openai.com"
    is_for_chat = (
        keywords.keys() - of_responses
        or "extra_body" in keywords
        or isinstance(keywords.get("tool_choice"), dict)
    )
    if (refuses_tools_in_chat and keywords.get("reasoning_effort") != "none") or (
        is_at_openai and not is_for_chat
    ):
        return OpenAIResponsesModel(
            name, provider=provider, settings=_settings(keywords, of_responses, _AS_SETTINGS)
        )
    as_settings = {it: _AS_SETTINGS[it] for it in ("reasoning_effort", "cache")}
    settings = _settings(keywords, _parameters(client.chat.completions.create), as_settings)
    # Some servers put the usage so far in every chunk. Where only the last has it, this changes nothing.
    profile = OpenAIModelProfile(openai_chat_streaming_repeats_usage_totals=True)
    return OpenAIChatModel(name, provider=provider, settings=settings, profile=profile)


def _anthropic(name: str, client: Any, options: Keywords, keywords: Keywords) -> Model:
    import anthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    is_ours = client is None
    defaults: Keywords = {"cache": False} if "cache_control" in keywords else {}
    if blocking.is_a_blocking_client(client):
        defaults["max_tokens"] = 8192  # Otherwise it is the model's most, which has to be streamed.
    client = _client(anthropic, anthropic.AsyncAnthropic, client, options, keywords)
    if is_ours and not any(getattr(client, it, None) for it in ("api_key", "auth_token", "credentials")):
        raise _no_key("anthropic", name)
    as_settings = {it: it for it in ("max_tokens", "temperature", "top_p", "top_k", "cache")}
    as_settings["thinking"] = "anthropic_thinking"
    settings = _settings(defaults | keywords, _parameters(client.messages.create), as_settings)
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


def _settings(keywords: Keywords, accepted: Collection[str], as_settings: Mapping[str, str]) -> Any:
    """Pydantic AI has to know of those in `as_settings`. The others go into the request untouched."""
    settings, body = {"extra_headers": keywords.get("extra_headers") or {}}, {}
    for name, value in keywords.items():
        if name in as_settings:
            settings[as_settings[name]] = value
        elif name in _OURS and value:
            raise InvalidInput("invalid-argument", f"{name}= is the agent's to set: leave it out")
        elif name not in accepted:
            problem = f"this model's API takes no {name}=; to send it all the same, put it in extra_body="
            raise InvalidInput("invalid-argument", problem)
        elif name not in _FOR_THE_SDK + _OURS:
            body[name] = value
    return settings | {"extra_body": body | (keywords.get("extra_body") or {})}


def _no_key(provider: str, name: str) -> InvalidInput:
    return InvalidInput("invalid-argument", f"{provider}:{name} needs a key: set {provider.upper()}_API_KEY")
