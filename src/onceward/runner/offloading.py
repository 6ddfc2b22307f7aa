"""Runs a blocking call to a store away from the event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

Value = TypeVar("Value")
THREADS = 16


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Not the loop's own, which a program's slow work can fill. A forked child needs a new one."""
    return ThreadPoolExecutor(THREADS, "onceward-store")


async def off_the_loop(function: Callable[..., Value], *arguments: object) -> Value:
    """A cancellation is raised only once the call has ended, so whoever tidies up never races with it."""
    try:
        submitted = _pool(os.getpid()).submit(copy_context().run, function, *arguments)
    except RuntimeError:  # The interpreter is ending, and a result must still be written.
        return function(*arguments)
    done, cancellation = asyncio.wrap_future(submitted), None
    while not done.done():
        try:
            await asyncio.wait([done])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from done.exception()
    return done.result()
