"""How the folder of a log is named, made and removed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from onceward.kernel.errors import StoreError
from onceward.stores import disk
from onceward.stores.backend import tombstone
from onceward.stores.files import heads
from onceward.stores.files.locks import LOCK
from onceward.stores.files.log import LOG

NAME = "name"
UNBORN = ".unborn"


def name_of(log: str) -> str:
    """Safe on any file system, and no more than is kept of the log once it is erased."""
    return tombstone(log).hex()


def name_in_format_1(log: str) -> str:
    hint = re.sub(r"[^a-z0-9]+", "-", log.lower())[:48].strip("-")
    return f"{hint}.{name_of(log)}".lstrip(".")


def inside(parent: Path) -> list[Path]:
    with suppress(FileNotFoundError):
        return [parent / it for it in sorted(os.listdir(parent)) if not it.startswith(".")]  # noqa: PTH208
    return []


def log_in(folder: Path) -> str | None:
    """None if the folder has gone. One that has lost its heads is still named, so that others can be."""
    try:
        return heads.read_head(folder)[0].log
    except StoreError:
        with suppress(FileNotFoundError):
            if folder.name.endswith(name_of(name := (folder / NAME).read_bytes().decode(errors="replace"))):
                return name
        if folder.exists():
            raise
        return None


def fill(unborn: Path, log: str, frame: bytes) -> None:
    head = heads.Head(log).encode()
    unborn.mkdir(mode=0o700, exist_ok=True)  # If a crash left one, each of its files is overwritten.
    for name, data in ((LOG, frame), (heads.HEAD, head), (heads.BACKUP, head)):
        disk.write(unborn / name, data)
    for name, data in ((NAME, log.encode()), (LOCK, b"")):
        disk.write(unborn / name, data, durably=False)
    disk.sync_folder(unborn)


def remove(folder: Path) -> None:
    """Durably. Someone else may be removing it too."""
    with suppress(FileNotFoundError):
        for path in list(folder.iterdir()):
            path.unlink(missing_ok=True)
        folder.rmdir()
        disk.sync_folder(folder.parent)
