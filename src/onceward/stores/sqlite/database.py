"""This process's one connection to a database. It is opened and closed safely, and no fork inherits it."""

import fcntl
import logging
import os
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.backoff import Queue, TakenError, attempts
from onceward.stores.descriptors import Identity, SharedDescriptor, has_range_locks, identity_of
from onceward.stores.sqlite.wal import CONNECTED, Wal, check_whole, is_in_wal_mode, wal_of

logger = logging.getLogger(__name__)

_DOOR = 0x50000000  # Locked while a connection opens or closes, when SQLite's own locks cannot be doubled.
_SECONDS_TO_CLOSE = 1.0  # After that, tidying up is left to whoever is in the way.

Admit = Callable[[sqlite3.Connection], object]  # Refuses a database that must be left untouched.


class Database:
    """Except for `of`, `anchor` and `leave`, its methods are for the thread at the front of its queue."""

    def __init__(self, path: Path, identity: Identity | None):
        self.path, self._name, self._identity = path, str(path), identity
        self.queue = Queue(path, self._let_go)
        self.users: set[object] = set()
        self._file: SharedDescriptor | None = None
        self._opened: sqlite3.Connection | None = None
        self._db: sqlite3.Connection | None = None  # The same, once it is fit for use.
        self._wal: Wal | None = None
        self._read_only = False
        self.is_in_a_call = False

    @classmethod
    def of(cls, path: Path) -> "Database":
        key = path, identity_of(path)
        with _registry_lock:
            return _registry.get(key) or _registry.setdefault(key, cls(*key))

    def anchor(self, user: object) -> SharedDescriptor:
        self._check_name()
        return SharedDescriptor.of(self.path, user, wal_of(self.path))

    def connection(self, admit: Admit, *, read_only: bool, to_write: bool) -> sqlite3.Connection:
        self._check_name()
        # With range locks nobody can write to another WAL, so a read is true even if this one was deleted.
        if self._wal and (to_write or not has_range_locks()):
            self._wal.regain_locks()
            if not self._wal.is_in_place():
                self._rescue_wal()
                self.disconnect()
        if self._read_only and not read_only:
            self.disconnect()
        if self._db is None:
            self.disconnect()  # Of an attempt that failed.
            self._db = self._connect(admit, read_only=read_only)
        return self._db

    @property
    def is_half_done(self) -> bool:
        """A signal handler that calls the store must neither see nor commit the work that it interrupts."""
        return self.is_in_a_call and (self._db is None or self._db.in_transaction)

    def start_reading(self) -> None:
        if self._wal:
            self._wal.start_reading()

    def start_writing(self, db: sqlite3.Connection) -> None:
        if self._wal:
            self._wal.start_writing()
            self._wal.check_mark()
        if not db.in_transaction:
            db.execute("BEGIN IMMEDIATE")
        self.queue.wins += 1

    def confirm(self, db: sqlite3.Connection) -> None:
        """What must follow a commit before it is acknowledged."""
        if self._wal:
            if sys.platform == "darwin":  # Apple's SQLite takes `fullfsync` to mean only a barrier.
                self._wal.sync()
            try:
                while not self._wal.mark():
                    (version,) = db.execute("PRAGMA user_version").fetchone()
                    db.execute(f"PRAGMA user_version = {version}")  # A commit that changes nothing.
            except (OSError, sqlite3.Error) as error:  # The commit is durable, and must be reported as such.
                errors.raise_if_interruption(error)
                logger.warning("%s was not marked as needing its -wal file: %s", self.path, error)
            if self._wal.is_displaced():
                raise errors.replaced(wal_of(self.path))
        self._check_name()

    def leave(self, user: object) -> None:
        """The last user closes it. The garbage collector calls this too, so it never waits for long."""
        self.users.discard(user)
        if not self.users and self.queue.lock.acquire(timeout=_SECONDS_TO_CLOSE):
            try:
                if not self.queue.is_mine:  # Else this interrupts a call, which closes it when it ends.
                    self.queue.run(lambda: None, 0)
            finally:
                self.queue.lock.release()

    def _let_go(self) -> None:
        try:
            if self._db is not None and self._db.in_transaction:
                self._db.rollback()
        finally:
            if self._wal:
                self._wal.stop()
        if not self.users or self._db is None:
            self.disconnect()

    def _check_name(self) -> None:
        if identity_of(self._name) != self._identity:
            raise errors.replaced(self.path)

    def _rescue_wal(self) -> None:
        """A WAL that was deleted is still open here, so a checkpoint saves what it holds."""
        assert self._wal and self._db
        if self._wal.is_needed():
            if self._wal.has_a_rival():
                raise errors.replaced(wal_of(self.path))
            self._wal.start_writing()
            self._db.rollback()
            self._db.execute("PRAGMA wal_checkpoint").fetchall()
            if self._wal.is_needed():
                raise TakenError

    def _connect(self, admit: Admit, *, read_only: bool) -> sqlite3.Connection:
        self._file = file = self.anchor(self)
        if not _try_door(file):
            raise TakenError
        check_whole(file)
        may_write = not read_only and file.writable and os.access(self.path.parent, os.W_OK)
        if may_write and not is_in_wal_mode(file):  # It is new, or a copy by VACUUM INTO.
            with closing(self._open("rw")) as db:
                admit(db)
                _configure(db).execute("PRAGMA journal_mode = WAL").fetchall()
        has_wal = is_in_wal_mode(file)
        if has_wal and not file.try_range(*CONNECTED):
            raise TakenError
        # A reader leaves things as they were: `rw` would fold a WAL in on closing, and `ro` leave one behind.
        self._read_only = read_only
        self._opened = db = self._open("ro" if read_only and wal_of(self.path).exists() else "rw")
        admit(_configure(db))
        if has_wal:
            try:
                self._wal = Wal(file)
            except FileNotFoundError:
                if may_write:
                    raise TakenError from None
            else:
                self._wal.join()
        file.free_range(_DOOR)
        return db

    def _open(self, mode: str) -> sqlite3.Connection:
        # Never `rwc`: a database that has been deleted must not come back empty. And no timeout: SQLite's own
        # waiting backs off to 100 ms, at which a busy writer starves the others.
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True)

    def disconnect(self) -> None:
        """The next use opens it again."""
        if (file := self._file) is None:
            return
        if self._opened is not None:
            may_tidy = self._is_sound() and any(
                self._try_to_be_alone(file) for _ in attempts(_SECONDS_TO_CLOSE)
            )
            self._db = None
            if self._wal:
                self._wal.part()
            if may_tidy:
                file.free_range(*CONNECTED)
                self._opened.close()
            else:
                self._close_and_touch_nothing(self._opened)
            self._opened = None
        if self._wal:
            self._wal.close()
        self._wal = None
        file.free_range(*CONNECTED)
        file.free_range(_DOOR)
        self._file, self._read_only = None, False
        file.leave(self)

    def _try_to_be_alone(self, file: SharedDescriptor) -> bool:
        # Without range locks, a writer that has lost SQLite's could have its WAL deleted in mid-write.
        return _try_door(file) and (has_range_locks() or not self._wal or self._wal.try_lock())

    def _close_and_touch_nothing(self, db: sqlite3.Connection) -> None:
        """Only the last connection checkpoints and deletes the WAL, and only if it may write."""
        with ExitStack() as later:
            if not has_range_locks():  # Else the lock on CONNECTED stands for another connection.
                with suppress(sqlite3.Error):
                    later.enter_context(closing(self._open("ro"))).execute("PRAGMA user_version").fetchall()
            db.close()

    def _is_sound(self) -> bool:
        with suppress(StoreError, OSError, sqlite3.Error, TakenError):
            self._check_name()
            if self._wal is None:
                return True
            self._wal.regain_locks()
            if self._db is not None and self._wal.is_in_place():
                self._wal.check_mark()
                return True
            if self._db is not None:
                self._rescue_wal()
        return False


def _try_door(file: SharedDescriptor) -> bool:
    return file.try_range(_DOOR, kind=fcntl.F_WRLCK if file.writable else fcntl.F_RDLCK)


def _configure(db: sqlite3.Connection) -> sqlite3.Connection:
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
    db.execute("PRAGMA secure_delete = ON")
    return db


# A connection carried across a fork can corrupt the database, even if the child never uses it.
_registry: WeakValueDictionary[tuple[Path, Identity | None], Database] = WeakValueDictionary()
_registry_lock = threading.RLock()
_paused: list[Database] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for database in list(_registry.values()):
        database.queue.lock.acquire()
        _paused.append(database)
        database.disconnect()
        database.users.clear()


def _after_fork() -> None:
    while _paused:
        _paused.pop().queue.lock.release()
    _registry_lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
