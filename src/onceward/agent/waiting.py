"""The two ways for a worker to wait. Under `run` its threads block, and under `arun` it holds none."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from onceward.agent import fibers
from onceward.agent.fibers import Work
from onceward.agent.loops import Cuttable, Tasks, call_later
from onceward.runner.coroutines import is_async, run_through

Value = TypeVar("Value")


class Waiter:
    """For one worker. No coroutine of this class ever suspends, so `run_through` can run it."""

    has_the_callers_thread = True

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None):
        self.stopped = False  # Nothing more is started.
        self.is_cutting = False
        self.holds_a_run = False  # Its worker has begun, and has yet to let go.
        self.tasks = Tasks(loop)
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = 0  # Daemons, unlike a pool's, so that Ctrl-C need not wait for them.
        self._idle: list[None] = []  # One for each of them that is free.

    def stop(self) -> None:
        """Cancel the coroutines under way that can be made again. The others run to their end."""
        self.stopped = self.is_cutting = True
        self.tasks.cancel()

    def close(self) -> None:
        """The worker has let go of the run."""
        self.holds_a_run = False
        for _ in range(self._threads):
            self._errands.put(None)

    def block_on(self, awaitable: Awaitable[Any], call: Cuttable) -> Any:
        done = self.tasks.start(awaitable, call)
        try:
            wait([done])
        except BaseException:  # Ctrl-C, or a signal's handler. The call's ticket must outlast it.
            self.stopped = self.is_cutting = True
            self.tasks.cancel(everything=True)
            wait([done])
            raise
        return done.result()

    async def awaited(self, awaitable: Awaitable[Any], call: Cuttable) -> Any:
        return self.block_on(awaitable, call)

    async def before(self, function: object) -> None:
        """Go where `function` may be called."""

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def until(self, is_ready: Callable[[], object]) -> None:
        """For one at a time. Whoever makes it true calls `ring` afterwards."""
        while not is_ready():
            self._bell.get()

    def ring(self) -> None:
        self._bell.put(None)

    def prepare(self, work: Callable[[], Work[None]]) -> Callable[[], object]:
        """What sets `work` going beside the caller, in its context. All that can fail is done first."""
        if self._idle:
            self._idle.pop()
        else:
            self._threads += 1
            threading.Thread(target=self._serve, name="onceward-call", daemon=True).start()
        return partial(self._errands.put, partial(copy_context().run, lambda: run_through(work())))

    def _serve(self) -> None:
        process = os.getpid()  # In a child that a tool forked, this is the only thread, and it must end.
        while os.getpid() == process and (errand := self._errands.get()):
            errand()
            self._idle.append(None)


class FiberWaiter(Waiter):
    """The worker and each of its calls are fibers. A user's coroutines run on the loop that made this."""

    has_the_callers_thread = False

    def __init__(self) -> None:
        super().__init__(asyncio.get_running_loop())
        self._rung: Future[None] = Future()

    async def result_of(self, work: Work[Value]) -> Value:
        """On the loop. If this task is cancelled, `work` is stopped, and winds down on its own."""
        try:
            return await asyncio.wrap_future(fibers.start(work))
        except asyncio.CancelledError:
            self.stop()
            raise

    async def awaited(self, awaitable: Awaitable[Any], call: Cuttable) -> Any:
        await fibers.until_done(done := self.tasks.start(awaitable, call))
        return done.result()

    async def before(self, function: object) -> None:
        if not is_async(function):
            await fibers.take_a_thread()

    async def sleep(self, seconds: float) -> None:
        await fibers.until_done(call_later(seconds))

    async def until(self, is_ready: Callable[[], object]) -> None:
        while True:
            self._rung = Future()  # Before it looks, so that no ring is missed.
            if is_ready():
                return
            await fibers.until_done(self._rung)

    def ring(self) -> None:
        with suppress(InvalidStateError):
            self._rung.set_result(None)

    def prepare(self, work: Callable[[], Work[None]]) -> Callable[[], object]:
        return lambda: fibers.start(work())
