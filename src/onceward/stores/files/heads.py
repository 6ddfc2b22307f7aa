"""The two files that say how far a log reaches.

The head is durable, and moves now and then. The tip moves after each append has been synced, and is
itself never synced: a power cut can leave it behind, but never ahead.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from onceward.kernel.errors import StoreError
from onceward.stores import disk
from onceward.stores.files.index import Segment

HEAD, BACKUP, TIP = "head", "head.bak", "tip"


class Head(msgspec.Struct, frozen=True):
    """The first `records` records of a log end at offset `end`, and these segments index them."""

    log: str
    records: int = 0
    end: int = 0
    segments: tuple[Segment, ...] = ()

    def encode(self) -> bytes:
        return disk.with_checksum(msgspec.json.encode(self))


def read_head(folder: Path) -> tuple[Head, bool]:
    """Also returns whether it had to come from the backup."""
    for name in (HEAD, BACKUP):
        with suppress(FileNotFoundError):
            if (data := disk.read_checked(folder / name)) is None:
                remedy = (
                    f"; remove it to recover from {BACKUP}" if name == HEAD else f", and {HEAD} is missing"
                )
                raise StoreError("authority-head-not-found", f"{folder / name} is damaged{remedy}")
            return msgspec.json.decode(data, type=Head), name == BACKUP
    raise StoreError("authority-head-not-found", f"{folder} has neither {HEAD} nor {BACKUP}")


def write_head(folder: Path, head: Head) -> None:
    for name in (BACKUP, HEAD):
        disk.replace(folder / name, head.encode())


def read_tip(folder: Path) -> int:
    """The offset up to which appends were acknowledged. 0 if that is not known."""
    try:
        return int(disk.read_checked(folder / TIP) or 0)
    except FileNotFoundError:
        return 0


def write_tip(folder: Path, end: int) -> None:
    # The log is durable already, and readers that find it longer than the tip look for themselves.
    with suppress(OSError), disk.opened(folder / TIP, os.O_WRONLY | os.O_CREAT) as descriptor:
        disk.write_at(descriptor, disk.with_checksum(b"%020d" % end), 0)
