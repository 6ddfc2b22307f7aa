"""`sqlite:///path`: the default store. WAL with `synchronous=FULL`, so an append survives a power cut."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from onceward.kernel.errors import StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores import errors, rows
from onceward.stores.descriptors import SharedDescriptor
from onceward.stores.owners import FileOwners
from onceward.stores.sqlite_connection import SharedConnection, code_of
from onceward.stores.sqlite_wal import APPLICATION_ID, size_of, wal_of

FORMAT_VERSION = 1
SCHEMA = (
    "CREATE TABLE secrets (permit_key BLOB NOT NULL)",
    "CREATE TABLE logs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    # A record's id is its log's id << 32 plus its position, so one B-tree serves reads and appends.
    # A log ends in its tip, a row with no record yet. It shows a lost end, and costs no page of its own.
    "CREATE TABLE records (id INTEGER PRIMARY KEY, record BLOB)",
    "CREATE TABLE keys (log INT, key TEXT, position INT, PRIMARY KEY (log, key, position)) WITHOUT ROWID",
    "CREATE TABLE checkpoints (log INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

_EMPTY = 1  # SQLite takes a file of up to this many bytes for a new database.
# In a folder of owners that has outlived its database, until the next database is filled.
_STARTING_AFRESH = ".starting-afresh"

_LOG = "(SELECT id FROM logs WHERE name = ?1)"
_FILL_TIP = f"UPDATE records SET record = ?3 WHERE id = ({_LOG} << 32) + ?2 AND record IS NULL"
_ADD_TIP = f"INSERT INTO records VALUES (({_LOG} << 32) + ?2, NULL)"
_HAS_RECORD = f"SELECT 1 FROM records WHERE id = ({_LOG} << 32) + ?2 AND typeof(record) != 'null'"
_ADD_KEY = f"INSERT OR IGNORE INTO keys VALUES ({_LOG}, ?2, ?3)"
# A log that has lost its tip is taken to be longer than any other, so that a read to its end is refused.
_ID_AND_LENGTH = """
    SELECT id, coalesce((
        SELECT CASE WHEN record IS NULL THEN records.id & 0xFFFFFFFF END FROM records
        WHERE records.id BETWEEN logs.id << 32 AND (logs.id << 32) + 0xFFFFFFFF
        ORDER BY records.id DESC LIMIT 1
    ), 0xFFFFFFFF) FROM logs WHERE name = ?"""
_NOTHING_NEW = """
    SELECT 1 FROM logs JOIN records ON records.id = (logs.id << 32) + ? WHERE name = ? AND record IS NULL
    AND NOT EXISTS (SELECT 1 FROM keys WHERE log = logs.id AND key IN ({}))"""
_READ = "SELECT id & 0xFFFFFFFF, record FROM records WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
_FIND = """
    SELECT record FROM keys LEFT JOIN records ON id = (log << 32) + position
    WHERE log = (SELECT id FROM logs WHERE name = ?) AND key = ? AND position < ?
    ORDER BY position DESC LIMIT 1"""
# Any other failure of COMMIT may come after its last frame is in the WAL, where recovery could find it.
_SURELY_NOT_COMMITTED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)


Fate = Literal["written", "turned down", "unwritten", "unknown"]


class _Append:
    def __init__(self, log: str, position: int, record: bytes, keys: Sequence[str]):
        self.log, self.position, self.record, self.keys = log, position, record, keys
        self.process, self.thread = os.getpid(), threading.get_ident()
        self.fate: Fate = "unwritten"


class _Admission:
    """Refuses, untouched, a database that is someone else's, too new, or not the one that was opened."""

    def __init__(self, path: Path, *, create: bool):
        self._path, self._create = path, create
        self.permit_key = b""  # Until the database has one.

    def __call__(self, db: sqlite3.Connection) -> None:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            if self.permit_key:
                raise errors.replaced(self._path)
            if not self._create:
                raise errors.not_found(self._path)
            with suppress(OSError):  # It may be an empty file that someone else made.
                self._path.chmod(0o600)
            return
        if application != APPLICATION_ID:
            raise errors.foreign(self._path)
        errors.check_format(self._path, version, FORMAT_VERSION)
        if not (found := db.execute("SELECT permit_key FROM secrets").fetchall()):
            raise errors.lost_key(self._path)
        if self.permit_key not in (b"", key := bytes(found[0][0])):
            raise errors.replaced(self._path)
        self.permit_key = key

    def fill_if_blank(self, db: sqlite3.Connection) -> None:
        self(db)
        if not self.permit_key:
            for statement in SCHEMA:
                db.execute(statement)
            db.execute("INSERT INTO secrets VALUES (?)", (secrets.token_bytes(32),))


