"""Owners on one machine. Each holds two locks, which the system releases when it dies, and either shows life.

One is on a file in its name, which is all that workers of the first release take or look for. That can be
cleaned away, so the other is on a byte of the store itself, or, without range locks, on a slot.
"""

import fcntl
import os
import secrets
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from onceward.stores import errors, owner_files, owner_slots
from onceward.stores.descriptors import PLACES, Descriptor, SharedDescriptor, has_range_locks, place_of

# For the whole process: a lock must outlive the backend object that took it.
_held: dict[tuple[Path, str], ExitStack] = {}
os.register_at_fork(after_in_child=_held.clear)


def _byte_of(owner: str) -> int:
    return PLACES + place_of(owner)


class FileOwners:
    """The owner methods of a backend whose processes share a machine. `folder` is inside the store's own."""

    def __init__(self, folder: Path):
        self._owners_folder = folder
        self._until_the_sweep = 0  # Owners.

    def _anchor(self, user: object) -> SharedDescriptor:
        """Something that cannot be removed unless the data goes too."""
        return SharedDescriptor.of(self._owners_folder.parent, user)

    def acquire_owner(self) -> str:
        try:
            while True:
                with ExitStack() as locks:
                    if owner := self._try_to_acquire(locks):
                        _held[self._owners_folder, owner] = locks.pop_all()
                        return owner
        except OSError as error:
            raise errors.of_os(error, f"take a lock in {self._owners_folder}") from None

    def _try_to_acquire(self, locks: ExitStack) -> str | None:
        owner = secrets.token_hex(8)
        anchor = self._anchor(owner)
        locks.callback(anchor.leave, owner)
        self._owners_folder.mkdir(mode=0o700, exist_ok=True)
        try:
            self._sweep()
            if has_range_locks():
                locks.callback(anchor.free_range, _byte_of(owner))
                if not anchor.try_range(_byte_of(owner)):
                    raise errors.busy(anchor.path, 0)
            else:
                owner, slot = owner_slots.take(self._owners_folder, owner)
                locks.callback(slot.close)
            return owner if owner_files.take(self._owners_folder, owner, locks) else None
        except FileNotFoundError:
            return None  # The folder was cleaned away just now.

    def release_owner(self, owner: str) -> None:
        if (locks := _held.pop((self._owners_folder, owner), None)) is not None:
            locks.close()

    def is_alive(self, owner: str) -> bool:
        if (self._owners_folder, owner) in _held:
            return True
        try:
            return owner.isalnum() and (
                self._is_locked(owner, remove_if_not=False)
                or self._holds_its_byte(owner)
                or owner_slots.is_alive(self._owners_folder, owner)
            )
        except OSError as error:
            raise errors.of_os(error, f"test the lock of owner {owner} in {self._owners_folder}") from None

    def _holds_its_byte(self, owner: str) -> bool:
        anchor = self._anchor(asker := object())
        try:
            return anchor.sees_a_lock(_byte_of(owner))
        finally:
            anchor.leave(asker)

    def _sweep(self) -> None:
        """The fuller the folder, the less often, so that an owner's cost does not grow with their number."""
        self._until_the_sweep -= 1
        if self._until_the_sweep > 0:
            return
        names = sorted(os.listdir(self._owners_folder))  # noqa: PTH208
        self._until_the_sweep = len(names) // 2
        for name in names:
            if name.isalnum() and (self._owners_folder, name) not in _held:
                self._is_locked(name, remove_if_not=True)

    def _is_locked(self, owner: str, *, remove_if_not: bool) -> bool:
        path = self._owners_folder / owner
        with suppress(FileNotFoundError), closing(Descriptor(path)) as file:
            # Shared, so that two who ask at once do not take each other for the owner.
            if not file.try_lock(fcntl.LOCK_SH):
                return True
            if remove_if_not:
                path.unlink()
        return False
