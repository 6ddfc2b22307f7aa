"""`tool`: a function that a model may call, and what the kernel must know to run it safely."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial, update_wrapper
from hashlib import sha256
from itertools import takewhile
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, cast, overload

from onceward.agent.tools import entries, wrappers
from onceward.guard.forms import Form
from onceward.guard.function import checked_key, id_of, is_the_default, storable
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, parse_amounts
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.errors import InvalidInput
from onceward.runner.functions import ToolContext, ToolError, checked_class

if TYPE_CHECKING:
    from onceward.agent.tools.parameters import Parameters

P = ParamSpec("P")
R = TypeVar("R")
Value = TypeVar("Value")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # What every provider accepts.


class Options(TypedDict, total=False):
    name: str
    description: str
    parameters: Mapping[str, Any]
    approval: bool | Callable[..., bool]
    key: Callable[..., object] | None
    repeatable: bool
    effect_class: EffectClass
    reserve: Mapping[str, Amount]
    probe: Callable[..., Any]
    timeout: float | None


class _ByType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        """A proxy claims the class of what it wraps. Taken for that tool, its own code would not run."""
        return issubclass(type(instance), cls)


class Tool(Generic[P, R], metaclass=_ByType):
    """Calling it calls the plain function. An agent uses `check`, and then `invoke`.

    It has the options of each tool that `function` wraps, unless it is given others.
    """

    # Slots, since `functools.wraps` copies `__dict__` over a wrapper's own attributes.
    __slots__ = (
        *("function", "name", "description", "approval", "repeatable", "reserve", "probe", "effect_class"),
        *("timeout", "key", "_asks", "_key"),
        *("_options", "_signature", "_own", "_probe", "_is_of_class", "__dict__", "__weakref__"),
    )
    _onceward_tool: object = None

    def __init__(self, function: Callable[P, R], **options: Unpack[Options]):
        inputs.mapping("a tool's options", options, tuple(Options.__annotations__))
        self._is_of_class: bool = isinstance(function, classmethod)
        if isinstance(function, classmethod):
            function = function.__func__
        if isinstance(function, Tool):  # Renaming a tool must not drop its need for approval.
            self._is_of_class |= function._is_of_class
            options, function = function._options | options, function.function
        if not callable(function):
            inputs.reject("a tool", "a function", function)
        chain = wrappers.layers(function)
        wrapped = [it for it in chain if isinstance(it, Tool)]
        self._options: Options = wrapped[0]._options | options if wrapped else options
        self._own: list[Tool[..., Any]] = [self, *wrapped]
        self.function: Callable[P, R] = function
        update_wrapper(self, function, updated=())
        self._onceward_tool = self
        self._take(self._options, _default_name(chain))
        vars(self).setdefault("__name__", self.name)
        self._refuse_hidden(wrappers.passed_in(chain))
        self._signature = _parameters(self.name, function, self._options.get("parameters"))
        self.description = self._options.get("description", self._signature.description)
        self._probe = self.probe and partial(
            self.probe, **self._signature.extras_for(self.probe, "its probe")
        )
        self._asks = callable(self.approval) and self._signature.picking(self.approval, "its approval")
        self._key = self.key and self._signature.picking(self.key, "its key")

    @staticmethod
    def from_schema(function: Callable[..., Value], /, **options: Unpack[Options]) -> "Tool[..., Value]":
        """A tool whose `parameters` are a JSON Schema. `function` gets the checked arguments by name."""
        inputs.mapping("parameters", options.get("parameters"))
        return Tool(function, **options)

    def _take(self, options: Options, default_name: object) -> None:
        self.name = _checked_name(options.get("name", default_name))
        self.approval = options.get("approval", False)
        if not (isinstance(self.approval, bool) or callable(self.approval)):
            inputs.reject("approval", "True or False, or a function of the tool's parameters", self.approval)
        self.repeatable = inputs.flag("repeatable", options.get("repeatable", False))
        self.reserve = dict(inputs.mapping("reserve", options.get("reserve", {})))
        parse_amounts("reserve", self.reserve)
        self.probe = options.get("probe")
        self.effect_class = checked_class(options.get("effect_class"), self.probe)
        self.timeout = _checked_timeout(options.get("timeout"))
        self.key = options.get("key")
        if self.key is not None and not callable(self.key):
            inputs.reject("key", "a function of the tool's parameters", self.key)
        if self.key and (self.repeatable or self.effect_class == "pure"):
            raise InvalidInput(
                "invalid-argument", "a tool with a key runs once: it is not pure, or repeatable"
            )

    def _refuse_hidden(self, held: Iterable[object]) -> None:
        for it in held:
            if isinstance(it, Tool) and entries.gate_of(it) and not entries.stands_for(self._own, it):
                problem = f"{self.name} wraps {it.name}, and would hide that it {entries.gate_of(it)}"
                raise InvalidInput("invalid-argument", f"{problem}: use functools.wraps or functools.partial")

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of its arguments."""
        self.require_bound()
        return self._signature.schema

    def require_bound(self) -> None:
        """A method is declared a tool in its class, but cannot be offered without its instance."""
        if self._signature.is_method:
            raise InvalidInput("invalid-argument", self._unbound())

    def _unbound(self) -> str:
        return f"{self.name} is a method: take it from an instance, as in `instance.{self.name}`"

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, entries.enter(self, args, kwargs))

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """A decorated method is a tool of its instance, and a class method is one of its class."""
        if self._is_of_class:
            return Tool(MethodType(self, owner or type(instance)))
        if instance is None or not self._signature.is_method:
            return self
        return Tool(MethodType(self, instance))

    def check(self, arguments: object, written: object = None) -> dict[str, Any]:
        """The model's arguments, an object or its JSON, as the types that the function declares.

        If they came from `with_defaults`, `written` is what they were before. A nested model then knows which
        of its fields were stated, as `model_dump(exclude_unset=True)` must.
        Raises `ToolError` with a message that the model can act on.
        """
        return self._read(partial(self._signature.parse, written=written), arguments)

    def with_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as written, with each omitted default that JSON can state. Raises `ToolError`."""
        return self._read(self._signature.with_defaults, arguments)

    def identities(self, arguments: dict[str, Any]) -> list[str]:
        """Calls share one of these if they mean the same, or are written the same. Raises `ToolError`.

        The second kind survives a deploy that changes a default. `arguments` are from before `with_defaults`.
        """
        texts = [
            json.dumps([self.name, it], sort_keys=True)
            for it in self._read(self._signature.meanings, arguments)
        ]
        return [sha256(it.encode()).hexdigest() for it in dict.fromkeys(texts)]

    def needs_approval(self, checked: Mapping[str, Any], context: ToolContext) -> bool:
        """Only a plain False lets a call through. Raises whatever the predicate does."""
        return (self._asks(self._given(checked, context)) if self._asks else self.approval) is not False

    def under_its_key(
        self, checked: Mapping[str, Any], stated: Collection[str], context: ToolContext
    ) -> tuple[str, Any, Any]:
        """As `Guard` knows the call: its id, and its arguments without their defaults and with them."""
        assert self._key is not None
        where, form = f"the key of {self.name}", partial(Form, f"an argument of {self.name}")
        named = Form(where, self._key(self._given(checked, context)), with_defaults=False)
        key = checked_key(where, named, is_stated=True)
        usual = self._signature.defaults
        own = {
            name: it
            for name, it in checked.items()
            if name in stated and not (name in usual and is_the_default(form, name, it, usual[name]))
        }
        return id_of(self.name, key), storable(form(own, with_defaults=False)), storable(form(checked))

    def does_the_same_as(self, other: "Tool[..., Any]") -> bool:
        """Whether both run the same code, under whatever wrappers, with no plain setting that differs."""
        return self.function == other.function or wrappers.essence(self.function) == wrappers.essence(
            other.function
        )

    def _read(self, read: Callable[[object], Value], arguments: object) -> Value:
        try:
            return read(arguments)
        except ValueError as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}") from error.__cause__

    def invoke(self, checked: Mapping[str, Any], context: ToolContext) -> R:
        """What the function returns, which for an async or lazy one is yet to be finished."""
        if self._signature.is_method:
            raise ToolError(self._unbound())
        return cast(R, entries.Watch(self.name, self.function, self._own).run(self._given(checked, context)))

    def invoke_probe(self, checked: Mapping[str, Any], context: ToolContext) -> Any:
        """A probe takes the tool's own parameters, and returns True, False, `Happened(value)` or None."""
        if self._probe is None:
            return None
        return entries.Watch(f"the probe of {self.name}", self._probe, []).run(self._given(checked, context))

    def _given(self, checked: Mapping[str, Any], context: ToolContext) -> dict[str, Any]:
        return {**checked, **dict.fromkeys(self._signature.injected, context)}

    def __repr__(self) -> str:
        return f"<Tool {self.name}, {self.effect_class}{', needs approval' * bool(self.approval)}>"


