"""A server's event loop, whose client may go away, and which may end under its tasks."""

import asyncio
import os
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from onceward.tooling.simulation.inside.runtime import RUNTIME

Value = TypeVar("Value")
_LINGER = 5  # Seconds for which a server's loop outlives a client.

_awaited: dict[asyncio.Task[Any], float] = {}  # With how long its loop will go on after it.


def serve(request: Coroutine[Any, Any, Value]) -> Value | None:
    """None if the client went away."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(request)
    _awaited[task] = _LINGER
    try:
        return loop.run_until_complete(task)
    except asyncio.CancelledError:
        return None
    finally:
        if _awaited[task] and task.done() and not task.cancelled() and not task.exception():
            _awaited[task] = 0
        try:
            loop.run_until_complete(asyncio.sleep(_awaited.pop(task)))
        finally:
            _end(loop)


def _end(loop: asyncio.AbstractEventLoop) -> None:
    """As `asyncio.run` does, but in an order that does not vary, and however often it is interrupted."""
    RUNTIME.tell("loop_ended")
    while left := sorted(asyncio.all_tasks(loop), key=lambda it: int(it.get_name().rpartition("-")[2])):
        for it in left:
            it.cancel()
        with suppress(KeyboardInterrupt, asyncio.CancelledError):
            loop.run_until_complete(asyncio.wait(left))
    loop.close()


def _disconnect(linger: float) -> None:
    for task in list(_awaited):
        if not task.done():
            _awaited[task] = linger
            task.get_loop().call_soon_threadsafe(task.cancel)


RUNTIME.on_fault |= {"disconnect": lambda: _disconnect(_LINGER), "end-loop": lambda: _disconnect(0)}
os.register_at_fork(after_in_child=_awaited.clear)
