"""Which thread runs next."""

from collections.abc import Sequence
from random import Random
from typing import Generic, TypeVar

Thread = TypeVar("Thread")
_BETWEEN_STEPS = ("writing", "written", "read", "calling", "acted", "line")


class Schedule(Generic[Thread]):
    """Most races need one thread to stop at just one point until another has come to just one other.

    Chance alone seldom brings that about. So now and then a thread lags, until another comes to a point.
    """

    def __init__(self, random: Random):
        self._random = random
        self._stays, self._lags = random.choice((0.6, 0.85, 0.97)), random.choice((0.1, 0.4))
        self._current: Thread | None = None
        self._lagging: tuple[Thread, str] | None = None

    def choose(self, ready: Sequence[Thread]) -> Thread:
        others = [it for it in ready if not (self._lagging and self._lagging[0] == it)]
        if not others:
            others, self._lagging = list(ready), None
        if self._current is None or self._current not in others or self._random.random() > self._stays:
            self._current = self._random.choice(others)
        return self._current

    def note(self, thread: Thread, point: str) -> None:
        if self._lagging and self._lagging[1] == point:
            self._current, self._lagging = self._lagging[0], None
        elif not self._lagging and point in _BETWEEN_STEPS and self._random.random() < self._lags:
            self._lagging = thread, self._random.choice(("written", "calling", "acted", "ended"))
