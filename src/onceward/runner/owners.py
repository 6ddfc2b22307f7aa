"""Owners that have no ticket left serve again, since a new one costs more than a call does."""

import os
from collections.abc import Iterator

from onceward.stores.backend import Backend


class IdleOwners:
    def __init__(self, backend: Backend):
        self._backend = backend
        self._idle: list[tuple[int, str]] = []  # With the process that made each.

    def take(self) -> str:
        return next(filter(self._backend.is_alive, self._popped()), None) or self._backend.acquire_owner()

    def give_back(self, owner: str) -> None:
        """Only one that has no ticket."""
        self._idle.append((os.getpid(), owner))

    def release_all(self) -> None:
        """It asks the store nothing, since that may be out of reach."""
        for owner in self._popped():
            self._backend.release_owner(owner)

    def _popped(self) -> Iterator[str]:
        """Other threads pop too. Those that a forked child inherits are dropped."""
        while True:
            try:
                process, owner = self._idle.pop()
            except IndexError:
                return
            if process == os.getpid():
                yield owner
