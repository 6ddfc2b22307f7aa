"""A guarded function's parameters: what its callers see, and what its key, probe and the rest are given."""

import inspect
from collections.abc import Callable, Mapping
from inspect import BoundArguments, Parameter, Signature
from typing import Any, NoReturn, get_args

from onceward.kernel.errors import InvalidInput
from onceward.runner.functions import ToolContext

Hook = Callable[[BoundArguments, ToolContext | None], Any]
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Parameters:
    def __init__(self, name: str, function: Callable[..., Any]):
        self._name = name
        self.whole = self._signature_of(function, "its signature")
        self.injected = _contexts_of(self.whole)
        self.public = _without(self.whole, *self.injected)
        first = next(iter(self.public.parameters), None)
        self.receiver = (first,) if first in ("self", "cls") else ()

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> BoundArguments:
        try:
            bound = self.public.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}() {error}") from None
        bound.apply_defaults()
        return bound

    def hook(self, role: str, function: Callable[..., Any], *, has_a_context: bool = False) -> Hook:
        """It takes any of the parameters by their names, or else all of them, with or without `self`."""
        signature = self._signature_of(function, f"the signature of its {role}")
        named_alike = [it for it in self.injected if it in signature.parameters]
        contexts = [*_contexts_of(signature), *named_alike] if has_a_context else []
        taken = _without(signature, *contexts).parameters.values()
        names = [it.name for it in taken if it.name in self.public.parameters]
        if all(it.kind in _BY_NAME and (it.name in names or it.default is not it.empty) for it in taken):
            return lambda bound, context: function(
                **{it: bound.arguments[it] for it in names}, **dict.fromkeys(contexts, context)
            )
        choices = self.public, _without(self.public, *self.receiver)
        if not (fitting := [it for it in choices if _fits(it, _without(signature, *contexts))]):
            known = ", ".join(self.public.parameters)
            self.refuse(f"its {role} must take its parameters, or some of them by name: {known}")
        return lambda bound, context: call(
            function, fitting[0], bound.arguments, **dict.fromkeys(contexts, context)
        )

    def refuse(self, problem: str) -> NoReturn:
        raise InvalidInput("invalid-argument", f"{self._name} cannot be guarded: {problem}") from None

    def _signature_of(self, function: Callable[..., Any], what: str) -> Signature:
        try:
            return inspect.signature(function)
        except (TypeError, ValueError, NameError) as error:
            self.refuse(f"{what} cannot be read: {error}")


def call(
    function: Callable[..., Any], signature: Signature, arguments: Mapping[str, Any], /, **more: object
) -> Any:
    """With those of `arguments` that `signature` names."""
    bound = BoundArguments(signature, arguments)  # type: ignore[arg-type]
    return function(*bound.args, **bound.kwargs, **more)


def _contexts_of(signature: Signature) -> list[str]:
    def is_a_context(hint: object) -> bool:
        if isinstance(hint, str):  # The others' hints may name what only a type checker imports.
            return hint.removesuffix(" | None").rpartition(".")[2] == ToolContext.__name__
        return any(it is ToolContext for it in (hint, *get_args(hint)))

    return [it.name for it in signature.parameters.values() if is_a_context(it.annotation)]


def _without(signature: Signature, *names: str) -> Signature:
    return signature.replace(parameters=[it for it in signature.parameters.values() if it.name not in names])


def _fits(given: Signature, taken: Signature) -> bool:
    """By position, unless one of the function's names would then stand for another."""
    pairs = zip(given.parameters, taken.parameters.values(), strict=False)
    if any(it.name != own and it.name in given.parameters and it.kind in _BY_POSITION for own, it in pairs):
        return False
    parameters = given.parameters.values()
    is_open = any(it.kind in VARIADIC for it in parameters)
    try:
        (taken.bind_partial if is_open else taken.bind)(
            *[None for it in parameters if it.kind < Parameter.VAR_POSITIONAL],
            **{it.name: None for it in parameters if it.kind == Parameter.KEYWORD_ONLY},
        )
    except TypeError:
        return False
    return True
