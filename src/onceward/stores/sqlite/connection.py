"""A backend's use of its process's connection: threads take it in turn, and its errors have names."""

import os
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.backoff import TakenError, Value
from onceward.stores.sqlite.database import Admit, Database

ERROR_CODES = {
    sqlite3.SQLITE_FULL: "store-full",
    sqlite3.SQLITE_READONLY: "store-read-only",
    sqlite3.SQLITE_CORRUPT: "store-corrupted",
    sqlite3.SQLITE_CONSTRAINT: "store-corrupted",
    sqlite3.SQLITE_NOTADB: "store-foreign",
}


def code_of(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class SharedConnection:
    """What is passed to it is tried again if the database is locked, and rolled back if it is interrupted."""

    def __init__(self, path: Path, lock_timeout: float, admit: Admit, *, read_only: bool = False):
        self.database = Database.of(path)
        self.timeout, self._admit, self._read_only = lock_timeout, admit, read_only
        self._user = object()
        self._admitted: sqlite3.Connection | None = None
        weakref.finalize(self, self.database.leave, self._user)  # Also at exit.

    def run(self, work: Callable[[], Value]) -> Value:
        """At the front of the queue, where `begin` may be called."""
        return self.database.queue.run(partial(self._attempt, work), self.timeout)

    def read(self, work: Callable[[sqlite3.Connection], Value]) -> Value:
        def attempt() -> Value:
            db = self._connection(to_write=False)
            self.database.start_reading()
            return work(db)

        return self.run(attempt)

    def write(self, work: Callable[[sqlite3.Connection], Value]) -> Value:
        def attempt() -> Value:
            db = self.begin()
            try:
                value = work(db)
                db.execute("COMMIT")
            finally:
                db.rollback()
            self.database.confirm(db)
            return value

        return self.run(attempt)

    def begin(self) -> sqlite3.Connection:
        self.database.start_writing(db := self._connection(to_write=True))
        return db

    @contextmanager
    def turn(self) -> Iterator[None]:
        with closing(self.database.queue.hold(partial(self._attempt, self.begin), self.timeout)) as held:
            next(held)
            yield

    def close(self) -> None:
        """The next use opens it again."""
        self.database.leave(self._user)

    def _connection(self, *, to_write: bool) -> sqlite3.Connection:
        self.database.users.add(self._user)
        db = self.database.connection(self._admit, read_only=self._read_only, to_write=to_write)
        if db is not self._admitted:
            self.database.start_reading()
            self._admit(db)
            self._admitted = db
        return db

    def _attempt(self, work: Callable[[], Value]) -> Value:
        path, was_in_a_call = self.database.path, self.database.is_in_a_call
        if self.database.is_half_done:
            raise errors.in_mid_write(path)
        try:
            self.database.is_in_a_call = True
            return work()
        except OSError as error:
            raise errors.of_os(error, f"use {error.filename or path}") from None
        except sqlite3.Error as error:
            if code_of(error) == sqlite3.SQLITE_BUSY:
                raise TakenError from None
            code = ERROR_CODES.get(code_of(error), "store-unavailable")
            if code == "store-unavailable" and path.parent.exists() and not os.access(path.parent, os.W_OK):
                raise StoreError("store-read-only", f"{path}: its folder is read-only") from None
            raise StoreError(code, f"{path}: {error}") from None
        finally:
            self.database.is_in_a_call = was_in_a_call
