"""What a tool returned: run to its end, and then put as text for the model."""

from collections.abc import AsyncIterator, Callable, Iterator
from inspect import isawaitable
from typing import Any

from onceward.kernel.authority.inputs import storable_text


def finish(returned: object, wait: Callable[[Any], Any]) -> object:
    """`returned`, with its lazy work done."""
    while isawaitable(returned):
        returned = wait(returned)
    if isinstance(returned, AsyncIterator):
        returned = wait(_drain(returned))
    return list(returned) if isinstance(returned, Iterator) else returned


async def _drain(items: AsyncIterator[object]) -> list[object]:
    return [item async for item in items]


def result_text(value: object) -> str:
    """What the model is shown of a tool's return value. It never raises: by now the tool has run."""
    from pydantic_core import to_json

    if isinstance(value, str):
        return storable_text(value)
    try:
        return to_json(value, inf_nan_mode="constants", serialize_unknown=True).decode()
    except Exception:
        return f"[The tool ran, but its {type(value).__name__} result could not be encoded.]"
