"""The loop around a session: it makes the calls that each write claims, and brings back their reports."""

import threading
import time
from collections.abc import Sequence
from contextvars import copy_context
from queue import SimpleQueue

from onceward.kernel.errors import Refused, StoreError
from onceward.runner.agent.claims import Heard, Launch
from onceward.runner.agent.outcomes import Outcome
from onceward.runner.agent.session import PEER_AT_WORK, Session
from onceward.runner.agent.spans import logger
from onceward.runner.agent.waiting import Waiter

POLL_SECONDS = 0.02


class Stopped(BaseException):
    """The task that awaited the run was cancelled."""


class Worker:
    def __init__(self, session: Session, waiter: Waiter, patience: float):
        self._session, self._waiter, self._patience = session, waiter, patience
        self._reports: SimpleQueue[Heard | BaseException] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._under_way = 0

    def run(self) -> Outcome:
        try:
            outcome = self._work()
            while outcome.code == PEER_AT_WORK.code and self._outwait_the_peer():
                outcome = self._work()
        except BaseException:
            self._abandon()
            raise
        self._session.close()
        return outcome

    def _work(self) -> Outcome:
        heard: list[Heard] = []
        while True:
            stopped = self._waiter.stopped
            launches, outcome, _ = self._session.advance(heard, go_on=not stopped)
            if stopped:
                raise Stopped
            if outcome is not None:
                return outcome
            heard = self._make(launches)

    def _make(self, launches: Sequence[Launch]) -> list[Heard]:
        """Returns once any call has reported. A lone call is made in the caller's own thread."""
        if len(launches) == 1 and not self._under_way:
            return [(launches[0], launches[0].act(launches[0].call, self._waiter))]
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for launch in launches:
            # A daemon, so that Ctrl-C need not wait for it.
            thread = threading.Thread(target=copy_context().run, args=(self._act, launch), daemon=True)
            self._threads.append(thread)
            self._under_way += 1
            thread.start()
        heard: list[Heard] = []
        while not heard or not self._reports.empty():
            arrival = self._reports.get()
            self._under_way -= 1
            if isinstance(arrival, BaseException):
                for earlier in heard:
                    self._reports.put(earlier)
                raise arrival
            heard.append(arrival)
        return heard

    def _act(self, launch: Launch) -> None:
        try:
            self._reports.put((launch, launch.act(launch.call, self._waiter)))
        except BaseException as error:
            self._reports.put(error)

    def _outwait_the_peer(self) -> bool:
        """Whether the peer has let go. It is waited for as long as it keeps writing."""
        books, give_up_at = self._session.books, time.monotonic() + self._patience
        owners = {ticket.owner for ticket in books.subject.tickets.values()}
        position = books.logs.position
        while any(map(books.backend.is_alive, owners)):
            if time.monotonic() >= give_up_at or self._waiter.stopped:
                return bool(self._patience and books.backend.read(books.logs.log, position, 1))
            time.sleep(POLL_SECONDS)
        return True

    def _abandon(self) -> None:
        """Tickets must outlast the calls that are still running, or a peer could repeat one."""
        self._waiter.stop()
        if any(thread.is_alive() for thread in self._threads):
            threading.Thread(target=self._wind_down, name="onceward-wind-down", daemon=True).start()
        else:
            self._wind_down()

    def _wind_down(self) -> None:
        for thread in self._threads:
            thread.join()
        arrivals = [self._reports.get() for _ in range(self._reports.qsize())]
        try:
            if heard := [it for it in arrivals if not isinstance(it, BaseException)]:
                self._session.books.reopen()
                self._session.advance(heard, go_on=False)
        except (StoreError, Refused) as error:
            logger.warning("late results of run %r were not recorded: %s", self._session.books.run_id, error)
        finally:
            self._session.close()
