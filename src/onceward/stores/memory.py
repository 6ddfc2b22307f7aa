"""`memory://`: a store that lasts as long as the object. For tests, and for the checker to fork."""

import secrets
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from immutables import Map


class _Log(NamedTuple):
    records: Map[int, bytes] = Map()
    keys: Map[str, tuple[int, ...]] = Map()


class MemoryBackend:
    """Its state is all in immutable values, so `copy.copy` gives an independent store."""

    def __init__(self) -> None:
        self.permit_key = secrets.token_bytes(32)
        self._lock = threading.RLock()
        self._logs: Map[str, _Log] = Map()
        self._checkpoints: Map[str, bytes] = Map()
        self._owners: frozenset[str] = frozenset()
        self._owners_made = 0

    def __copy__(self) -> "MemoryBackend":
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__)
        return fork

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        with self._lock:
            records, index = self._logs.get(log) or _Log()
            if position != len(records):
                return False
            for key in keys:
                index = index.set(key, (position, *index.get(key, ())))
            self._logs = self._logs.set(log, _Log(records.set(position, record), index))
            return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        if (found := self._logs.get(log)) is None:
            return None
        return [found.records[at] for at in range(position, min(len(found.records), position + limit))]

    def find(self, log: str, key: str, before: int) -> bytes | None:
        records, index = self._logs.get(log) or _Log()
        for position in index.get(key, ()):
            if position < before:
                return records[position]
        return None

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
