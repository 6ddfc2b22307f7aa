"""Threads that want the same kind of statement at the same time send one between them.

The first of a group sends it, once the group before is back. Whoever it brings no answer for asks alone.
"""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Request = TypeVar("Request")

LONGEST_WAIT = 0.002  # Seconds since the group before was sent: it may wait for a lock, or a far server.
LARGEST_GROUP = 64


class _Group(Generic[Request]):
    def __init__(self) -> None:
        self.leader = threading.get_ident()
        self.requests: list[Request] = []
        self.answers: Sequence[bool | None] = ()
        # The leader holds both. The next leader has one of its own, to be ahead of those who want answers.
        self.unanswered, self.in_the_way = threading.Lock(), threading.Lock()


class Groups(Generic[Request]):
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._forming: _Group[Request] | None = None
        self._last_sent = threading.Lock(), 0.0  # That group's `in_the_way`, and when.

    def ask(
        self,
        request: Request,
        alone: Callable[[Request], bool],
        together: Callable[[Sequence[Request]], Sequence[bool | None]],
    ) -> bool:
        mine: _Group[Request] = _Group()
        with mine.unanswered, mine.in_the_way:
            try:
                group, place = self._join(request, mine)
                if group is mine:
                    self._wait_for_the_last()
                    self._close(mine)
                    self._last_sent = mine.in_the_way, time.monotonic()
                    if len(mine.requests) == 1:
                        return alone(request)
                    mine.answers = together(mine.requests)
            except BaseException:
                self._close(mine)
                raise
        with group.unanswered:
            answer = group.answers[place] if group.answers else None
        return alone(request) if answer is None else answer

    def _join(self, request: Request, mine: _Group[Request]) -> tuple[_Group[Request], int]:
        with self._lock:
            group = self._forming
            # A finalizer may call the store in the thread of a leader, which cannot wait for itself.
            if group is None or len(group.requests) == LARGEST_GROUP or group.leader == mine.leader:
                group = self._forming = mine
            group.requests.append(request)
            return group, len(group.requests) - 1

    def _wait_for_the_last(self) -> None:
        in_the_way, sent_at = self._last_sent
        if in_the_way.acquire(timeout=max(0, sent_at + LONGEST_WAIT - time.monotonic())):
            in_the_way.release()

    def _close(self, group: _Group[Request]) -> None:
        with self._lock:
            if self._forming is group:
                self._forming = None
