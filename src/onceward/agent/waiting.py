"""Lets the threads of a run wait for coroutines, which run on an event loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from inspect import isawaitable
from typing import Any, TypeVar

Value = TypeVar("Value")
_LOOP_NAME = "onceward-loop"
_LOOK_AGAIN_SECONDS = 0.1  # A loop gives no notice when it is closed.
_making = threading.Lock()


class Stopped(BaseException):
    """The task that awaited the run was cancelled, or its loop has ended."""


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
        self._tasks: dict[asyncio.Task[None], bool] = {}  # Whether `stop` may cut each short.

    def finish(self, returned: Any, *, may_cut: bool) -> Any:
        """What an awaitable comes to. Anything else is returned as it is."""
        if not isawaitable(returned):
            return returned
        if self._loop is None:
            with _making:
                self._loop = _background_loop(os.getpid(), self._loop_name)
        done: Future[Any] = Future()
        self._soon(self._start, returned, done, may_cut)
        try:
            self._wait_for(done)
        except BaseException:  # Ctrl-C, or a signal's handler. The call's ticket must outlast it.
            self.stopped = True
            self._soon(self._cancel, True)
            self._wait_for(done)
            raise
        if not done.done():
            raise Stopped
        return done.result()

    def stop(self) -> None:
        """Cancel the coroutines under way that can be made again. The others run to their end."""
        self.stopped = True
        self._soon(self._cancel, False)

    def _soon(self, callback: Callable[..., None], *arguments: object) -> None:
        if self._loop is not None:
            with suppress(RuntimeError):  # It is closed.
                self._loop.call_soon_threadsafe(callback, *arguments)

    def _wait_for(self, done: Future[Any]) -> None:
        while self._loop and not (done.done() or self._loop.is_closed()):
            wait([done], _LOOK_AGAIN_SECONDS)

    def _cancel(self, everything: bool) -> None:
        for task, may_cut in self._tasks.items():
            if may_cut or everything:
                task.cancel()

    def _start(self, awaitable: Awaitable[Any], done: Future[Any], may_cut: bool) -> None:
        async def finish() -> None:
            try:
                if self.stopped and may_cut:
                    asyncio.get_running_loop().call_soon(task.cancel)
                done.set_result(await awaitable)
            except BaseException as error:  # It is raised again in the thread that waits.
                was_cut = isinstance(error, asyncio.CancelledError) and task.cancelling()
                done.set_exception(Stopped() if was_cut else error)

        async def supervise() -> None:
            """A coroutine may cancel its own task. Only this one being cancelled means that it was cut."""
            await asyncio.create_task(finish())

        def forget(_: object) -> None:
            del self._tasks[task]
            if not done.done():
                done.set_exception(Stopped())

        task = asyncio.create_task(supervise())
        self._tasks[task] = may_cut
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
