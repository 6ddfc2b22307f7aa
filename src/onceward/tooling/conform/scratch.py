"""A corner of a store that nothing else reads, so that a store in use can be checked."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

from onceward.stores.backend import Backend
from onceward.stores.index import IndexEntry, Query
from onceward.stores.memory import MemoryBackend
from onceward.stores.urls import open_backend

PREFIX = "conform/"
Found = Mapping[str, IndexEntry] | None


class Scratch:
    """A backend whose logs all lie under a prefix."""

    def __init__(self, backend: Backend, prefix: str):
        self._backend, self._prefix = backend, prefix
        self.permit_key = backend.permit_key
        self.acquire_owner, self.release_owner = backend.acquire_owner, backend.release_owner
        self.is_alive, self.close = backend.is_alive, backend.close
        for name in ("has_nothing_new", "find_many", "erase", "blank"):
            if method := getattr(backend, name, None):
                setattr(self, name, partial(lambda method, log, *rest: method(prefix + log, *rest), method))
        if search := getattr(backend, "search", None):
            self.search = partial(self._search, search)
        if hasattr(backend, "scrub"):
            self.scrub = lambda: None  # It would hold up a store that is in use.

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str], *entry: IndexEntry) -> bool:
        return self._backend.append(self._prefix + log, position, record, keys, *entry)

    def _search(self, search: Callable[[Query], Found], query: Query) -> Found:
        found = search(query._replace(prefix=self._prefix + query.prefix))
        return found and {log.removeprefix(self._prefix): entry for log, entry in found.items()}

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        return self._backend.read(self._prefix + log, position, limit)

    def find(self, log: str, key: str, before: int) -> bytes | None:
        return self._backend.find(self._prefix + log, key, before)

    def logs(self) -> Sequence[str]:
        return [
            log.removeprefix(self._prefix) for log in self._backend.logs() if log.startswith(self._prefix)
        ]

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        self._backend.save_checkpoint(self._prefix + log, checkpoint)

    def load_checkpoint(self, log: str) -> bytes | None:
        return self._backend.load_checkpoint(self._prefix + log)

    def turn(self, log: str) -> AbstractContextManager[object]:
        return self._backend.turn(self._prefix + log)


class Corner:
    """Each `connect` opens the store again, as another process would, and finds the same scratch logs."""

    def __init__(self, url: str, prefix: str | None = None):
        self.url = url
        self.prefix = prefix or f"{PREFIX}{secrets.token_hex(6)}/"
        self._memory = MemoryBackend() if url == "memory://" else None
        self._opened: list[Backend] = []

    @property
    def is_shared_by_processes(self) -> bool:
        return self._memory is None

    def connect(self) -> Backend:
        self._opened.append(self._memory or open_backend(self.url))
        return Scratch(self._opened[-1], self.prefix)

    def close(self) -> None:
        while self._opened:
            self._opened.pop().close()
