"""A disk that remembers what was synced, and can show what a power cut might have left of the rest."""

import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

SECTOR = 64  # Far smaller than a real one, so that small writes tear too.
Image = Mapping[int, bytes | Mapping[str, int]]  # By inode: a file's bytes, or a folder's inodes by name.
Fate = Callable[[], bool]  # Whether a piece that was not synced got there.


class Disk:
    """Watches one folder, all of which is durable to begin with."""

    def __init__(self, root: Path):
        self._open: dict[int, int] = {}  # By inode. Keeping each open stops its number from being used again.
        self._folders: list[int] = []  # Their inodes, the newest last.
        self._inodes: dict[int, int] = {}  # By what a listing says, which on some systems is another number.
        self._top = self._watch(root)
        self.synced = self.look()

    def sync(self, inode: int) -> None:
        unsearched = list(self._folders)
        while unsearched and inode not in self._open:
            known = len(self._folders)
            self._content(unsearched.pop())
            unsearched += self._folders[known:]
        if inode in self._open:
            self.synced = {**self.synced, inode: self._content(inode)}

    def holds(self, data: bytes, inode: int = 0) -> bool:
        """Whether this would be in some file, whatever a power cut took."""
        found = self.synced.get(inode or self._top, b"")
        return (
            data in found if isinstance(found, bytes) else any(self.holds(data, it) for it in found.values())
        )

    def look(self) -> Image:
        image = {it: self._content(it) for it in self._folders}  # The list grows as they are read.
        return image | {it: self._content(it) for it in self._open.keys() - image.keys()}

    def leave(self, synced: Image, now: Image, fate: Fate, target: Path, inode: int = 0) -> None:
        """Make `target` what the disk might hold."""
        inode = inode or self._top
        new, old = now[inode], synced.get(inode)
        if isinstance(new, bytes):
            target.write_bytes(_torn(old if isinstance(old, bytes) else b"", new, fate))
            return
        target.mkdir()
        old = old if isinstance(old, Mapping) else {}
        for name in sorted({*old, *new}):
            if child := (new if old.get(name) == new.get(name) or fate() else old).get(name):
                self.leave(synced, now, fate, target / name, child)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def _watch(self, path: Path | str, folder: int | None = None) -> int:
        status = os.fstat(descriptor := os.open(path, os.O_RDONLY, dir_fd=folder))
        self._open[status.st_ino] = descriptor
        if stat.S_ISDIR(status.st_mode):
            self._folders.append(status.st_ino)
        return status.st_ino

    def _content(self, inode: int) -> bytes | Mapping[str, int]:
        """What a folder holds is watched from then on."""
        descriptor = self._open[inode]
        if inode not in self._folders:
            return os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        with os.scandir(descriptor) as entries:
            listed = {entry.name: entry.inode() for entry in entries}
        for name, number in listed.items():
            if number not in self._inodes:
                self._inodes[number] = self._watch(name, descriptor)
        return {name: self._inodes[number] for name, number in listed.items()}


def _torn(old: bytes, new: bytes, fate: Fate) -> bytes:
    """The size and each sector are old or new, each by itself. Sectors that never arrived read as zeros."""
    if old == new:
        return new
    size = len(new) if fate() else len(old) if fate() or not fate() else (len(old) + len(new)) // 2
    old, new = old.ljust(size, b"\0"), new.ljust(size, b"\0")
    return b"".join((new if fate() else old)[at : at + SECTOR] for at in range(0, size, SECTOR))[:size]
