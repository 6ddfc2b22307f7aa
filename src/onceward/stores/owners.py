"""Owners on one machine: each holds a lock on a file of its own, which the system releases when it dies."""

import fcntl
import os
import secrets
from contextlib import suppress
from pathlib import Path

from onceward.kernel.errors import StoreError

# Owner id to descriptor, for the whole process: a lock must outlive the backend object that took it.
_held: dict[str, int] = {}


def _forget_in_child() -> None:
    """A forked child would otherwise keep its parent's owners alive after the parent's death."""
    while _held:
        os.close(_held.popitem()[1])


os.register_at_fork(after_in_child=_forget_in_child)


class FileOwners:
    def __init__(self, folder: Path):
        self._folder = folder
        self._mine: set[str] = set()

    def acquire(self) -> str:
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._sweep()
            while True:
                owner = secrets.token_hex(8)
                _held[owner] = os.open(self._folder / owner, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
                fcntl.flock(_held[owner], fcntl.LOCK_EX)
                if os.fstat(_held[owner]).st_nlink:  # Else it was swept before it could be locked.
                    self._mine.add(owner)
                    return owner
                os.close(_held.pop(owner))
        except OSError as error:
            raise StoreError(
                "store-unavailable", f"cannot take a lock in {self._folder}: {error.strerror}"
            ) from None

    def release(self, owner: str) -> None:
        self._mine.discard(owner)
        if (descriptor := _held.pop(owner, None)) is not None:
            with suppress(OSError):  # A file that is left behind is unlocked, and so dead all the same.
                (self._folder / owner).unlink()
            os.close(descriptor)

    def is_alive(self, owner: str) -> bool:
        return (owner in self._mine and owner in _held) or self._is_locked(owner, remove_if_not=False)

    def _sweep(self) -> None:
        for path in self._folder.iterdir():
            if path.name not in _held:
                self._is_locked(path.name, remove_if_not=True)

    def _is_locked(self, owner: str, *, remove_if_not: bool) -> bool:
        path = self._folder / owner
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
            raise StoreError("store-unavailable", f"cannot test the lock {path}: {error.strerror}") from None
        return False
