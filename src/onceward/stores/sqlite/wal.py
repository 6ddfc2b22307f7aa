"""Keeps a database and its write-ahead log (WAL) together.

SQLite's own locks are POSIX locks, which a process loses when it closes any descriptor of the file, as a
tool that reads it does. So range locks double them here. The offsets are from sqlite.org/walformat.html.

Nothing in a database says that its WAL holds commits. So while it does, the database ends in a *mark* that
names the WAL's salt. SQLite ignores what follows the last page, leaves it out of backups, and cuts it off
when a checkpoint has moved the whole WAL into the database.
"""

import fcntl
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from onceward.kernel.errors import StoreError
from onceward.stores import disk, errors
from onceward.stores.backoff import TakenError
from onceward.stores.descriptors import (
    PLACES,
    Descriptor,
    SharedDescriptor,
    has_range_locks,
    identity_of,
    place_of,
)

APPLICATION_ID = int.from_bytes(b"once")
_MAGIC = b"continues in WAL"
_MARK_SIZE = len(_MAGIC) + 8
_HEADER = struct.Struct(">16xHB9xI36xI")  # Page size, 2 in WAL mode, pages, application id.
_INDEX = struct.Struct("=16xI12x8s56xI28xI")

# In the database.
CONNECTED = 0x40000002, 510  # Shared by connections. Whoever can take it alone deletes the WAL on closing.
_WAL_IN_USE = 2 * PLACES  # From here on, a byte for each WAL that a connection has open.
# In the index, which is the -shm file.
_INDEX_IN_USE = 128  # Shared by all connections. Whoever can take it alone clears the index.
_NO_CHECKPOINT = 123  # A checkpoint takes it alone.
_MAPPED = 32768  # How much of it every connection has mapped into memory.


class _Index(NamedTuple):
    frames: int
    salt: bytes
    moved: int  # Frames that a checkpoint has moved into the database,
    moving: int  # and that one has set out to.


def wal_of(path: Path) -> Path:
    return Path(f"{path}-wal")


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _header(database: Descriptor) -> tuple[int, ...]:
    return _HEADER.unpack(os.pread(database.number, _HEADER.size, 0).ljust(_HEADER.size, b"\0"))


def is_in_wal_mode(database: Descriptor) -> bool:
    return _header(database)[1] == 2


def _mark(database: Descriptor) -> tuple[bytes | None, int]:
    """The salt in the mark if there is one, and where the mark would start."""
    start = max(0, os.fstat(database.number).st_size - _MARK_SIZE)
    tail = os.pread(database.number, _MARK_SIZE, start)
    is_past_the_pages = (start + _MARK_SIZE) % 512 != 0
    return tail.removeprefix(_MAGIC) if is_past_the_pages and tail.startswith(_MAGIC) else None, start


def _wanted_salt(database: Descriptor) -> bytes | None:
    """None if the file is whole by itself. Empty if an unfinished checkpoint has written over the mark."""
    salt, start = _mark(database)
    page_size, mode, pages, application = _header(database)
    is_unfinished = start + _MARK_SIZE != pages * (65536 if page_size == 1 else page_size)
    return salt or (b"" if is_unfinished and (mode, application) == (2, APPLICATION_ID) else None)


def check_whole(database: Descriptor) -> None:
    """Refuses a database whose last commits are in a WAL that is not beside it."""
    if (salt := _wanted_salt(database)) is None:
        return
    path, found = database.path, b""
    with suppress(FileNotFoundError), disk.opened(wal_of(path)) as wal:
        found = os.pread(wal, 8, 16)
    # The mark goes before its WAL does. So one that is still there was there all along.
    if not (found and found.startswith(salt)) and _wanted_salt(database) == salt:
        raise StoreError(
            "store-corrupted",
            f"the latest writes to {path} are in a -wal file that is not beside it: the database was moved,"
            f" copied, linked or mounted alone, or that file was deleted. Put that file at {wal_of(path)}, or"
            " use the whole folder. If it is lost, the effects that it recorded can run again; to accept"
            " that, run VACUUM on the database in the sqlite3 shell",
        )


