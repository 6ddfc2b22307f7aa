"""`memory://`: a store that lasts as long as the object. For tests, and for the checker to fork."""

import secrets
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

from immutables import Map

from onceward.kernel.log.memory import MemoryLog

_EMPTY = MemoryLog()


class MemoryBackend:
    """Its state is all in immutable values, so `copy.copy` gives an independent store."""

    def __init__(self) -> None:
        self.permit_key = secrets.token_bytes(32)
        self._lock = threading.RLock()
        self._logs: Map[str, MemoryLog] = Map()
        self._checkpoints: Map[str, bytes] = Map()
        self._owners: frozenset[str] = frozenset()
        self._owners_made = 0

    def __copy__(self) -> "MemoryBackend":
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__)
        return fork

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        with self._lock:
            found = self._logs.get(log, _EMPTY)
            if position != len(found.records):
                return False
            self._logs = self._logs.set(log, found.including(position, record, keys))
            return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        found = self._logs.get(log)
        return None if found is None else found.read(position, limit)

    def find(self, log: str, key: str, before: int) -> bytes | None:
        return self._logs.get(log, _EMPTY).find(key, before)

    def logs(self) -> Sequence[str]:
        return sorted(self._logs)

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        with self._lock:
            self._checkpoints = self._checkpoints.set(log, checkpoint)

    def load_checkpoint(self, log: str) -> bytes | None:
        return self._checkpoints.get(log)

    def turn(self, log: str) -> AbstractContextManager[object]:
        return self._lock

    def acquire_owner(self) -> str:
        with self._lock:
            self._owners_made += 1
            self._owners |= {owner := str(self._owners_made)}
            return owner

    def release_owner(self, owner: str) -> None:
        with self._lock:
            self._owners -= {owner}

    def is_alive(self, owner: str) -> bool:
        return owner in self._owners

    def close(self) -> None:
        """There is nothing to release."""
