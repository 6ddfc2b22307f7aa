"""One SQLite connection that threads take in turn, that no fork inherits, and whose errors have names."""

import os
import sqlite3
import threading
import time
from pathlib import Path
from types import TracebackType
from weakref import WeakSet

from onceward.kernel.errors import StoreError

ERROR_CODES = {
    sqlite3.SQLITE_BUSY: "store-busy",
    sqlite3.SQLITE_FULL: "store-full",
    sqlite3.SQLITE_READONLY: "store-read-only",
    sqlite3.SQLITE_CORRUPT: "store-corrupted",
    sqlite3.SQLITE_NOTADB: "store-foreign",
}


class SharedConnection:
    """`with shared as db:` gives the connection, and rolls back whatever an exception interrupts."""

    def __init__(self, path: Path, lock_timeout: float):
        self._path = path
        self._timeout = lock_timeout
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        with _registry_lock:
            _registry.add(self)

    def __enter__(self) -> sqlite3.Connection:
        if not self._lock.acquire(timeout=self._timeout):
            raise StoreError("store-busy", f"{self._path} stayed locked for {self._timeout:g} s")
        try:
            self._db = self._db or self._connect()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self._db

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is not None and self._db is not None:
                self._db.rollback()
        finally:
            self._lock.release()
        if isinstance(error, sqlite3.Error):
            code = ERROR_CODES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "store-unavailable")
            raise StoreError(code, f"{self._path}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        # mode=rw: a database that has been deleted must not come back empty.
        uri = f"{self._path.as_uri()}?mode=rw"
        db = sqlite3.connect(uri, self._timeout, isolation_level=None, check_same_thread=False, uri=True)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        return db

    def use_wal(self) -> None:
        """Changing the journal mode does not wait for locks, as other statements do."""
        deadline = time.monotonic() + self._timeout
        with self as db:
            while True:
                try:
                    db.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.005)

    def close(self) -> None:
        """The next use opens it again."""
        with self._lock:
            if self._db is not None:
                self._db.close()
                self._db = None


# A connection carried across a fork can corrupt the database, even if the child never uses it.
_registry: WeakSet[SharedConnection] = WeakSet()
_registry_lock = threading.RLock()
_paused: list[SharedConnection] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for shared in list(_registry):
        shared._lock.acquire()
        _paused.append(shared)
        shared.close()


def _after_fork() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _registry_lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
