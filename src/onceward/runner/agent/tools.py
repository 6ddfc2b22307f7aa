"""`tool`: a function that a model may call, and what the kernel must know to run it safely."""

import json
import re
from collections.abc import Callable, Mapping
from functools import update_wrapper
from hashlib import sha256
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from attrs import define, field

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import parse_amounts
from onceward.kernel.authority.requests import EFFECT_CLASSES
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.errors import InvalidInput

P = ParamSpec("P")
R = TypeVar("R")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What every provider accepts.


class ToolError(Exception):
    """The tool certainly failed and changed nothing. The model is shown the message, and the run goes on.

    Any other exception leaves an irreversible effect in doubt, and the run waits for a person.
    """


@define
class ToolContext:
    """A tool that has a parameter of this type is given one. The model never sees that parameter."""

    idempotency_key: str  # The same on every attempt at this call, and on no other call in the store.
    run_id: str = ""
    call_id: str = ""
    usage: dict[str, float] = field(factory=dict)

    def report_usage(self, **amounts: float) -> None:
        """Add to what this call is charged, whether it then returns or raises."""
        parse_amounts("usage", amounts)
        for name, amount in amounts.items():
            self.usage[name] = self.usage.get(name, 0) + amount


class Options(TypedDict, total=False):
    name: str
    description: str
    approval: bool
    repeatable: bool
    effect_class: EffectClass
    reserve: Mapping[str, float]
    probe: Callable[..., Any]


class Tool(Generic[P, R]):
    """Calling it calls the plain function. An agent uses `check`, and then `invoke`."""

    def __init__(self, function: Callable[P, R], **options: Unpack[Options]):
        from onceward.runner.agent.signatures import Signature

        if isinstance(function, Tool):  # Renaming a tool must not drop its need for approval.
            options, function = function._options | options, function.function
        if not callable(function):
            inputs.reject("a tool", "a function", function)
        inputs.mapping("a tool's options", options, tuple(Options.__annotations__))
        update_wrapper(self, function, updated=())
        self.function: Callable[P, R] = function
        self.name = _checked_name(options.get("name", getattr(function, "__name__", None)))
        self._options: Options = options
        self._signature = Signature(self.name, function, ToolContext)
        self.description = options.get("description", self._signature.description)
        self.parameters = self._signature.schema
        self.repeatable = inputs.flag("repeatable", options.get("repeatable", False))
        self.approval = inputs.flag("approval", options.get("approval", False))
        self.reserve = dict(inputs.mapping("reserve", options.get("reserve", {})))
        parse_amounts("reserve", self.reserve)
        self.probe = options.get("probe")
        self.effect_class = _checked_class(options.get("effect_class"), self.probe)
        if self.probe is not None:
            self._signature.require_same(self.probe, "its probe")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """A decorated method is a tool of its instance."""
        if instance is None or not self._signature.is_method:
            return self
        return Tool(self.function.__get__(instance, owner), **self._options)

    def check(self, arguments: object) -> dict[str, Any]:
        """The model's arguments, an object or its JSON, as the types that the function declares.

        Raises `ToolError` with a message that the model can act on.
        """
        try:
            return self._signature.parse(arguments)
        except ValueError as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}") from None

    def with_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The model's arguments, and then each default that it left out, as JSON. Raises `ToolError`."""
        self.check(arguments)
        stated = self.parameters["properties"].items()
        return arguments | {k: it["default"] for k, it in stated if k not in arguments and "default" in it}

    def identity(self, arguments: dict[str, Any]) -> str:
        """A digest that two calls share if they mean the same. Raises `ToolError`."""
        meant = json.dumps([self.name, self.with_defaults(arguments)], sort_keys=True)
        return sha256(meant.encode()).hexdigest()

    def invoke(self, checked: Mapping[str, Any], context: ToolContext) -> R:
        """What the function returns, which for an async one is yet to be awaited."""
        call: Callable[..., R] = self.function
        return call(**checked, **dict.fromkeys(self._signature.injected, context))

    def invoke_probe(self, checked: Mapping[str, Any], context: ToolContext) -> Any:
        """A probe takes the tool's own parameters, and returns True, False, `Happened(value)` or None."""
        if self.probe is None:
            return None
        return self.probe(**checked, **dict.fromkeys(self._signature.injected, context))

    def __repr__(self) -> str:
        return f"<Tool {self.name}, {self.effect_class}{', needs approval' * self.approval}>"


@overload
def tool(function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Make a tool of a plain or async function. Its schema comes from its type hints and docstring.

    name, description: what the model is told, if not the function's name and docstring.
    approval: each call waits for a person.
    repeatable: the same call, asked for again, is meant to run again.
    effect_class: "irreversible" unless said. Only a "pure" or "idempotent-keyed" call is ever repeated.
    reserve: budget that must be free for a call to start, such as {"tokens": 500}.
    probe: says whether a call that is in doubt happened, which makes the tool "probeable".
    """
    if function is None:
        return lambda function: Tool(function, **options)
    return Tool(function, **options)


def result_text(value: object) -> str:
    """What the model is shown of a tool's return value. It never raises: by now the tool has run."""
    from pydantic_core import to_json

    if isinstance(value, str):
        return value
    try:
        return to_json(value, inf_nan_mode="constants", serialize_unknown=True).decode()
    except Exception as error:
        return f"[The tool ran, but its {type(value).__name__} result could not be encoded: {error}]"


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        inputs.reject("a tool's name", "1 to 64 letters, digits, `_` or `-` (set it with name=)", name)
    return name


def _checked_class(stated: object, probe: object) -> EffectClass:
    if probe is not None and not callable(probe):
        inputs.reject("probe", "a function", probe)
    default = "irreversible" if probe is None else "probeable"
    chosen: EffectClass = inputs.one_of("effect_class", default if stated is None else stated, EFFECT_CLASSES)
    if (chosen == "probeable") != (probe is not None):
        raise InvalidInput("invalid-argument", 'effect_class="probeable" and probe= need each other')
    return chosen
