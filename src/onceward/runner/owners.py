"""Owners that have no ticket left serve again, since a new one costs more than a call does."""

import os

from onceward.stores.backend import Backend


class IdleOwners:
    def __init__(self, backend: Backend):
        self._backend = backend
        self._idle: list[tuple[int, str]] = []  # With the process that made each.

    def take(self) -> str:
        return self._pop() or self._backend.acquire_owner()

    def give_back(self, owner: str) -> None:
        """Only one that has no ticket."""
        self._idle.append((os.getpid(), owner))

    def release_all(self) -> None:
        while owner := self._pop():
            self._backend.release_owner(owner)

    def _pop(self) -> str | None:
        while True:
            try:
                process, owner = self._idle.pop()
            except IndexError:
                return None
            if process == os.getpid() and self._backend.is_alive(owner):
                return owner
