"""Plain and async code side by side."""

from collections.abc import Coroutine
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


def is_async(function: object) -> bool:
    """Whether to call it certainly runs none of its code."""
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)


def run_through(work: Coroutine[Any, Any, Value]) -> Value:
    """For logic that is written once, as a coroutine. This one blocks wherever it would otherwise wait."""
    try:
        work.send(None)
    except StopIteration as end:
        return cast(Value, end.value)
    raise AssertionError("a coroutine that was to block has waited")
