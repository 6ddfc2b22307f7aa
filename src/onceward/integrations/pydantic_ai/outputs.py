"""Calls an output function once. Pydantic AI runs it outside an engine's steps, and so on each replay."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import reduce
from typing import Any

from msgspec import Raw
from pydantic import ValidationError
from pydantic_ai import ModelRetry
from pydantic_ai.exceptions import ToolRetryError

from onceward.guard.results import Results
from onceward.integrations.pydantic_ai.journal import digest
from onceward.integrations.pydantic_ai.run import Run
from onceward.kernel.errors import Refused

_MARK = "onceward.output"  # Tells a record of the function's own from a result that a person gave.


async def process_once(run: Run, name: str, process: Callable[[], Awaitable[Any]]) -> Any:
    journal, own = run.journal, []

    async def act() -> dict[str, Any]:
        try:
            own.append(value := await process())
        except ModelRetry as retry:
            return {_MARK: {"retry": retry.message}}
        except ToolRetryError as retry:
            return {_MARK: {"retry": str(retry.tool_retry.content)}}
        except ValidationError as error:  # The model would be asked to try again.
            raise Refused("effect-in-doubt", f"{name} raised ValidationError, and may have acted") from error
        return {_MARK: _record_of(value)}

    key = digest([journal.run_id, journal.take_place(f"{run.turn}/output")])
    stored = await journal.effect(name, "irreversible", key, journal.run_id, None, act)
    if own or not (isinstance(stored, dict) and _MARK in stored):
        return own[0] if own else stored
    if "retry" in (record := stored[_MARK]):
        raise ModelRetry(record["retry"])
    with suppress(KeyError, AttributeError, ValueError):
        # Only among the modules that are loaded: a record imports nothing.
        kind = reduce(getattr, record["type"].split("."), sys.modules[record["module"]])
        return Results(kind).decode(Raw(record["json"]))
    remedy = "Have it return a model, or set `replay_output_functions=True` if it has no effect"
    raise Refused("result-not-stored", f"{name} has run, but its result cannot be restored. {remedy}")


def _record_of(value: object) -> dict[str, str]:
    """The function's return hint is out of reach, so the value's own class stands for it."""
    kind = object if value is None else type(value)
    with suppress(Exception):  # By now it has run, and that must be recorded.
        results = Results(kind)
        if results.decode(encoded := results.encode(value)) == value:
            return {"module": kind.__module__, "type": kind.__qualname__, "json": bytes(encoded).decode()}
    return {}
