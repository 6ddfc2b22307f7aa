"""Whose run it is. A server takes only the runs that were started under its agent's name.

An agent that was given none gets a digest, which must differ between two agents of one program. A run that is
left alone can be mended, and one that paid from the wrong account cannot.
"""

from contextlib import suppress
from enum import Enum
from hashlib import sha256
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from attrs import evolve

from onceward.agent.definition import Definition
from onceward.agent.tools import wrappers
from onceward.runner.functions import SECRET_NAME

PREFIX = "unnamed-"
_UNGUESSABLE = 20  # Characters. A shorter secret could be found from a digest, so it is left out.


class Identity:
    def __init__(self, definition: Definition, name: str | None):
        self._definition, self._is_unnamed = definition, name is None
        self.name = _name_for(definition) if name is None else name
        _defined[self] = None

    def owns(self, name: str | None) -> bool:
        """With no name, also what it was before a deploy that kept its tools, or did nothing but add one."""
        if name == self.name or not (name and self._is_unnamed):
            return name == self.name
        tools = self._definition.tools
        has_its_tools = bool(tools) and name.rpartition("-")[0] == self.name.rpartition("-")[0]
        with_one_less = (
            evolve(self._definition, tools={it: tools[it] for it in tools if it != new}) for new in tools
        )
        is_another_agent = any((it := reference()) and it.name == name for reference in _defined.keyrefs())
        return not is_another_agent and (has_its_tools or name in map(_name_for, with_one_less))


_defined: WeakKeyDictionary[Identity, None] = WeakKeyDictionary()  # In this process.


def _name_for(it: Definition) -> str:
    parts = (sha256(ascii(part).encode()).hexdigest()[:8] for part in (_reach(it), _manner(it)))
    return PREFIX + "-".join(parts)


def _reach(it: Definition) -> object:
    """What it can act on."""
    tools = [
        (name, own.effect_class, bool(own.approval), _of_a_function(own))
        for name, own in sorted(it.tools.items())
    ]
    return tools, it.memory, [(name, _reach(it.agents[name])) for name in sorted(it.agents)]


def _manner(it: Definition) -> object:
    model_name = getattr(it.model, "name", None)
    return (
        model_name if isinstance(model_name, str) else it.model and _of_a_function(it.model),
        it.system_prompt,
        [_manner(it.agents[name]) for name in sorted(it.agents)],
        sorted(it.nodes.items()),
        list(it.milestones),
    )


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
            text = hex(value) if kind is int and value.bit_length() > 64 else str(value)  # `str` has a limit.
            if len(text) >= _UNGUESSABLE or not SECRET_NAME.search(name):
                found.append((name, text))
        elif kind is FunctionType:
            found.append((name, value.__code__.co_qualname))
        elif depth and not issubclass(kind, type | ModuleType):
            with suppress(Exception):
                found.append((name, _settings(value if kind is dict else vars(value), depth - 1)))
    return found
