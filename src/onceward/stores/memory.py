"""`memory://`: a store that lasts as long as the object. For tests, and for the checker to fork."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from heapq import nlargest

from immutables import Map
from msgspec.structs import replace

from onceward.kernel.log.memory import MemoryLog
from onceward.stores.errors import Erased
from onceward.stores.index import NO_ENTRY, IndexEntry, Query

_EMPTY = MemoryLog()
_NO_ENTRIES: Map[str, IndexEntry] = Map()


class MemoryBackend:
    """Its state is all in immutable values, so `copy.copy` gives an independent store."""

    def __init__(self) -> None:
        self.permit_key = secrets.token_bytes(32)
        self._lock = threading.RLock()
        self._logs: Map[str, MemoryLog] = Map()
        self._checkpoints: Map[str, bytes] = Map()
        self._entries: Map[str, IndexEntry] = Map()  # With each log's labels.
        self._by_state: Map[str, Map[str, IndexEntry]] = Map()
        self._erased: Map[str, bool] = Map()
        self._owners: frozenset[str] = frozenset()
        self._owners_made = 0

    def __copy__(self) -> "MemoryBackend":
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__)
        return fork

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        with self._lock:
            found = self._logs.get(log, _EMPTY)
            if position != len(found.records):
                return False
            if not position and log in self._erased:
                return False
            self._logs = self._logs.set(log, found.including(position, record, keys))
            if entry or not position:
                self._enter(log, entry or NO_ENTRY)
            return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        found = self._existing(log)
        return None if found is None else found.read(position, limit)

    def find(self, log: str, key: str, before: int) -> bytes | None:
        return (self._existing(log) or _EMPTY).find(key, before)

    def _existing(self, log: str) -> MemoryLog | None:
        if (found := self._logs.get(log)) is None and log in self._erased:
            raise Erased(log)
        return found

    def search(self, query: Query) -> Mapping[str, IndexEntry]:
        by_state, found = self._by_state, dict[str, IndexEntry]()
        for state in query.states:
            matches = [
                (log, replace(it, labels=()))
                for log, it in by_state.get(state, _NO_ENTRIES).items()
                if log.startswith(query.prefix)
                and it.since_ms <= query.until_ms
                and set(query.labels) <= set(it.labels)
            ]
            found |= dict(nlargest(query.limit, matches, key=lambda it: it[1].since_ms))
        return found

    def _enter(self, log: str, entry: IndexEntry | None) -> None:
        by_state, before = self._by_state, self._entries.get(log)
        if before:
            by_state = by_state.set(before.state, by_state[before.state].delete(log))
        if entry:
            entry = replace(entry, labels=before.labels) if before else entry
            by_state = by_state.set(entry.state, by_state.get(entry.state, _NO_ENTRIES).set(log, entry))
        self._by_state = by_state
        self._entries = self._entries.set(log, entry) if entry else self._entries.delete(log)

    def erase(self, log: str, length: int) -> bool:
        with self._lock:
            if log in self._logs and length == len(self._logs[log].records):
                self._erased = self._erased.set(log, True)
                self._logs = self._logs.delete(log)
                self._enter(log, None)
                if log in self._checkpoints:
                    self._checkpoints = self._checkpoints.delete(log)
            return log in self._erased

    def blank(self, log: str, key: str) -> None:
        with self._lock:
            found = self._logs.get(log, _EMPTY)
            if blanks := {at: bytes(len(found.records[at])) for at in found.positions.get(key, ())}:
                self._logs = self._logs.set(log, replace(found, records=found.records.update(blanks)))

    def scrub(self) -> None:
        """It has no files."""

    def logs(self) -> Sequence[str]:
        return sorted(self._logs)

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        with self._lock:
            if log not in self._erased:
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
