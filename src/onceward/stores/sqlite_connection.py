"""One SQLite connection that threads take in turn, that no fork inherits, and whose errors have names."""

import os
import sqlite3
import threading
from pathlib import Path
from types import TracebackType
from typing import Any
from weakref import WeakSet

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.patience import attempts

ERROR_CODES = {
    sqlite3.SQLITE_BUSY: "store-busy",
    sqlite3.SQLITE_FULL: "store-full",
    sqlite3.SQLITE_READONLY: "store-read-only",
    sqlite3.SQLITE_CORRUPT: "store-corrupted",
    sqlite3.SQLITE_CONSTRAINT: "store-corrupted",
    sqlite3.SQLITE_NOTADB: "store-foreign",
}


class _PatientConnection(sqlite3.Connection):
    """SQLite's own waiting backs off to 100 ms, at which a busy writer starves the others."""

    lock_timeout: float

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        waits = None
        while True:
            try:
                return super().execute(sql, parameters)
            except sqlite3.OperationalError as error:
                waits = waits or attempts(self.lock_timeout)
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or next(waits, "over") == "over":
                    raise


class SharedConnection:
    """`with shared as db:` gives the connection, and rolls back whatever an exception interrupts."""

    def __init__(self, path: Path, lock_timeout: float, *, read_only: bool = False):
        self._read_only = read_only
        self._path = path
        self._timeout = lock_timeout
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        with _registry_lock:
            _registry.add(self)

    def __enter__(self) -> sqlite3.Connection:
        if not self._lock.acquire(timeout=self._timeout):
            raise errors.busy(self._path, self._timeout)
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
            folder = self._path.parent
            if code == "store-unavailable" and folder.exists() and not os.access(folder, os.W_OK):
                raise StoreError("store-read-only", f"{self._path}: its folder is read-only") from None
            raise StoreError(code, f"{self._path}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        # mode=rw: a database that has been deleted must not come back empty.
        # A reader leaves things as they were: `rw` would fold a WAL in on closing, and `ro` leave one behind.
        mode = "ro" if self._read_only and Path(f"{self._path}-wal").exists() else "rw"
        uri = f"{self._path.as_uri()}?mode={mode}"
        db = _PatientConnection(uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True)
        db.lock_timeout = self._timeout
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        return db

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