class SqliteBackend(FileOwners):
    def __init__(self, path: Path, *, create: bool, lock_timeout: float, read_only: bool = False):
        # Resolved, so that every name for one database leads to one WAL and one folder of owners.
        self._path = path = Path(os.path.realpath(path))
        super().__init__(path.parent / f"{path.name}-owners")
        self._waiting: dict[_Append, bool] = {}
        self._last_written: tuple[str, int] | None = None
        _ensure_file(path, self._owners_folder, create=create)
        admission = _Admission(path, create=create)
        self._shared = SharedConnection(path, lock_timeout, admission, read_only=read_only)
        try:
            self._shared.read(admission)
            if not admission.permit_key:
                self._shared.write(admission.fill_if_blank)
                self._shared.read(admission)
        except BaseException:
            self.close()
            raise
        self.permit_key = admission.permit_key
        if not read_only:
            with suppress(OSError):
                (self._owners_folder / _STARTING_AFRESH).unlink()

    def _anchor(self, user: object) -> SharedDescriptor:
        return self._shared.database.anchor(user)

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        """The thread that gets the connection writes for all that wait, so that they share one sync."""
        mine = _Append(log, position, record, keys)
        try:
            self._waiting[mine] = True
            self._shared.run(partial(self._write_group, mine))
        except StoreError as error:
            if self._waiting.pop(mine, False):
                raise
            with suppress(StoreError):
                self._shared.run(lambda: None)  # Another thread may be writing it just now.
            if mine.fate == "unwritten":
                raise
            if mine.fate == "unknown":
                raise errors.unknown_write(log, error.detail) from None
        finally:
            self._waiting.pop(mine, None)
        if mine.fate == "unknown":
            raise errors.unknown_write(log, f"{self._path}: the commit that carried it failed")
        return mine.fate == "written"

    def _write_group(self, mine: _Append) -> None:
        if mine.fate != "unwritten":
            return
        db = self._shared.begin()
        self._check_last_written(db)
        group, fates = [mine], None
        try:
            self._waiting.pop(mine, None)
            for it in list(self._waiting):
                # Not one that a forked child has inherited, nor one that a signal handler has interrupted.
                if it.process == mine.process and it.thread != mine.thread and self._waiting.pop(it, False):
                    group.append(it)
            for it in group:
                it.fate = "unknown"
            fates = [_insert(db, it) for it in group]
            db.execute("COMMIT")
            self._settle(db, group, fates)
        except BaseException as error:
            is_interruption = not isinstance(error, sqlite3.Error | StoreError) and not errors.is_of_os(error)
            if (
                fates is None
                or code_of(error) in _SURELY_NOT_COMMITTED
                or (is_interruption and db.in_transaction)
            ):
                for it in group:
                    it.fate = "unwritten"
            elif is_interruption:  # It came after the commit, and is no concern of the other threads.
                self._settle(db, group, fates)
            db.rollback()
            raise

    def _settle(self, db: sqlite3.Connection, group: Sequence[_Append], fates: Sequence[Fate]) -> None:
        self._shared.database.confirm(db)
        for it, fate in zip(group, fates, strict=True):
            it.fate = fate
            if fate == "written":
                self._last_written = it.log, it.position

    def _check_last_written(self, db: sqlite3.Connection) -> None:
        """It is gone if a backup was restored into the database."""
        if self._last_written and not db.execute(_HAS_RECORD, self._last_written).fetchall():
            raise errors.lost_records(self._last_written[0], self._path)

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        def page(db: sqlite3.Connection) -> Sequence[bytes] | None:
            if not (known := db.execute(_ID_AND_LENGTH, (log,)).fetchall()):
                self._check_last_written(db)
                return None
            log_id, length = known[0]
            if position >= length:
                return []
            found = db.execute(_READ, ((log_id << 32) + position, (log_id << 32) + length, limit)).fetchall()
            return rows.page(log, self._path, found, position=position, limit=limit, length=length)

        return self._shared.read(page)

    def _select(self, query: str, *values: object) -> list[Any]:
        return self._shared.read(lambda db: db.execute(query, values).fetchall())

    def find(self, log: str, key: str, before: int) -> bytes | None:
        return rows.found(log, self._path, self._select(_FIND, log, key, before))

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        for first in range(0, len(keys) or 1, SIZES.keys_per_query):
            some = keys[first : first + SIZES.keys_per_query]
            if not self._select(_nothing_new(len(some)), length, log, *some):
                return False
        return True

    def logs(self) -> Sequence[str]:
        return sorted(name for (name,) in self._select("SELECT name FROM logs"))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        statement = "REPLACE INTO checkpoints SELECT id, ? FROM logs WHERE name = ?"
        self._shared.write(lambda db: db.execute(statement, (checkpoint, log)))

    def load_checkpoint(self, log: str) -> bytes | None:
        found = self._select("SELECT checkpoint FROM checkpoints JOIN logs ON log = id WHERE name = ?", log)
        return found[0][0] if found else None

    def turn(self, log: str) -> AbstractContextManager[object]:
        return self._shared.turn()

    def close(self) -> None:
        self._shared.close()


