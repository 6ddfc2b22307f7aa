"""Owners on one machine: each holds a lock on a file of its own, which the system releases when it dies."""

import fcntl
import os
import secrets
import threading
from contextlib import suppress
from pathlib import Path

from onceward.stores import errors


class LockFile:
    """A lock that no forked child keeps: the child would hold it after its parent's death."""

    def __init__(self, path: Path):
        with _forking:
            self._descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            _open_locks.add(self)

    def try_lock(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    @property
    def has_a_name(self) -> bool:
        return os.fstat(self._descriptor).st_nlink > 0

    def close(self) -> None:
        with _forking:
            if self in _open_locks:
                _open_locks.remove(self)
                os.close(self._descriptor)


_forking = threading.RLock()
_open_locks: set[LockFile] = set()
# By owner, for the whole process: a lock must outlive the backend object that took it.
_held: dict[str, LockFile] = {}


def _forget_in_child() -> None:
    _held.clear()
    for lock in list(_open_locks):
        lock.close()
    _forking.release()


os.register_at_fork(
    before=_forking.acquire, after_in_parent=_forking.release, after_in_child=_forget_in_child
)


class FileOwners:
    """The owner methods of a backend whose processes share a machine."""

    def __init__(self, folder: Path):
        self._owners_folder = folder
        self._mine: set[str] = set()

    def acquire_owner(self) -> str:
        try:
            self._owners_folder.mkdir(mode=0o700, exist_ok=True)
            self._sweep()
            while True:
                owner = secrets.token_hex(8)
                lock = LockFile(self._owners_folder / owner)
                if lock.try_lock() and lock.has_a_name:  # Else it was swept before it could be locked.
                    _held[owner] = lock
                    self._mine.add(owner)
                    return owner
                lock.close()
        except OSError as error:
            raise errors.of_os(error, f"take a lock in {self._owners_folder}") from None

    def release_owner(self, owner: str) -> None:
        self._mine.discard(owner)
        if (lock := _held.pop(owner, None)) is not None:
            with suppress(OSError):  # A file that is left behind is unlocked, and so dead all the same.
                (self._owners_folder / owner).unlink()
            lock.close()

    def is_alive(self, owner: str) -> bool:
        if owner in self._mine and owner in _held:
            return True
        return owner.isalnum() and self._is_locked(owner, remove_if_not=False)

    def _sweep(self) -> None:
        for path in self._owners_folder.iterdir():
            if path.name not in _held:
                self._is_locked(path.name, remove_if_not=True)

    def _is_locked(self, owner: str, *, remove_if_not: bool) -> bool:
        path = self._owners_folder / owner
        try:
            with path.open("rb", buffering=0) as file:
                # Shared, so that two who ask at once do not take each other for the owner.
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if remove_if_not:
                    path.unlink()
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        except OSError as error:
            raise errors.of_os(error, f"test the lock {path}") from None
        return False
