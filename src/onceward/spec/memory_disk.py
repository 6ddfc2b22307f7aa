"""Folders in memory, for scratch stores. A real disk would only make their syncs and renames slow."""

import os
import shutil
from tempfile import TemporaryDirectory

_IN_MEMORY = "/dev/shm"
_ROOM = 2**30  # A container may have only a little.
_parent: str | None = None


def temporary_folder() -> TemporaryDirectory[str]:
    """An ordinary one, if the system has no room in memory."""
    has_room = os.access(_IN_MEMORY, os.W_OK) and shutil.disk_usage(_IN_MEMORY).free > _ROOM
    return TemporaryDirectory(prefix="onceward-", dir=_parent or (_IN_MEMORY if has_room else None))


def keep_within(folder: str) -> None:
    """For a process that may be killed. Whoever made that folder removes it."""
    global _parent
    _parent = folder
