"""The loop around a session: it makes the calls that each write claims, and brings back their reports."""

import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue

from onceward.runner import keeping
from onceward.runner.agent.claims import Heard, Launch
from onceward.runner.agent.outcomes import Outcome
from onceward.runner.agent.session import PEER_AT_WORK, Session
from onceward.runner.agent.waiting import Stopped, Waiter

POLL_SECONDS = 0.02


class Worker:
    def __init__(self, session: Session, waiter: Waiter, patience: float):
        self._session, self._waiter, self._patience = session, waiter, patience
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = 0  # Daemons, unlike a pool's, so that Ctrl-C need not wait for them.
        self._bell: SimpleQueue[None] = SimpleQueue()
        # Threads add to these, so an interruption of the caller's can lose nothing.
        self._under_way: set[int] = set()  # The identity of each launch.
        self._heard: list[Heard] = []  # Until it is stored.
        self._interruptions: list[BaseException] = []

    def run(self) -> Outcome:
        keeping.offer_now(self._session.books.backend, self._session.books.logs.log)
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
            heard = self._heard.copy()
            launches, outcome, _ = self._session.advance(heard)
            del self._heard[: len(heard)]
            if outcome is not None:
                return outcome
            self._make(launches)
            while not (self._heard or self._interruptions):
                self._bell.get()
            if self._interruptions:
                raise self._interruptions[0]
        raise Stopped

    def _make(self, launches: Sequence[Launch]) -> None:
        for launch in launches:
            if not launch.job.in_the_callers_thread:
                while self._threads <= len(self._under_way):
                    self._threads += 1
                    threading.Thread(target=self._serve, name="onceward-call", daemon=True).start()
                errand = partial(copy_context().run, self._act_in_a_thread, launch)
                self._under_way.add(id(launch))
                self._errands.put(errand)
        for launch in launches:
            if launch.job.in_the_callers_thread:
                self._act(launch)

    def _serve(self) -> None:
        while errand := self._errands.get():
            errand()

    def _act(self, launch: Launch) -> None:
        report = launch.act(partial(self._waiter.finish, may_cut=launch.is_harmless_to_cut))
        self._heard.append((launch, report))

    def _act_in_a_thread(self, launch: Launch) -> None:
        try:
            self._act(launch)
        except BaseException as error:
            self._interruptions.append(error)
        finally:
            self._under_way.discard(id(launch))
            self._bell.put(None)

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

    def _wind_down(self, can_store: bool = True) -> None:
        """In the background. Tickets outlast the calls and their results, or a peer could repeat one."""
        is_waiting = bool(self._under_way)  # Read first: a call adds its report before it leaves.
        if self._heard and can_store:
            books = self._session.books
            keeping.keep(books.backend, books.logs.log, self._store, self._wind_down)
        elif is_waiting:
            threading.Thread(target=self._wait_on, args=(can_store,), daemon=True).start()
        else:
            self._close()

    def _wait_on(self, can_store: bool) -> None:
        self._bell.get()
        self._wind_down(can_store)

    def _store(self) -> None:
        heard = self._heard.copy()
        self._session.record(heard)
        del self._heard[: len(heard)]

    def _close(self) -> None:
        for _ in range(self._threads):
            self._errands.put(None)
        self._session.close()