@cache
def _nothing_new(keys: int) -> str:
    return _NOTHING_NEW.format(", ".join("?" * keys))


def _insert(db: sqlite3.Connection, it: _Append) -> Fate:
    if it.position == 0 and db.execute("INSERT OR IGNORE INTO logs (name) VALUES (?)", (it.log,)).rowcount:
        db.execute(_ADD_TIP, (it.log, 0))
    if not db.execute(_FILL_TIP, (it.log, it.position, it.record)).rowcount:
        return "turned down"
    db.execute(_ADD_TIP, (it.log, it.position + 1))
    if it.keys:
        db.executemany(_ADD_KEY, [(it.log, key, it.position) for key in it.keys])
    return "written"


def _ensure_file(path: Path, owners: Path, *, create: bool) -> None:
    """The file holds payloads and the permit key, so it is private. SQLite gives its WAL the same mode."""
    # Closing any descriptor of a database drops this process's locks on it, so only a new one is opened.
    try:
        if size_of(wal := wal_of(path)) and size_of(path) <= _EMPTY:  # SQLite would delete that WAL.
            raise StoreError(
                "store-corrupted",
                f"{path} is gone, but {wal} holds its latest writes. Bring the two together again, or to"
                " start an empty store, delete that file too",
            )
        if _was_emptied(path, owners):
            raise StoreError(
                "store-corrupted",
                f"{path} is empty, but {owners} shows that a store was there. Restore a backup, or to start"
                " an empty store, in which its effects can run again, delete the empty file",
            )
        if path.exists():
            return
        if not create:
            raise errors.not_found(path)
        with suppress(FileNotFoundError):
            (owners / _STARTING_AFRESH).touch(0o600)
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise errors.of_os(error, f"create {path}") from None


def _was_emptied(path: Path, owners: Path) -> bool:
    """Only a store that has been used has a folder of owners."""

    def is_empty() -> bool:
        return path.is_file() and size_of(path) <= _EMPTY

    # Asked twice, since another process may be making the store, and may fill it between the two.
    return is_empty() and owners.is_dir() and not (owners / _STARTING_AFRESH).exists() and is_empty()
