"""Runs a blocking call to a store away from the event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from typing import TypeVar

Value = TypeVar("Value")
THREADS = 16


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Not the loop's own, which a program's slow work can fill. A forked child needs a new one."""
    return ThreadPoolExecutor(THREADS, "onceward-store")


def offload(function: Callable[[], Value]) -> Future[Value]:
    """On the pool, or else here: the interpreter may be ending, and a result must still be written."""
    done, unstarted = Future[Value](), [function]

    def work() -> None:
        try:
            function = unstarted.pop()
        except IndexError:  # A pool that could start no thread has queued it all the same.
            return
        try:
            done.set_result(function())
        except BaseException as error:
            done.set_exception(error)

    try:
        _pool(os.getpid()).submit(work)
    except RuntimeError:
        work()
    return done


async def off_the_loop(function: Callable[..., Value], *arguments: object) -> Value:
    """A cancellation is raised only once the call has ended, so whoever tidies up never races with it."""
    submitted = offload(partial(copy_context().run, function, *arguments))
    loop, cancellation = asyncio.get_running_loop(), None
    while not submitted.done():
        woken = loop.create_future()
        submitted.add_done_callback(partial(_wake, woken))
        try:
            await woken
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from submitted.exception()
    return submitted.result()


def _wake(woken: asyncio.Future[None], _: object) -> None:
    def wake() -> None:
        if not woken.cancelled():
            woken.set_result(None)

    with suppress(RuntimeError):  # Its loop is closed.
        woken.get_loop().call_soon_threadsafe(wake)
