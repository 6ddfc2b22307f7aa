"""The two ways to make a guarded call. `Caller` is a coroutine, which on the plain way never yields."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from inspect import isawaitable
from typing import Any, NamedTuple, Protocol, TypeVar

from onceward.runner.lazy import finish, is_deferred, refuse_to_wait
from onceward.runner.offloading import off_the_loop

Value = TypeVar("Value")


class Outcome(NamedTuple):
    """An exception is carried, since a coroutine would turn a `StopIteration` into something else."""

    value: Any = None
    error: BaseException | None = None

    def delivered(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Way(Protocol):
    async def block(self, function: Callable[..., Value], *arguments: object) -> Value:
        """For a call to the store."""

    async def sleep(self, seconds: float) -> None: ...

    async def call(self, function: Callable[..., Any], *arguments: object) -> Outcome:
        """For the user's own code. What it leaves to be done later is done now."""


class Plainly:
    async def block(self, function: Callable[..., Value], *arguments: object) -> Value:
        return function(*arguments)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, function: Callable[..., Any], *arguments: object) -> Outcome:
        try:
            return Outcome(finish(function(*arguments), refuse_to_wait, is_deferred))
        except BaseException as error:
            return Outcome(error=error)


_tasks: set[asyncio.Task[Outcome]] = set()  # A loop keeps only weak references.


class OnTheLoop:
    """Unless it is pure, a call runs in a task of its own, and is recorded even if its caller leaves."""

    def __init__(self, *, may_cut: bool):
        self._may_cut, self._has_left = may_cut, False

    async def block(self, function: Callable[..., Value], *arguments: object) -> Value:
        return await off_the_loop(function, *arguments)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        if self._has_left:
            raise asyncio.CancelledError

    async def call(self, function: Callable[..., Any], *arguments: object) -> Outcome:
        try:
            value = function(*arguments)
            while isawaitable(value):
                value = await value
            return Outcome(finish(value, refuse_to_wait, is_deferred))
        except GeneratorExit:  # Its loop is gone, so nothing more can be awaited.
            raise
        except BaseException as error:
            return Outcome(error=error)

    async def run(self, caller: Coroutine[Any, Any, Outcome]) -> Any:
        if self._may_cut:
            return (await caller).delivered()
        _tasks.add(task := asyncio.create_task(caller))
        task.add_done_callback(_tasks.discard)
        try:
            outcome = await asyncio.shield(task)
        except asyncio.CancelledError:
            self._has_left = True
            task.add_done_callback(_log_what_nobody_awaits)
            raise
        return outcome.delivered()


def _log_what_nobody_awaits(task: asyncio.Task[Outcome]) -> None:
    if not task.cancelled() and (error := task.exception() or task.result().error):
        logging.getLogger("onceward.guard").warning("a call raised after its caller had left", exc_info=error)
