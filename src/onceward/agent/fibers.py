"""Fibers: coroutines that no event loop runs, so that no loop can cancel one, or end under it.

A fiber has a thread only while it runs. That is one of the pool's, unless it asks for one of its own.
"""

import os
import sys
import threading
from collections.abc import Coroutine, Generator
from concurrent.futures import Future
from contextvars import copy_context
from types import coroutine
from typing import Any, Generic, TypeVar, cast

from onceward.runner.offloading import offload

Value = TypeVar("Value")
Work = Coroutine[Any, Any, Value]


class _Fiber(Generic[Value]):
    def __init__(self, work: Work[Value]):
        self._work, self._context, self._process = work, copy_context(), os.getpid()
        self.done: Future[Value] = Future()
        self.done.set_running_or_notify_cancel()

    def resume(self, _: object = None) -> None:
        if self._is_at_home():
            offload(self._step)

    def resume_alone(self) -> None:
        # A daemon, unlike a pool's, so that Ctrl-C need not wait for it.
        threading.Thread(target=self._step, name="onceward-call", daemon=True).start()

    def _is_at_home(self) -> bool:
        """A forked child has a copy of each of its parent's fibers, which must never go on."""
        return os.getpid() == self._process and not sys.is_finalizing()

    def _step(self, error: Exception | None = None) -> None:
        try:
            go_on = self._work.send if error is None else self._work.throw
            arrange = self._context.run(cast(Any, go_on), error)
        except StopIteration as end:
            _live.discard(self)
            self.done.set_result(end.value)
        except BaseException as raised:
            _live.discard(self)
            self.done.set_exception(raised)
        else:
            try:
                arrange(self)
            except RuntimeError as no_thread:
                self._step(no_thread)


_live: set[_Fiber[Any]] = set()  # One that was collected would be unwound, in whatever thread and process.


def start(work: Work[Value]) -> Future[Value]:
    """It gets a copy of the caller's context."""
    _live.add(fiber := _Fiber(work))
    fiber.resume()
    return fiber.done


@coroutine
def until_done(future: Future[Any]) -> Generator[Any, None, None]:
    yield lambda fiber: future.add_done_callback(fiber.resume)


@coroutine
def take_a_thread() -> Generator[Any, None, None]:
    """The fiber may then block, and keeps the thread until it next waits."""
    yield _Fiber.resume_alone
