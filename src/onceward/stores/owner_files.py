"""A locked file under each live owner's name.

The owners of one process are hard links to one file where they can be, so thousands need one descriptor.
"""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

from onceward.stores import errors
from onceward.stores.descriptors import Descriptor, identity_of


class _LockedFile:
    def __init__(self, path: Path):
        self._folder, self._owners, self._changing = path.parent, {path.name}, threading.Lock()
        self._descriptor = Descriptor(path, os.O_CREAT | os.O_RDWR)

    def try_lock(self) -> bool:
        """False if it was swept before it was locked."""
        return self._descriptor.try_lock() and self._descriptor.has_a_name

    def try_to_join(self, owner: str) -> bool:
        """False if its names were cleaned away, or the file system has no more links to give."""
        with self._changing:
            if (sibling := next(iter(self._owners), None)) is None:
                return False
            self._owners.add(owner)
            try:
                os.link(self._folder / sibling, self._folder / owner)
            except OSError as error:
                errors.raise_if_interruption(error)
                return False
            return identity_of(self._folder / owner) == identity_of(self._descriptor.number)

    def leave(self, owner: str) -> None:
        with self._changing:
            self._owners.discard(owner)
            try:
                (self._folder / owner).unlink()
            except OSError:  # A name that is left seems alive until the file is closed, so let none join it.
                _joinable.pop(self._folder, None)
            finally:
                if not self._owners:
                    self._descriptor.close()
                    if _joinable.get(self._folder) is self:
                        _joinable.pop(self._folder, None)


_joinable: dict[Path, _LockedFile] = {}  # By folder.
os.register_at_fork(after_in_child=_joinable.clear)


def take(folder: Path, owner: str, locks: ExitStack) -> bool:
    """Until `locks` is closed. False if it must be tried again under another name."""
    if file := _joinable.get(folder):
        locks.callback(file.leave, owner)
        if file.try_to_join(owner):
            return True
        _joinable.pop(folder, None)
        return False
    file = _LockedFile(folder / owner)
    locks.callback(file.leave, owner)
    if is_locked := file.try_lock():
        _joinable[folder] = file
    return is_locked