class Wal:
    """The WAL and the index that an open connection uses."""

    def __init__(self, database: SharedDescriptor):
        self._database = database
        self._file = Descriptor(wal_of(database.path))
        try:
            self._index = SharedDescriptor.of(Path(f"{database.path}-shm"), self, self._file.path)
        except BaseException:
            self._file.close()
            raise
        self._place = _WAL_IN_USE + place_of((identity_of(self._file.number), self._index.identity))
        self._marked: tuple[_Index, int] | None = None  # The index when the mark was last seen, and where.
        self._is_writing = self._is_reading = self._has_lock = False

    def join(self) -> None:
        database, place = self._database, self._place
        if not (self._index.try_range(_INDEX_IN_USE) and database.try_range(place)):
            raise TakenError
        if database.sees_a_lock(_WAL_IN_USE, place - _WAL_IN_USE) or database.sees_a_lock(place + 1, PLACES):
            raise StoreError(
                "store-unavailable",
                f"{database.path} is in use with other -wal and -shm files than those beside it: it is"
                " linked or mounted alone, or they were deleted. Share its folder, or stop its other users",
            )

    def regain_locks(self) -> None:
        """Without range locks, SQLite's own are taken again for each use. Files may have gone meanwhile."""
        if has_range_locks():
            return
        try:
            fcntl.lockf(self._database.number, fcntl.LOCK_SH | fcntl.LOCK_NB, CONNECTED[1], CONNECTED[0])
            fcntl.lockf(self._index.number, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, _INDEX_IN_USE)
        except (BlockingIOError, PermissionError):
            raise TakenError from None
        if self._index.writable and os.fstat(self._index.number).st_size < _MAPPED:
            os.ftruncate(self._index.number, _MAPPED)  # It was cleared, and reading it would be a bus error.

    def start_reading(self) -> None:
        """Holds checkpoints off, which could otherwise change pages under the read."""
        if not self._is_writing:
            self._is_reading = True
            if not self._index.try_range(_NO_CHECKPOINT):
                raise TakenError

    def start_writing(self) -> None:
        """One process at a time commits and then checkpoints.

        SQLite lets a commit overlap a checkpoint, and up to 3.51.2 can then lose it: the WAL-reset bug.
        """
        if not self.try_lock():
            raise TakenError
        self._is_writing = True

    def try_lock(self) -> bool:
        self._has_lock = True
        return self._file.try_lock()

    def stop(self) -> None:
        if self._is_reading:
            self._index.free_range(_NO_CHECKPOINT)
        if self._has_lock:
            self._is_writing = False
            self._file.unlock()
        self._is_reading = self._has_lock = False

    def is_in_place(self) -> bool:
        return self._file.is_in_place() and identity_of(self._index.name) == self._index.identity

    def is_displaced(self) -> bool:
        """The WAL itself. The index holds nothing that cannot be made again."""
        return not self._file.is_in_place()

    def is_needed(self) -> bool:
        """Whether the database is marked as continuing in this WAL."""
        return _mark(self._database)[0] == self._read_index().salt

    def has_a_rival(self) -> bool:
        return self.is_displaced() and size_of(self._file.path) > 0

    def check_mark(self) -> None:
        """Only a checkpoint removes a mark. If none did, something was copied over the database."""
        if self._marked is None:
            check_whole(self._database)
        elif not self._is_still_marked(*self._marked):
            if self._read_index()[1:] == self._marked[0][1:]:
                raise errors.replaced(self._database.path)
            self._marked = None
            check_whole(self._database)

    def mark(self) -> bool:
        """After a commit. False if a checkpoint has emptied the WAL, so that nothing would cut a mark off."""
        index = self._read_index()
        if self._marked and self._marked[0][1:] == index[1:]:
            return True
        if index.moved == index.frames:
            return False
        salt, start = _mark(self._database)
        if salt != index.salt:
            os.write(self._database.number, _MAGIC + index.salt)
            disk.sync(self._database.number)
            salt, start = _mark(self._database)
        self._marked = (index, start) if salt == index.salt and index.moved == index.moving else None
        return self._read_index().moved < index.frames

    def sync(self) -> None:
        disk.sync(self._file.number)

    def part(self) -> None:
        """Before the connection closes: these locks would pass for those of another connection."""
        self._database.free_range(self._place)
        self._index.free_range(_NO_CHECKPOINT, _INDEX_IN_USE - _NO_CHECKPOINT + 1)

    def close(self) -> None:
        self.stop()
        self._file.close()
        self._index.leave(self)

    def _is_still_marked(self, index: _Index, start: int) -> bool:
        return os.pread(self._database.number, _MARK_SIZE, start) == _MAGIC + index.salt

    def _read_index(self) -> _Index:
        return _Index._make(
            _INDEX.unpack(os.pread(self._index.number, _INDEX.size, 0).ljust(_INDEX.size, b"\0"))
        )
