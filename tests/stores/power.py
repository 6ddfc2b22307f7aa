"""A disk that remembers what was synced, and can show what a power cut might have left of the rest."""

import os
import stat
from pathlib import Path

CALLS = ("open", "pwrite", "write", "ftruncate", "fsync", "rename", "replace", "mkdir", "unlink")
SECTOR = 64  # Far smaller than a real one, so that small writes tear too.


class Disk:
    """Watches one folder. After each call that changes it, `moments` has what was synced and what was not."""

    def __init__(self, root, monkeypatch, note):
        self._root, self._note = Path(root), note
        self._real = {name: getattr(os, name) for name in CALLS}
        self._open = {}  # By inode. Keeping each open stops its number from being used again.
        self._top = self._watch(self._root)
        self._synced = self._look()
        self.moments = []
        for name in CALLS:
            monkeypatch.setattr(os, name, self._wrapped(name))

    def _wrapped(self, name):
        def call(*arguments, **options):
            result = self._real[name](*arguments, **options)
            if name != "open" or arguments[1] & os.O_CREAT:
                self.take_note(name, os.fstat(arguments[0]).st_ino if name == "fsync" else None)
            return result

        return call

    def take_note(self, call, synced_inode=None):
        now = self._look()
        if synced_inode in now:
            self._synced = {**self._synced, synced_inode: now[synced_inode]}
        moment = (self._synced, now, self._note())
        if not self.moments or self.moments[-1][1:] != moment:
            self.moments.append((call, *moment))

    def _watch(self, path):
        if (inode := path.stat().st_ino) not in self._open:
            self._open[inode] = self._real["open"](path, os.O_RDONLY)
        return inode

    def _look(self):
        """Each inode's content: bytes, or for a folder the inode of each name."""
        for path in self._root.rglob("*"):
            self._watch(path)
        return {inode: _content(descriptor) for inode, descriptor in self._open.items()}

    def close(self):
        for descriptor in self._open.values():
            os.close(descriptor)

    def leave(self, synced, now, fate, target, inode=None):
        """Make `target` what the disk might hold. `fate()` says whether an unsynced piece got there."""
        inode = inode or self._top
        if isinstance(new := now[inode], bytes):
            target.write_bytes(_torn(synced.get(inode, b""), new, fate))
            return
        target.mkdir()
        old = synced.get(inode, {})
        for name in sorted({*old, *new}):
            if child := (new if old.get(name) == new.get(name) or fate() else old).get(name):
                self.leave(synced, now, fate, target / name, child)


def _content(descriptor):
    status = os.fstat(descriptor)
    if not stat.S_ISDIR(status.st_mode):
        return os.pread(descriptor, status.st_size, 0)
    with os.scandir(descriptor) as entries:
        return {entry.name: entry.stat().st_ino for entry in entries}


def _torn(old, new, fate):
    """The size and each sector are old or new, each by itself. Sectors that never arrived read as zeros."""
    if old == new:
        return new
    size = len(new) if fate() else len(old) if fate() or not fate() else (len(old) + len(new)) // 2
    old, new = old.ljust(size, b"\0"), new.ljust(size, b"\0")
    return b"".join((new if fate() else old)[at : at + SECTOR] for at in range(0, size, SECTOR))[:size]
