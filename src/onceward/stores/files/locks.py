"""A lock for each folder. It does not survive its process, and that process's threads queue for it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.backoff import Queue, TakenError, Value
from onceward.stores.descriptors import Descriptor

LOCK = ".lock"


class _Flocks:
    """On the folder itself, since `.lock` can be cleaned away. The first release locks only that file."""

    def __init__(self, folder: Path):
        self._targets = (folder, os.O_RDONLY), (folder / LOCK, os.O_CREAT | os.O_RDWR)
        self._descriptors: list[Descriptor] = []
        self._are_held = False

    def take(self) -> None:
        if self._are_held:
            return
        self.let_go()
        for path, flags in self._targets:
            self._descriptors.append(Descriptor(path, flags))
            if not self._descriptors[-1].try_lock():
                raise TakenError
        self._are_held = True

    def let_go(self) -> None:
        self._are_held = False
        for descriptor in self._descriptors:
            descriptor.close()
        self._descriptors.clear()


class _FolderLock:
    def __init__(self, folder: Path):
        self._flocks = _Flocks(folder)
        self.queue = Queue(folder, self._flocks.let_go)
        self.is_changing = False

    def take(self) -> None:
        self._flocks.take()
        self.queue.wins += 1


class Locks:
    def __init__(self, timeout: float):
        self._timeout = timeout

    def run(self, folder: Path, work: Callable[[], Value]) -> Value:
        """Does the work under the lock. A signal handler that interrupts it cannot do more of it."""
        lock = _lock_of(folder)

        def attempt() -> Value:
            if lock.is_changing:
                raise errors.in_mid_write(folder)
            lock.take()
            try:
                lock.is_changing = True
                return work()
            finally:
                lock.is_changing = False

        return lock.queue.run(attempt, self._timeout)

    def run_if_free(self, folder: Path, work: Callable[[], Value]) -> Value | None:
        try:
            return Locks(0).run(folder, work)
        except StoreError as error:
            if error.code != "store-busy":
                raise
            return None

    @contextmanager
    def turn(self, folder: Path) -> Iterator[None]:
        lock = _lock_of(folder)
        with closing(lock.queue.hold(lock.take, self._timeout)) as held:
            next(held)
            yield


_registry: WeakValueDictionary[Path, _FolderLock] = WeakValueDictionary()
_registry_lock = threading.RLock()


@lru_cache(32)  # A lock that is dropped runs a weak reference's callback, which would swallow a Ctrl-C.
def _lock_of(folder: Path) -> _FolderLock:
    with _registry_lock:
        return _registry.get(folder) or _registry.setdefault(folder, _FolderLock(folder))


def _forget_in_child() -> None:
    """The threads that were in the queues are gone."""
    _lock_of.cache_clear()
    _registry.clear()
    _registry_lock.release()


os.register_at_fork(
    before=_registry_lock.acquire, after_in_parent=_registry_lock.release, after_in_child=_forget_in_child
)
