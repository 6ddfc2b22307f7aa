"""Lets the threads of a run wait for coroutines, which run on an event loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache
from inspect import isawaitable
from typing import Any, TypeVar

Value = TypeVar("Value")
_LOOP_NAME = "onceward-loop"
_making = threading.Lock()


@cache
def _background_loop(process: int, name: str) -> asyncio.AbstractEventLoop:
    """One for the process, since a client that a tool keeps is bound to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
    return loop


class Waiter:
    def __init__(self, loop: asyncio.AbstractEventLoop | None = None):
        self.stopped = False
        self._loop = loop
        # An async tool that calls `run` blocks its own loop, so that run needs another.
        caller = threading.current_thread().name
        self._loop_name = f"{caller}+" if caller.startswith(_LOOP_NAME) else _LOOP_NAME
        self._tasks: set[asyncio.Task[None]] = set()

    def __call__(self, returned: Any) -> Any:
        if not isawaitable(returned):
            return returned
        if self._loop is None:
            with _making:
                self._loop = _background_loop(os.getpid(), self._loop_name)
        done: Future[Any] = Future()
        self._loop.call_soon_threadsafe(self._start, returned, done)
        try:
            return done.result()
        except KeyboardInterrupt:
            self.stop()
            done.exception()  # Its ticket must outlast it.
            raise

    def stop(self) -> None:
        """Cancel the coroutines under way."""
        self.stopped = True
        if self._loop is not None and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _start(self, awaitable: Awaitable[Any], done: Future[Any]) -> None:
        async def finish() -> None:
            try:
                if self.stopped:
                    asyncio.get_running_loop().call_soon(task.cancel)
                done.set_result(await awaitable)
            except BaseException as error:  # It is raised again in the thread that waits.
                done.set_exception(error)

        def forget(_: object) -> None:
            self._tasks.discard(task)
            if not done.done():
                done.set_exception(asyncio.CancelledError())

        task = asyncio.create_task(finish())
        self._tasks.add(task)
        task.add_done_callback(forget)


async def in_a_thread(work: Callable[[Waiter], Value]) -> Value:
    """The store and plain functions block, so they get a thread. Coroutines come back to this loop."""
    waiter, done = Waiter(asyncio.get_running_loop()), Future[Value]()
    done.set_running_or_notify_cancel()

    def finish() -> None:
        try:
            done.set_result(work(waiter))
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=copy_context().run, args=(finish,), name="onceward-run", daemon=True).start()
    try:
        return await asyncio.wrap_future(done)
    except asyncio.CancelledError:
        waiter.stop()
        raise
