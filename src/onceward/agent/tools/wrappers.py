"""Looks through decorators, partials and methods, at the function that they stand for."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import partial, partialmethod
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, NoneType
from typing import Any
from uuid import UUID

MARK = "_onceward_tool"  # A tool names itself here, so a wrapper that copies or forwards attributes does too.
MAX_LAYERS = 100
_PLAIN = (str, bytes, Number, Enum, PurePath, UUID, type, NoneType)


def layers(function: Any) -> list[Any]:
    """`function`, what it wraps, and so on down to the code that runs."""
    found = [function]
    while len(found) < MAX_LAYERS and (inner := _inside(found[-1])) is not None:
        if any(inner is it for it in found):
            break
        found.append(inner)
    return found


def is_tool(value: object) -> bool:
    """By its real type, since a proxy claims the class of what it wraps."""
    return hasattr(type(value), MARK)


def _inside(layer: Any) -> Any:
    kind = type(layer)
    if is_tool(layer):
        return layer.function
    if issubclass(kind, partial | partialmethod):
        return layer.func
    if issubclass(kind, MethodType | classmethod | staticmethod):
        return layer.__func__
    if kind is FunctionType and (method := _partial_method(layer)):
        return method
    wrapped = getattr(layer, "__wrapped__", None)
    marked: Any = getattr(layer, MARK, None)
    if is_tool(marked) and (wrapped is None or wrapped is marked.function):
        return marked
    if wrapped is None and not isinstance(layer, type) and callable(layer):
        call = inspect.getattr_static(kind, "__call__", None)
        return MethodType(call, layer) if type(call) is FunctionType or is_tool(call) else None
    return wrapped


def _partial_method(function: FunctionType) -> Any:
    return vars(function).get("__partialmethod__") or vars(function).get("_partialmethod")


def bound_values(chain: list[Any]) -> dict[str, Any]:
    """What partials and methods have given already, by the name of its parameter."""
    bound: dict[str, Any] = {}
    for layer in reversed(chain):
        if issubclass(type(layer), partial):
            inner, values = layer.func, layer.args
        elif type(layer) is MethodType:
            inner, values = layer.__func__, (layer.__self__,)
        else:
            inner, values = None, ()
        if values:
            with suppress(TypeError, ValueError):
                bound |= zip(inspect.signature(inner).parameters, values, strict=False)
        if issubclass(type(layer), partial | partialmethod):
            bound |= layer.keywords
    return bound


def given_values(chain: list[Any]) -> dict[str, Any]:
    """Those, and what the code that runs has closed over."""
    return bound_values(chain) | (dict(_closure(chain[-1])) if type(chain[-1]) is FunctionType else {})


def essence(function: Any) -> object:
    """The code that runs, and the plain values that it is bound to, such as an account's name.

    Any other object counts by its type and its own plain values: each agent may have a client of its own.
    """
    chain = layers(function)
    last = chain[-1]
    bound = given_values(chain)
    bound["(defaults)"] = getattr(last, "__defaults__", None)
    return getattr(last, "__code__", last), {name: _settings(it, depth=2) for name, it in bound.items()}


def _settings(value: Any, depth: int) -> object:
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, tuple) and depth:
        return [_settings(it, depth - 1) for it in value]
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    named = {name: _settings(it, depth - 1) for name, it in parts.items()} if depth else None
    return getattr(value, "__code__", type(value)), named


def passed_in(chain: list[Any]) -> Iterator[Any]:
    """What these layers were handed, as a decorator is handed its function."""
    for layer in chain:
        if issubclass(type(layer), partial):
            yield from (*layer.args, *layer.keywords.values())
        elif type(layer) is FunctionType:
            yield from (it for name, it in _closure(layer) if not is_tool(it) or name != _own_name(it))
        elif callable(layer) and not is_tool(layer) and not isinstance(layer, type | MethodType):
            yield from getattr(layer, "__dict__", {}).values()


def mentioned(chain: list[Any]) -> list[Any]:
    """The tools and the names that the code of these layers mentions, or of the helpers in its module."""
    found: list[Any] = []
    owners = [it.__self__ for it in chain if type(it) is MethodType]
    modules = {it.__module__ for it in chain if type(it) is FunctionType}
    waiting, seen = [*chain, *passed_in(chain)], set()
    while waiting:
        if id(it := waiting.pop()) in seen:
            continue
        seen.add(id(it))
        if is_tool(it):
            found.append(it)
        elif issubclass(type(it), partial):
            waiting.append(it.func)
        elif type(it) in (dict, list, tuple):  # A registry of tools.
            waiting += filter(is_tool, list(it.values() if type(it) is dict else it))
        elif type(it) is FunctionType and (it.__module__ in modules or MARK in vars(it)):
            waiting += [vars(it).get(MARK), *(value for _, value in _closure(it))]
            for name in _names(it.__code__):
                found.append(name)
                waiting.append(it.__globals__.get(name))
                waiting += [inspect.getattr_static(owner, name, None) for owner in owners]
    return found


def _own_name(function: object) -> object:
    return getattr(function, "__name__", None)


def _closure(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
        yield name, value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
