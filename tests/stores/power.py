"""Notes what a disk held, synced and not, after each call that changes it."""

import os
from pathlib import Path

from onceward.tooling.simulation import disk

CALLS = ("open", "pwrite", "write", "ftruncate", "fsync", "rename", "replace", "mkdir", "unlink")


class Disk(disk.Disk):
    def __init__(self, root, monkeypatch, note):
        super().__init__(Path(root))
        self._note, self.moments = note, []
        for name in CALLS:
            monkeypatch.setattr(os, name, self._wrapped(name, getattr(os, name)))

    def _wrapped(self, name, real):
        def call(*arguments, **options):
            result = real(*arguments, **options)
            if name != "open" or arguments[1] & os.O_CREAT:
                self.take_note(name, os.fstat(arguments[0]).st_ino if name == "fsync" else None)
            return result

        return call

    def take_note(self, call, synced_inode=None):
        if synced_inode:
            self.sync(synced_inode)
        moment = (self.synced, self.look(), self._note())
        if not self.moments or self.moments[-1][1:] != moment:
            self.moments.append((call, *moment))
