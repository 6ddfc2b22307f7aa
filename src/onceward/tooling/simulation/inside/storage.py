"""The real stores, with a point for the scheduler around each call and inside each write."""

import errno
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

from onceward.kernel.errors import StoreError
from onceward.model.promises.ledger import SECRET
from onceward.runner import transaction
from onceward.stores import disk
from onceward.stores.backend import Backend
from onceward.stores.files.backend import FileBackend
from onceward.stores.index import IndexEntry
from onceward.stores.packing import unpack
from onceward.tooling.simulation.inside.runtime import RUNTIME

Value = TypeVar("Value")
_FULL = 2  # The least `PRAGMA synchronous` at which a commit in WAL mode is synced.
_real_write, _real_connect = os.pwrite, sqlite3.connect


class Watched:
    """A backend that can fail at any call, and lose its locks."""

    def __init__(self, backend: Backend, owners: list[Callable[[], None]], *, is_remote: bool):
        self._backend, self._owners = backend, owners
        # A server's locks block for real, so no other thread may be left holding one.
        self._whole: Callable[[], AbstractContextManager[None]] = (
            RUNTIME.unscheduled if is_remote else nullcontext
        )
        self.permit_key = backend.permit_key
        self._relied_on: set[bytes | None] = {None}
        for name in ("read", "find", "logs", "load_checkpoint", "has_nothing_new", "search"):
            if hasattr(backend, name):
                setattr(self, name, partial(self._look, name))
        for name in ("erase", "blank", "scrub"):
            if hasattr(backend, name):
                setattr(self, name, partial(self._erase, getattr(backend, name)))
        for name in ("save_checkpoint", "release_owner", "is_alive", "close"):
            setattr(self, name, partial(self._call, getattr(backend, name)))

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str], *entry: IndexEntry) -> bool:
        def append() -> bool:
            written = self._backend.append(log, position, record, keys, *entry)
            self._rely_on(record if written else None)
            return written

        if SECRET.encode() in unpack(record, log):
            RUNTIME.tell("stored_a_secret", log)
        return self._write(append)

    def _erase(self, method: Callable[..., Value], *arguments: object) -> Value:
        RUNTIME.pause("erasing")
        return self._write(method, *arguments)

    def _write(self, method: Callable[..., Value], *arguments: object) -> Value:
        fault = RUNTIME.pause("writing")
        if fault in ("store-busy", "write-unknown"):
            raise StoreError(fault, "simulated")
        answer = self._call(method, *arguments)
        if RUNTIME.pause("read" if answer is False else "written") == "write-unknown":  # A loser only read.
            raise StoreError("write-unknown", "simulated")
        return answer

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        with self._whole(), self._backend.turn(log):
            yield

    def acquire_owner(self) -> str:
        owner = self._call(self._backend.acquire_owner)
        self._owners.append(partial(self._call, self._backend.release_owner, owner))
        return owner

    def _call(self, method: Callable[..., Value], *arguments: object) -> Value:
        with self._whole():
            return method(*arguments)

    def _rely_on(self, record: bytes | None) -> None:
        """The scheduler keeps what a file store has synced."""
        if isinstance(self._backend, FileBackend) and record not in self._relied_on and RUNTIME.current:
            self._relied_on.add(record)
            RUNTIME.tell("relies_on", record)

    def _look(self, method: str, *arguments: object) -> object:
        found = self._call(getattr(self._backend, method), *arguments)
        if found and method in ("read", "find"):
            self._rely_on(found[-1] if method == "read" else found)
        if RUNTIME.pause("read") == "store-busy":
            raise StoreError("store-busy", "simulated")
        return found


def _write(descriptor: int, data: bytes, offset: int) -> int:
    fault = RUNTIME.pause("disk")
    if fault not in ("disk-error", "disk-full", "tear"):
        return _real_write(descriptor, data, offset)
    if fault == "disk-error":
        raise OSError(errno.EIO, "simulated")
    written = _real_write(descriptor, data[: len(data) // 2 + 1], offset)
    if fault == "disk-full":
        raise OSError(errno.ENOSPC, "simulated")
    RUNTIME.pause("torn")
    return written


def _sync(descriptor: int) -> None:
    """The scheduler keeps what a power cut would leave, so nothing need reach the real disk."""
    if RUNTIME.pause("sync") in ("disk-error", "disk-full"):
        raise OSError(errno.EIO, "simulated")
    RUNTIME.ask("synced", os.fstat(descriptor).st_ino)


class _Connection(sqlite3.Connection):
    """SQLite syncs out of sight. So it is told not to, and is held to what it was asked for before."""

    _syncs = True

    def execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        run, words = super().execute, statement.upper()
        if not words.startswith(("COMMIT", "END")):
            cursor = run(statement, *values)
            if "PRAGMA SYNCHRONOUS" in words and "=" in words:
                self._syncs = run("PRAGMA synchronous").fetchone()[0] >= _FULL
                run("PRAGMA synchronous = OFF")
            return cursor
        if RUNTIME.pause("disk") == "disk-full":
            self.rollback()
            raise _sqlite_error(sqlite3.SQLITE_FULL)
        has_records, cursor = self.total_changes, run(statement)
        if has_records and not self._syncs:
            RUNTIME.tell("committed_without_a_sync")
        if RUNTIME.pause("sync") == "disk-error":
            raise _sqlite_error(sqlite3.SQLITE_IOERR)
        return cursor


def _sqlite_error(code: int) -> sqlite3.Error:
    error = sqlite3.OperationalError("simulated")
    error.sqlite_errorcode = code
    return error


# For the stores that an episode makes for itself. One that the user names is never made less durable.
STAND_INS: list[tuple[object, str, object]] = [
    (transaction, "this_worker", lambda: "host:1"),  # A real process id would change the records' sizes.
    (os, "pwrite", _write),
    (os, "fsync", _sync),
    (sqlite3, "connect", partial(_real_connect, factory=_Connection)),
    *([(disk, "sync", _sync)] if os.uname().sysname == "Darwin" else []),
]
