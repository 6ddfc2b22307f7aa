"""The name of an agent that was given none. A server runs only the runs that were started under its name.

It must be the same in every process of one program, and differ between two agents of it. Where those pull
apart, it differs: a run that is left alone can be mended, and one that paid from the wrong account cannot.
"""

from contextlib import suppress
from enum import Enum
from hashlib import sha256
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any
from uuid import UUID

from onceward.agent.definition import Definition
from onceward.agent.tools import wrappers
from onceward.agent.tools.tool import Tool
from onceward.runner.functions import SECRET_NAME

PREFIX = "unnamed-"
_UNGUESSABLE = 20  # Characters. A shorter secret could be found from a digest, so it is left out.


def name_for(definition: Definition) -> str:
    return PREFIX + sha256(ascii(_traits(definition)).encode()).hexdigest()[:10]


def _traits(it: Definition) -> object:
    model_name = getattr(it.model, "name", None)
    return (
        model_name if isinstance(model_name, str) else it.model and _of_a_function(it.model),
        it.system_prompt,
        it.memory,
        [_of_a_tool(it.tools[name]) for name in sorted(it.tools)],
        [(name, _traits(it.agents[name])) for name in sorted(it.agents)],
        sorted(it.nodes.items()),
        list(it.milestones),
    )


def _of_a_tool(tool: Tool[..., Any]) -> object:
    return tool.name, tool.effect_class, bool(tool.approval), _of_a_function(tool)


def _of_a_function(function: Any) -> object:
    """Where it is, and what it is bound to. Its body may be mended, unless that is all that names it."""
    chain = wrappers.layers(function)
    place: object = type(chain[-1]).__qualname__
    if code := getattr(chain[-1], "__code__", None):
        texts = [it for it in code.co_consts if isinstance(it, str)]
        body = (code.co_names, texts) if code.co_name == "<lambda>" else ()
        place = PurePath(code.co_filename).stem, code.co_qualname, body
    return place, _settings(wrappers.given_values(chain), depth=1)


def _settings(values: dict[Any, Any], depth: int) -> list[tuple[str, object]]:
    """Such as an account's name, or that of the client which holds it."""
    found: list[tuple[str, object]] = []
    for name in sorted(it for it in values if type(it) is str):
        kind = type(value := values[name])  # A proxy may fail when it is asked for its class.
        if issubclass(kind, str | int | Enum | UUID | PurePath):
            if len(text := str(value)) >= _UNGUESSABLE or not SECRET_NAME.search(name):
                found.append((name, text))
        elif kind is FunctionType:
            found.append((name, value.__code__.co_qualname))
        elif depth and not issubclass(kind, type | ModuleType):
            with suppress(Exception):
                found.append((name, _settings(value if kind is dict else vars(value), depth - 1)))
    return found
