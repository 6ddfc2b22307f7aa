"""The loop of a server: it lists the runs that can go on, runs so many at a time, and stops when asked."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from onceward.agent import fibers, identity
from onceward.agent.calling import Calling
from onceward.agent.operating.finding import RUNS
from onceward.agent.outcomes import Outcome
from onceward.agent.serving import looks
from onceward.agent.serving.agenda import Agenda
from onceward.agent.spans import logger
from onceward.agent.waiting import FiberWaiter, Waiter
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.offloading import off_the_loop
from onceward.stores.backend import Backend

POLL_SECONDS = 0.25  # For runs that are ready.
REVIEW_SECONDS = 5.0  # For those that wait or are blocked.
_STRETCH = 20  # A slow listing is made less often, by up to so many times, to take that share of the time.


class Served(NamedTuple):
    """An agent, as far as its server needs it."""

    identity: identity.Identity
    backend: Backend
    resume: Callable[[str, object, FiberWaiter], fibers.Work[Outcome]]  # With a run's id and its deps.
    deps_for: Callable[[Outcome], Any]
    waiters: Callable[[], list[Waiter]]  # Of all its runs in this process, whoever started them.


class Server:
    def __init__(self, agent: Served, concurrency: int, grace: float):
        self._agent, self._concurrency, self._grace = agent, concurrency, grace
        self._agenda = Agenda(agent.identity.owns)
        self._tasks: set[asyncio.Task[None]] = set()
        self._at_work: set[FiberWaiter] = set()
        self._winding_down: list[FiberWaiter] = []  # Such as one whose call has timed out.
        self._next_poll = self._next_review = 0.0
        self.is_stopping = self._is_in_a_hurry = False
        self._others: set[str | None] = set()

    def stop(self, *, in_a_hurry: bool = False) -> None:
        """From any thread, or a signal's handler. Unless it is in a hurry, calls under way finish."""
        self.is_stopping = True
        if in_a_hurry:
            self._is_in_a_hurry = True
        for waiter in self._at_work.copy():
            waiter.stopped = True

    async def work(self) -> None:
        logger.info("serving the runs of %s", self._agent.identity.name)
        try:
            while not self.is_stopping:
                await self._list_runs()
                self._start_runs()
                await self._rest(POLL_SECONDS)
            await self._drain()
        finally:
            for waiter in (*self._at_work, *self._winding_down):
                waiter.stop()
            for task in self._tasks:
                task.cancel()

    async def _rest(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(seconds)

    async def _list_runs(self) -> None:
        if (began := time.monotonic()) < self._next_poll:
            return
        backend = self._agent.backend
        self._winding_down = [it for it in self._winding_down if it.holds_a_run]
        try:
            self._agenda.add(unattended := await off_the_loop(looks.unattended, backend))
            self._agenda.look_again()
            self._next_poll = _after(began, POLL_SECONDS)
            if (began := time.monotonic()) >= self._next_review:
                self._next_review = began + REVIEW_SECONDS
                self._agenda.add(resting := await off_the_loop(looks.resting, backend))
                self._agenda.keep_only({*unattended, *resting})
                self._next_review = _after(began, REVIEW_SECONDS)
        except Exception as error:
            _warn("the runs cannot be listed", error)
            self._next_poll = time.monotonic() + REVIEW_SECONDS

    def _start_runs(self) -> None:
        for run_id in self._agenda.take(self._concurrency - len(self._tasks), time.monotonic()):
            self._tasks.add(task := asyncio.create_task(self._take(run_id)))
            task.add_done_callback(self._tasks.remove)

    async def _take(self, run_id: str) -> None:
        try:
            look, outcome = await off_the_loop(looks.at, self._agent.backend, run_id), None
            if look and self._agenda.should_run(look, time.monotonic()):
                outcome = await self._run(look.outcome)
            elif look:
                self._mention_another_agent(look.outcome)
        except BaseException as error:  # Whatever a run's code raises, it is that run's alone.
            if isinstance(error, GeneratorExit) or ((task := asyncio.current_task()) and task.cancelling()):
                raise
            if not self.is_stopping:
                pause = self._agenda.fail(run_id, time.monotonic())
                _warn(f"run {run_id!r} is tried again in {pause:g} s", error)
        else:
            self._agenda.finish(run_id, outcome, time.monotonic())

    async def _run(self, found: Outcome) -> Outcome:
        self._at_work.add(waiter := FiberWaiter())
        if self.is_stopping:
            waiter.stopped = True

        async def resume() -> Outcome:
            deps = await Calling(waiter, may_cut=True).call(self._agent.deps_for, found)
            return await self._agent.resume(found.run_id, deps, waiter)

        try:
            return await waiter.result_of(resume())
        finally:
            self._winding_down.append(waiter)
            self._at_work.remove(waiter)

    def _mention_another_agent(self, outcome: Outcome) -> None:
        """It may be this one, as it was before a deploy. That is likelier if nobody named it."""
        other = outcome.agent
        if not (other in self._others or outcome.state in RUNS.finished or self._agent.identity.owns(other)):
            self._others.add(other)
            logger.log(
                logging.WARNING if other is None or other.startswith(identity.PREFIX) else logging.INFO,
                "run %r is not served, nor any other of its agent's. If that is this one, %s",
                *(outcome.run_id, f"give it name={other!r}" if other else "`run` it"),
            )

    async def _drain(self) -> None:
        """SERVE-2. Nobody else waits for the call of a stream whose client has left, so this does too."""
        logger.info("stopping, once the calls under way are stored")
        give_up_at, waiters = time.monotonic() + self._grace, self._agent.waiters()
        while self._tasks or any(it.holds_a_run for it in waiters):
            if self._is_in_a_hurry or time.monotonic() >= give_up_at:
                logger.warning("stopping with calls under way, which may be left unknown")
                return
            await self._rest(POLL_SECONDS / 10)


def _after(began: float, seconds: float) -> float:
    return began + max(seconds, _STRETCH * min(time.monotonic() - began, seconds))


def _warn(what: str, error: BaseException) -> None:
    if isinstance(error, Refused | StoreError):
        logger.warning("%s: %s", what, error)
    else:
        logger.warning("%s: %r", what, error, exc_info=error)
