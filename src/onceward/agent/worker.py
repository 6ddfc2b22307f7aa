"""The loop around a session: it makes the calls that each write claims, and brings back their reports."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue

from onceward.agent.log.claims import Dispatch, Reported
from onceward.agent.outcomes import Outcome
from onceward.agent.session import PEER_AT_WORK, Session
from onceward.agent.waiting import Stopped, Waiter
from onceward.runner import keeping

POLL_SECONDS = 0.02


class Worker:
    def __init__(self, session: Session, waiter: Waiter, patience: float):
        self._session, self._waiter, self._patience = session, waiter, patience
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = 0  # Daemons, unlike a pool's, so that Ctrl-C need not wait for them.
        self._bell: SimpleQueue[None] = SimpleQueue()
        # Threads add to these, so an interruption of the caller's can lose nothing.
        self._under_way: set[int] = set()  # The identity of each launch.
        self._reported: list[Reported] = []  # Until it is stored.
        self._interruptions: list[BaseException] = []

    def run(self) -> Outcome:
        keeping.offer_now(self._session.run.backend, self._session.run.logs.log)
        try:
            outcome = self._work()
            while outcome.code == PEER_AT_WORK.code and self._outwait_the_peer():
                outcome = self._work()
        except BaseException:
            self._waiter.stop()
            self._wind_down()
            raise
        self._close()
        return outcome

    def _work(self) -> Outcome:
        while not self._waiter.stopped:
            reported = self._reported.copy()
            dispatches, outcome, _ = self._session.advance(reported)
            del self._reported[: len(reported)]
            if outcome is not None:
                return outcome
            self._make(dispatches)
            while not (self._reported or self._interruptions):
                self._bell.get()
            if self._interruptions:
                raise self._interruptions[0]
        raise Stopped

    def _make(self, dispatches: Sequence[Dispatch]) -> None:
        for dispatch in dispatches:
            if not dispatch.job.in_the_callers_thread:
                while self._threads <= len(self._under_way):
                    self._threads += 1
                    threading.Thread(target=self._serve, name="onceward-call", daemon=True).start()
                errand = partial(copy_context().run, self._act_in_a_thread, dispatch)
                self._under_way.add(id(dispatch))
                self._errands.put(errand)
        for dispatch in dispatches:
            if dispatch.job.in_the_callers_thread:
                self._act(dispatch)

    def _serve(self) -> None:
        process = os.getpid()  # In a child that a tool forked, this is the only thread, and it must end.
        while os.getpid() == process and (errand := self._errands.get()):
            errand()

    def _act(self, dispatch: Dispatch) -> None:
        report = dispatch.act(partial(self._waiter.finish, may_cut=dispatch.is_harmless_to_cut))
        self._reported.append((dispatch, report))

    def _act_in_a_thread(self, dispatch: Dispatch) -> None:
        try:
            self._act(dispatch)
        except BaseException as error:
            self._interruptions.append(error)
        finally:
            self._under_way.discard(id(dispatch))
            self._bell.put(None)

    def _outwait_the_peer(self) -> bool:
        """Whether the peer has let go. It is waited for as long as it keeps writing."""
        run, give_up_at = self._session.run, time.monotonic() + self._patience
        owners = {ticket.owner for ticket in run.subject.tickets.values()}
        position = run.logs.position
        while any(map(run.backend.is_alive, owners)):
            if time.monotonic() >= give_up_at or self._waiter.stopped:
                return bool(self._patience and run.backend.read(run.logs.log, position, 1))
            time.sleep(POLL_SECONDS)
        return True

    def _wind_down(self, can_store: bool = True) -> None:
        """In the background. Tickets outlast the calls and their results, or a peer could repeat one."""
        is_waiting = bool(self._under_way)  # Read first: a call adds its report before it leaves.
        if self._reported and can_store:
            run = self._session.run
            keeping.keep(run.backend, run.logs.log, self._store, self._wind_down)
        elif is_waiting:
            threading.Thread(target=self._wait_on, args=(can_store,), daemon=True).start()
        else:
            self._close()

    def _wait_on(self, can_store: bool) -> None:
        self._bell.get()
        self._wind_down(can_store)

    def _store(self) -> None:
        reported = self._reported.copy()
        self._session.record(reported)
        del self._reported[: len(reported)]

    def _close(self) -> None:
        for _ in range(self._threads):
            self._errands.put(None)
        self._session.close()
