"""Owners on a system without range locks. Each locks a numbered file, a slot, and writes its id there.

Slots are used again and never removed. So one that is missing or replaced proves nothing, and then the owner
counts as alive for as long as its process exists.
"""

import fcntl
import os
import re
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from onceward.stores.descriptors import Descriptor

PREFIX = "slot-"
_ID = re.compile(r"[0-9a-f]+s(\d+)i(\d+)p(\d+)")  # A token, the slot, its inode, the process.


def take(folder: Path, token: str) -> tuple[str, Descriptor]:
    """The new owner's id, and the lock that keeps it alive."""
    # The id is written first, or the slot's last owner would seem to revive. So takers go one at a time.
    with closing(Descriptor(folder)) as takers:
        fcntl.flock(takers.number, fcntl.LOCK_EX)
        for number in count():
            slot = Descriptor(folder / f"{PREFIX}{number}", os.O_CREAT | os.O_RDWR)
            try:
                if slot.try_lock(fcntl.LOCK_SH):
                    owner = f"{token}s{number}i{os.fstat(slot.number).st_ino}p{os.getpid()}"
                    os.pwrite(slot.number, f"{owner}\n".encode(), 0)
                    if slot.try_lock():
                        break
            except BaseException:
                slot.close()
                raise
            slot.close()
    return owner, slot


def is_alive(folder: Path, owner: str) -> bool:
    """For an owner that this process does not hold."""
    if not (parts := _ID.fullmatch(owner)):
        return False
    number, inode, process = map(int, parts.groups())
    with suppress(FileNotFoundError), closing(Descriptor(folder / f"{PREFIX}{number}")) as slot:
        if os.fstat(slot.number).st_ino == inode:
            is_locked = not slot.try_lock(fcntl.LOCK_SH)
            return is_locked and os.pread(slot.number, len(owner) + 1, 0) == f"{owner}\n".encode()
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return process != os.getpid()