@overload
def tool(function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Make a tool of a plain or async function. Its schema comes from its type hints and docstring.

    name, description: what the model is told, if not the function's name and docstring.
    approval: each call waits for a person, or each for which this function does not return False.
    key: a function of its parameters. It runs once for each value, across all runs and `Guard`.
    repeatable: the same call, asked for again, is meant to run again.
    effect_class: "irreversible" unless said. Only a "pure" or "idempotent-keyed" call is ever repeated.
    reserve: budget that must be free for a call to start, such as {"tokens": 500}.
    probe: says whether a call that is in doubt happened, which makes the tool "probeable".
    timeout: the seconds that a run waits for one call.
    """
    if function is None:
        return lambda function: Tool(function, **options)
    return Tool(function, **options)


def _parameters(name: str, function: Callable[..., Any], schema: Mapping[str, Any] | None) -> "Parameters":
    """Each library is loaded only once a tool needs it."""
    if schema is None:
        from onceward.agent.tools.signatures import Signature

        return Signature(name, function)
    from onceward.agent.tools.schemas import Schema

    return Schema(name, function, schema)


def _default_name(chain: list[Any]) -> object:
    """A partial has no name, so neither has what wraps it. Then that of a tool inside it serves."""
    names = [getattr(it, "__name__", None) for it in takewhile(lambda it: not isinstance(it, Tool), chain)]
    return chain[len(names)].name if len(names) < len(chain) and not all(names) else names[0]


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        inputs.reject("a tool's name", "1 to 64 letters, digits, `_` or `-` (set it with name=)", name)
    return name


def _checked_timeout(timeout: object) -> float | None:
    if timeout is None:
        return None
    return inputs.seconds("timeout", timeout) or inputs.reject("timeout", "more than 0, or None", timeout)
