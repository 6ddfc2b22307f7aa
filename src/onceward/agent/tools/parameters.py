"""What a tool takes, whether type hints or a JSON Schema say so."""

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isfinite
from typing import Any, NoReturn

from pydantic_core import from_json

from onceward.agent.tools import wrappers
from onceward.kernel.errors import InvalidInput

Problem = tuple[tuple[int | str, ...], str]
MISSING, UNKNOWN = "required, but missing", "no such argument"
MAX_PROBLEMS_SHOWN = 8
BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Misfit(ValueError):
    """Arguments that do not fit, and each place where they do not."""

    def __init__(self, problems: Sequence[Problem], names: Sequence[str]):
        super().__init__(f"{listed(problems)}. Send one JSON object with {', '.join(names) or 'no members'}.")
        self.problems = problems


class Parameters(ABC):
    """`names` are the model's to give. The `injected` ones are the host's, and bound ones are fixed."""

    description: str
    schema: dict[str, Any]
    names: list[str]
    injected: list[str]
    defaults: dict[str, Any]  # Those that are constants.
    is_method = False

    def __init__(self, name: str, function: Callable[..., Any]):
        self._name, self._chain = name, wrappers.layers(function)
        self._bound = wrappers.bound_values(self._chain)

    @abstractmethod
    def parse(self, arguments: object, written: object = None) -> dict[str, Any]:
        """Raises `ValueError`, as do `with_defaults` and `meanings`."""

    @abstractmethod
    def with_defaults(self, arguments: object) -> dict[str, Any]: ...

    @abstractmethod
    def meanings(self, arguments: object) -> list[object]:
        """With today's defaults, and as written."""

    def extras_for(self, other: Callable[..., Any], role: str) -> dict[str, Any]:
        """The bound values that `other` takes. It must take all the other parameters."""
        names = [*self.names, *self.injected]
        signature, extras = inspect.signature(other), _taken_by(other, self._bound)
        try:  # What a method's probe needs is known once the method is bound.
            (signature.bind_partial if self.is_method else signature.bind)(**dict.fromkeys(names), **extras)
        except TypeError:
            self._refuse(f"{role} must take the same parameters ({', '.join(names)})")
        return extras

    def picking(self, other: Callable[..., Any], role: str) -> Callable[[Mapping[str, Any]], Any]:
        """`other`, as a function of a call's arguments. It names those that it wants."""
        if inspect.iscoroutinefunction(other):
            self._refuse(f"{role} must be a plain function, not an async one")
        known = [*self.names, *self.injected, *self._bound]
        try:
            signature = inspect.signature(other)
            needed = {it.name: None for it in signature.parameters.values() if _is_needed(it)}
            if not self.is_method:
                signature.bind(**{name: None for name in needed if name in known})
        except (TypeError, ValueError):
            self._refuse(f"{role} must name its parameters as the tool does ({', '.join(self.names)})")
        return lambda given: other(**needed | _taken_by(other, {**self._bound, **given}))

    def _refuse(self, problem: str) -> NoReturn:
        refuse(self._name, problem)


def _is_needed(parameter: inspect.Parameter) -> bool:
    return parameter.kind in BY_NAME and parameter.default is parameter.empty


def _taken_by(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    taken, own = inspect.signature(function).parameters, wrappers.bound_values(wrappers.layers(function))
    takes_any = any(it.kind is it.VAR_KEYWORD for it in taken.values())
    return {
        name: value
        for name, value in values.items()
        if name not in own and (name in taken or (takes_any and name not in ("self", "cls")))
    }


def refuse(name: str, problem: str) -> NoReturn:
    raise InvalidInput("invalid-argument", f"{name} cannot be a tool: {problem}") from None


def as_json(arguments: object) -> str:
    try:
        return arguments if isinstance(arguments, str) else json.dumps({} if arguments is None else arguments)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"they are not JSON: {error}") from None


def decoded(arguments: object) -> Any:
    text = as_json(arguments)
    try:
        return from_json(text.strip().encode(errors="surrogatepass") or b"{}")
    except ValueError as error:
        raise ValueError(f"Invalid JSON: {error}. Send one JSON object.") from None


def not_finite(value: object, path: tuple[int | str, ...] = ()) -> Iterator[Problem]:
    if isinstance(value, float) and not isfinite(value):
        yield path, "Input should be a finite number"
    elif isinstance(value, dict | list):
        for key, it in value.items() if isinstance(value, dict) else enumerate(value):
            yield from not_finite(it, (*path, key))


def listed(problems: Sequence[Problem], whole: str = "the arguments") -> str:
    return "; ".join(
        f"{'.'.join(map(str, path))[:200] or whole}: {text}" for path, text in problems[:MAX_PROBLEMS_SHOWN]
    )
