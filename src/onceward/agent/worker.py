"""The loop around a session: it makes the calls that each write claims, and brings back their reports.

It is written once, as a coroutine. Its waiter decides whether that blocks a thread or is a fiber.
"""

import sys
import time
from collections.abc import Sequence
from functools import partial

from onceward.agent.calling import Calling
from onceward.agent.log.claims import Dispatch, Reported
from onceward.agent.loops import Stopped, call_later
from onceward.agent.outcomes import Outcome
from onceward.agent.queueing import wait_for_its_turn
from onceward.agent.session import PEER_AT_WORK, Session
from onceward.agent.waiting import Waiter
from onceward.kernel.authority.reports import Report
from onceward.runner import keeping

POLL_SECONDS = 0.02


class Worker:
    def __init__(self, session: Session, waiter: Waiter, patience: float):
        self._session, self._waiter, self._patience = session, waiter, patience
        # Other threads add to these, so an interruption of the caller's can lose nothing.
        self._under_way: set[int] = set()  # The identity of each dispatch.
        self._reported: list[Reported] = []  # Until it is stored.
        self._interruptions: list[BaseException] = []

    async def run(self) -> Outcome:
        keeping.offer_now(self._session.run.backend, self._session.run.logs.log)
        try:
            self._waiter.holds_a_run = True
            outcome = await self._work()
            outcome = await wait_for_its_turn(outcome, self._work, self._waiter, self._patience)
            while outcome.code == PEER_AT_WORK.code and await self._outwait_the_peer():
                outcome = await self._work()
        except BaseException:
            if sys.is_finalizing():  # This fiber is being collected, and no other thread can run.
                raise
            if not self._waiter.stopped:  # Whoever has stopped it chose what to cut.
                self._waiter.stop()
            self._wind_down()
            raise
        self._wind_down()
        return outcome

    async def _work(self) -> Outcome:
        while not self._waiter.stopped:
            reported = self._reported.copy()
            dispatches, outcome, claims = self._session.advance(reported)
            del self._reported[: len(reported)]
            if listener := self._session.options.listener:
                listener.after_a_write(reported, claims, dispatches)
            if outcome is not None:
                return outcome
            await self._make(dispatches)
            await self._waiter.until(self._has_news)
            if self._interruptions:
                raise self._interruptions[0]
        raise Stopped

    async def _make(self, dispatches: Sequence[Dispatch]) -> None:
        own = []
        for dispatch in dispatches:
            if dispatch.job.in_the_callers_thread and self._waiter.has_the_callers_thread:
                own.append(dispatch)
            else:
                launch = self._waiter.prepare(partial(self._act_beside, dispatch))
                self._under_way.add(id(dispatch))
                launch()
        for dispatch in own:
            report = await dispatch.act(Calling(self._waiter, may_cut=dispatch.is_harmless_to_cut))
            self._reported.append((dispatch, report))

    def _has_news(self) -> bool:
        return bool(self._reported or self._interruptions or self._session.call_owners.lapsed)

    async def _act_beside(self, dispatch: Dispatch) -> None:
        calling, timer = Calling(self._waiter, may_cut=dispatch.is_harmless_to_cut), None
        try:
            if dispatch.job.timeout is not None:
                timer = call_later(dispatch.job.timeout, partial(self._time_out, dispatch, calling))
            report: Report | BaseException = await dispatch.act(calling)
        except BaseException as error:
            report = error
        if calling.end():
            self._leave(dispatch, report)
        if timer:
            timer.cancel()

    def _time_out(self, dispatch: Dispatch, calling: Calling) -> None:
        """A call whose result is still wanted stays under way, though the run no longer waits for it."""
        calling.is_overdue = True
        if (report := dispatch.given_up(calling.usage.copy())) is None:
            self._session.call_owners.lapse(dispatch.call.effect.id)
            self._waiter.ring()
        elif calling.drop():
            self._leave(dispatch, report)

    def _leave(self, dispatch: Dispatch, report: Report | BaseException) -> None:
        if isinstance(report, BaseException):
            self._interruptions.append(report)
        else:
            self._reported.append((dispatch, report))
        self._under_way.discard(id(dispatch))
        self._waiter.ring()

    async def _outwait_the_peer(self) -> bool:
        """Whether the peer has let go. It is waited for as long as it keeps writing."""
        run, give_up_at = self._session.run, time.monotonic() + self._patience
        owners = {ticket.owner for ticket in run.subject.tickets.values()}
        position = run.logs.position
        while any(map(run.backend.is_alive, owners)):
            if time.monotonic() >= give_up_at or self._waiter.stopped:
                return bool(self._patience and run.backend.read(run.logs.log, position, 1))
            await self._waiter.sleep(POLL_SECONDS)
        return True

    def _wind_down(self, can_store: bool = True) -> None:
        """In the background. Tickets outlast the calls and their results, or a peer could repeat one."""
        is_waiting = bool(self._under_way)  # Read first: a call adds its report before it leaves.
        if self._reported and can_store:
            run = self._session.run
            keeping.keep(run.backend, run.logs.log, self._store, self._wind_down)
        elif is_waiting:
            self._waiter.prepare(partial(self._wait_on, can_store))()
        else:
            try:
                self._session.close()
            finally:
                self._waiter.close()

    async def _wait_on(self, can_store: bool) -> None:
        await self._waiter.until(lambda: not self._under_way or (self._reported and can_store))
        self._wind_down(can_store)

    def _store(self) -> None:
        reported = self._reported.copy()
        self._session.record(reported)
        del self._reported[: len(reported)]
