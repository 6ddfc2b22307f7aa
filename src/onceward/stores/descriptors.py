"""Open files whose locks last until this process lets go of them or dies, and that no forked child keeps."""

import fcntl
import os
import struct
import sys
import threading
from functools import cache
from hashlib import sha256
from pathlib import Path

from onceward.stores import errors

_FLOCK = struct.Struct("hhqqi4x")  # Linux's `struct flock`: type, whence, start, length, pid.
PLACES = 2**60  # How many offsets `place_of` chooses from.

Identity = tuple[int, int]


def identity_of(file: str | Path | int) -> Identity | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def place_of(name: object) -> int:
    """An offset to lock in this name. It may lie far past the end of a file."""
    return int.from_bytes(sha256(repr(name).encode()).digest()) % PLACES


@cache
def has_range_locks() -> bool:
    """Open-file-description locks. Unlike POSIX locks, they outlast the closing of other descriptors."""
    if sys.platform != "linux":
        return False
    with open(os.devnull, "rb") as file:  # noqa: PTH123
        try:
            fcntl.fcntl(file, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, 0, 1, 0))
        except OSError:
            return False
    return True


class Descriptor:
    """On a system without range locks, every range is granted and none is seen."""

    def __init__(self, path: Path, flags: int = os.O_RDONLY):
        self.path, self.number, self.writable = path, -1, bool(flags & os.O_RDWR)
        with _forking:
            _open.add(self)
            try:
                self.number = os.open(path, flags, 0o600)
            except OSError:
                _open.discard(self)
                raise
        self._link, self.name = f"/proc/self/fd/{self.number}", str(path)

    def try_lock(self, kind: int = fcntl.LOCK_EX) -> bool:
        try:
            fcntl.flock(self.number, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(self) -> None:
        fcntl.flock(self.number, fcntl.LOCK_UN)

    def try_range(self, start: int, length: int = 1, kind: int = fcntl.F_RDLCK) -> bool:
        if sys.platform == "linux" and has_range_locks():
            try:
                fcntl.fcntl(self.number, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, os.SEEK_SET, start, length, 0))
            except BlockingIOError:
                return False
        return True

    def free_range(self, start: int, length: int = 1) -> None:
        self.try_range(start, length, fcntl.F_UNLCK)

    def sees_a_lock(self, start: int, length: int = 1) -> bool:
        """It does not see its own."""
        if sys.platform == "linux" and has_range_locks():
            asked = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, start, length, 0)
            return bool(_FLOCK.unpack(fcntl.fcntl(self.number, fcntl.F_OFD_GETLK, asked))[0] != fcntl.F_UNLCK)
        return False

    @property
    def has_a_name(self) -> bool:
        return os.fstat(self.number).st_nlink > 0

    def is_in_place(self) -> bool:
        """Whether its path, which has no links in it, still leads to it."""
        # After a `stat`, Linux gives the next write a finer time, which makes its sync slower.
        try:
            if sys.platform == "linux" and self.number >= 0 and os.readlink(self._link) == self.name:  # noqa: PTH115
                return True
        except OSError as error:
            errors.raise_if_interruption(error)
        return identity_of(self.path) == identity_of(self.number)

    def close(self) -> None:
        with _forking:
            number, self.number = self.number, -1
            if number >= 0:
                os.close(number)
            _open.discard(self)


class SharedDescriptor(Descriptor):
    """This process's one descriptor of a file, which stays open while it has users.

    It also stays open while the file `kept_by` exists. Closing it would drop the POSIX locks of any SQLite
    connection that the program has to that file.
    """

    def __init__(self, path: Path, kept_by: Path | None):
        try:
            super().__init__(path, os.O_RDWR | os.O_APPEND)
        except OSError:  # A folder, or a file that may only be read.
            super().__init__(path)
        self.identity = identity_of(self.number)
        self._kept_by = kept_by
        self._users: set[object] = set()

    @classmethod
    def of(cls, path: Path, user: object, kept_by: Path | None = None) -> "SharedDescriptor":
        with _forking:
            if (shared := _shared.get((path, identity_of(path)))) is None:
                for other in list(_shared.values()):
                    other.leave(None)
                shared = cls(path, kept_by)
                shared._users.add(user)
                _shared[path, shared.identity] = shared
            shared._users.add(user)
            return shared

    def leave(self, user: object) -> None:
        with _forking:
            self._users.discard(user)
            if self._users or self.number < 0:
                return
            if not (self._kept_by and self.has_a_name and os.access(self._kept_by, os.F_OK)):
                _shared.pop((self.path, self.identity), None)
                self.close()


_forking = threading.RLock()
_open: set[Descriptor] = set()
_shared: dict[tuple[Path, Identity | None], SharedDescriptor] = {}


def _close_in_child() -> None:
    """The child would hold its parent's locks after the parent's death."""
    _shared.clear()
    for descriptor in list(_open):
        descriptor.close()
    _forking.release()


os.register_at_fork(before=_forking.acquire, after_in_parent=_forking.release, after_in_child=_close_in_child)
