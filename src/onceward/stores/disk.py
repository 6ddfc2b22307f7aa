"""Files that survive a power cut."""

import fcntl
import os
import sys
from pathlib import Path
from zlib import crc32


class opened:
    """A class, since every read opens a file, and `contextmanager` costs as much as opening does."""

    def __init__(self, path: Path | str, flags: int = os.O_RDONLY):
        self._path, self._flags = path, flags

    def __enter__(self) -> int:
        self._descriptor = os.open(self._path, self._flags, 0o600)
        return self._descriptor

    def __exit__(self, *error: object) -> None:
        os.close(self._descriptor)


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # There a plain fsync stops at the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    with opened(folder) as descriptor:
        sync(descriptor)


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    view, done = memoryview(data), 0
    while done < len(data):
        done += os.pwrite(descriptor, view[done:], offset + done)


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    """Short only at the end of the file."""
    data = os.pread(descriptor, min(size, 2**30), offset)
    while len(data) < size and (
        more := os.pread(descriptor, min(size - len(data), 2**30), offset + len(data))
    ):
        data += more
    return data


def write(path: Path, data: bytes, *, durably: bool = True) -> None:
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as descriptor:
        write_at(descriptor, data, 0)
        if durably:
            sync(descriptor)


def temporary(path: Path) -> Path:
    return path.with_name(f"{path.name}.tmp")


def replace(path: Path, data: bytes, *, durably: bool = True) -> None:
    """Readers find the old file or the new one. The caller holds the folder's lock."""
    write(temporary(path), data, durably=durably)
    temporary(path).replace(path)
    if durably:
        sync_folder(path.parent)


def with_checksum(data: bytes) -> bytes:
    return b"%08x %b" % (crc32(data), data)


def read_checked(path: Path) -> bytes | None:
    """What `with_checksum` was given, or None if the file is damaged."""
    stored = path.read_bytes()
    return stored[9:] if stored[:9] == b"%08x " % crc32(stored[9:]) else None
