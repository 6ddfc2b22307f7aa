"""Hands a user's coroutines to an event loop, from any thread, and says what becomes of each."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, Protocol

_LOOP_NAME = "onceward-loop"
_LOOK_AGAIN_SECONDS = 0.1
_making = threading.Lock()
_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}  # By process and name.


class Stopped(BaseException):
    """The task that awaited the run was cancelled, or its loop has ended."""


class Cuttable(Protocol):
    @property
    def is_cut(self) -> bool: ...


def background_loop(name: str = _LOOP_NAME) -> asyncio.AbstractEventLoop:
    """One for the process, since a client that a tool keeps is bound to the loop that first used it."""
    if (key := (os.getpid(), name)) not in _loops:
        with _making:
            if key not in _loops:
                loop = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
                _loops[key] = loop
    return _loops[key]


def call_later(seconds: float, callback: Callable[[], object] = lambda: None) -> Future[None]:
    """It can be cancelled. Its loop runs no user's code, which could hold it up."""

    async def wait() -> None:
        await asyncio.sleep(seconds)
        callback()

    return asyncio.run_coroutine_threadsafe(wait(), background_loop("onceward-clock"))


def _stop(done: Future[Any]) -> None:
    with suppress(InvalidStateError):
        done.set_exception(Stopped())


class _Lookout:
    """A loop gives no notice when it is closed, so one thread looks, on behalf of all who wait."""

    def __init__(self) -> None:
        self._awaited: dict[Future[Any], asyncio.AbstractEventLoop] = {}
        self._bell: SimpleQueue[None] = SimpleQueue()
        threading.Thread(target=self._look, name="onceward-lookout", daemon=True).start()

    def watch(self, loop: asyncio.AbstractEventLoop, done: Future[Any]) -> None:
        self._awaited[done] = loop
        done.add_done_callback(self._awaited.pop)
        if self._bell.empty():
            self._bell.put(None)

    def _look(self) -> None:
        while True:
            self._bell.get()
            while self._awaited:
                time.sleep(_LOOK_AGAIN_SECONDS)
                for done, loop in self._awaited.copy().items():
                    if loop.is_closed():
                        _stop(done)


@cache
def _lookout(process: int) -> _Lookout:
    return _Lookout()


class Tasks:
    """Those of one run. Without a `loop`, they go to one in the background."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None):
        self._loop, self._may_end = loop, loop is not None
        # An async tool that calls `run` blocks its own loop, so that run needs another.
        caller = threading.current_thread().name
        self._loop_name = f"{caller}+" if caller.startswith(_LOOP_NAME) else _LOOP_NAME
        self._tasks: dict[asyncio.Task[None], Cuttable] = {}

    def start(self, awaitable: Awaitable[Any], call: Cuttable) -> Future[Any]:
        """It raises `Stopped` if the call is cut, or the loop ends first."""
        self._loop = self._loop or background_loop(self._loop_name)
        done: Future[Any] = Future()
        if self._may_end:
            _lookout(os.getpid()).watch(self._loop, done)
        self._soon(self._start, awaitable, done, call)
        return done

    def cancel(self, *, everything: bool = False) -> None:
        """Those whose call is cut."""
        self._soon(self._cancel, everything)

    def _soon(self, callback: Callable[..., None], *arguments: object) -> None:
        if self._loop is not None:
            with suppress(RuntimeError):  # It is closed.
                self._loop.call_soon_threadsafe(callback, *arguments)

    def _cancel(self, everything: bool) -> None:
        for task, call in self._tasks.items():
            if call.is_cut or everything:
                task.cancel()

    def _start(self, awaitable: Awaitable[Any], done: Future[Any], call: Cuttable) -> None:
        async def finish() -> None:
            try:
                if call.is_cut:
                    asyncio.get_running_loop().call_soon(task.cancel)
                done.set_result(await awaitable)
            except BaseException as error:  # It is raised again where it is waited for.
                was_cut = isinstance(error, asyncio.CancelledError) and task.cancelling()
                with suppress(InvalidStateError):  # It is being collected, after its loop was closed.
                    done.set_exception(Stopped() if was_cut else error)

        async def supervise() -> None:
            """A coroutine may cancel its own task. Only this one being cancelled means that it was cut."""
            await asyncio.create_task(finish())

        def forget(_: object) -> None:
            del self._tasks[task]
            if not done.done():
                _stop(done)

        task = asyncio.create_task(supervise())
        self._tasks[task] = call
        task.add_done_callback(forget)
