"""A disk that remembers what was synced, and can show what a power cut might have left of the rest."""

import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

SECTOR = 64  # Far smaller than a real one, so that small writes tear too.
Image = Mapping[int, bytes | Mapping[str, int]]  # By inode: a file's bytes, or a folder's inodes by name.
Fate = Callable[[], bool]  # Whether a piece that was not synced got there.
_open_file = os.open


class Disk:
    """Watches one folder, all of which is durable to begin with."""

    def __init__(self, root: Path):
        self._root = root
        self._open: dict[int, int] = {}  # By inode. Keeping each open stops its number from being used again.
        self._top = self._watch(root)
        self.synced = self.look()

    def sync(self, inode: int) -> None:
        if inode not in self._open:
            self._watch_all(self._root)
        if inode in self._open:
            self.synced = {**self.synced, inode: (content := _content(self._open[inode]))}
            if isinstance(content, Mapping) and not all(it in self._open for it in content.values()):
                self._watch_all(self._root)

    def holds(self, data: bytes, inode: int = 0) -> bool:
        """Whether this would be in some file, whatever a power cut took."""
        found = self.synced.get(inode or self._top, b"")
        return (
            data in found if isinstance(found, bytes) else any(self.holds(data, it) for it in found.values())
        )

    def look(self) -> Image:
        self._watch_all(self._root)
        return {inode: _content(descriptor) for inode, descriptor in self._open.items()}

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

    def _watch(self, path: Path) -> int:
        self._open[inode := path.stat().st_ino] = _open_file(path, os.O_RDONLY)
        return inode

    def _watch_all(self, folder: Path | str) -> None:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.stat().st_ino not in self._open:
                    self._watch(Path(entry.path))
                if entry.is_dir():
                    self._watch_all(entry.path)


def _content(descriptor: int) -> bytes | Mapping[str, int]:
    status = os.fstat(descriptor)
    if not stat.S_ISDIR(status.st_mode):
        return os.pread(descriptor, status.st_size, 0)
    with os.scandir(descriptor) as entries:
        return {entry.name: entry.stat().st_ino for entry in entries}


def _torn(old: bytes, new: bytes, fate: Fate) -> bytes:
    """The size and each sector are old or new, each by itself. Sectors that never arrived read as zeros."""
    if old == new:
        return new
    size = len(new) if fate() else len(old) if fate() or not fate() else (len(old) + len(new)) // 2
    old, new = old.ljust(size, b"\0"), new.ljust(size, b"\0")
    return b"".join((new if fate() else old)[at : at + SECTOR] for at in range(0, size, SECTOR))[:size]
