"""From a user's keywords to Pydantic AI's model settings."""

from collections.abc import Collection, Mapping, Sequence
from pkgutil import iter_modules
from typing import Any

import pydantic_ai.models
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from onceward.kernel.errors import InvalidInput

Settings = dict[str, Any]
_FOR_THE_SDK = ("extra_headers", "extra_query", "extra_body")
_THE_AGENTS = ("model", "messages", "input", "tools", "system", "stream")
_ABOUT_TOOLS = ("tool_choice", "parallel_tool_calls")


def check(settings: Mapping[str, object]) -> None:
    """Pydantic AI ignores what it does not know. A provider's own settings start with its name."""
    known = ModelSettings.__annotations__
    prefixes = tuple(f"{it.name}_" for it in iter_modules(pydantic_ai.models.__path__))
    for name in settings:
        if name not in known and not name.startswith(prefixes):
            problem = f"{name}= is no model setting: they are {', '.join(known)}"
            raise InvalidInput("invalid-argument", problem)


def of_keywords(keywords: Mapping[str, Any], accepted: Collection[str], renamed: Mapping[str, str]) -> Any:
    """Pydantic AI has to know of those that are `renamed`. The others go into the request untouched."""
    settings, body = {"extra_headers": keywords.get("extra_headers") or {}}, {}
    for name, value in keywords.items():
        if name in renamed:
            settings[renamed[name]] = value
        elif name in _THE_AGENTS and value:
            raise InvalidInput("invalid-argument", f"{name}= is the agent's to set: leave it out")
        elif name not in accepted:
            problem = f"this model's API takes no {name}=; to send it all the same, put it in extra_body="
            raise InvalidInput("invalid-argument", problem)
        elif name not in _FOR_THE_SDK + _THE_AGENTS:
            body[name] = value
    return settings | {"extra_body": body | (keywords.get("extra_body") or {})}


def in_force(models: Sequence[Model], stated: Mapping[str, Any]) -> Settings:
    """What is stated comes first, then a model's own, and then our defaults."""
    own: Settings = {name: value for it in models for name, value in (it.settings or {}).items()}
    defaults: Settings = {"cache": True}
    if any(kind.__name__ == "OpenAIResponsesModel" for it in models for kind in type(it).__mro__):
        defaults["openai_store"] = False  # Otherwise OpenAI keeps a copy that erasing a run cannot reach.
    if len(models) > 1:  # Each of a fallback's models applies its own.
        return {name: it for name, it in defaults.items() if name not in own} | dict(stated)
    return defaults | own | dict(stated)


def without_tools(settings: Settings) -> Settings:
    """Those about tools are refused in a request that offers none."""
    settings = settings | {"tool_choice": None}
    if isinstance(body := settings.get("extra_body"), dict):
        settings["extra_body"] = {name: it for name, it in body.items() if name not in _ABOUT_TOOLS}
    return settings
