"""`sqlite:///path`: the default store. WAL with `synchronous=FULL`, so an append survives a power cut."""

import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Literal

from onceward.kernel.errors import StoreError
from onceward.stores import errors, rows
from onceward.stores.owners import FileOwners
from onceward.stores.sqlite_connection import SharedConnection

APPLICATION_ID = int.from_bytes(b"once")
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

KEYS_AT_ONCE = 500  # Older versions of SQLite take 999 parameters.

_LOG = "(SELECT id FROM logs WHERE name = ?1)"
_FILL_TIP = f"UPDATE records SET record = ?3 WHERE id = ({_LOG} << 32) + ?2 AND record IS NULL"
_ADD_TIP = f"INSERT INTO records VALUES (({_LOG} << 32) + ?2, NULL)"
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


Fate = Literal["written", "turned down", "undone", "unknown"]


class _Append:
    def __init__(self, log: str, position: int, record: bytes, keys: Sequence[str]):
        self.log, self.position, self.record, self.keys = log, position, record, keys
        self.process = os.getpid()
        self.fate: Fate = "unknown"


class SqliteBackend(FileOwners):
    def __init__(self, path: Path, *, create: bool, lock_timeout: float, read_only: bool = False):
        # Resolved, so that every name for one database leads to one folder of owners.
        self._path = path = path.resolve()
        super().__init__(path.parent / f"{path.name}-owners")
        self._waiting: dict[_Append, bool] = {}
        _ensure_file(path, create=create)
        self._shared = SharedConnection(path, lock_timeout, read_only=read_only)
        try:
            self.permit_key = self._open(create=create)
        except BaseException:
            self.close()
            raise

    def _open(self, *, create: bool) -> bytes:
        with self._shared as db:
            if self._is_blank(db):
                if not create:
                    raise errors.not_found(self._path)
                with suppress(OSError):  # It may be an empty file that someone else made.
                    self._path.chmod(0o600)
                db.execute("PRAGMA journal_mode = WAL").fetchall()
                db.execute("BEGIN IMMEDIATE")
                if self._is_blank(db):
                    for statement in SCHEMA:
                        db.execute(statement)
                    db.execute("INSERT INTO secrets VALUES (?)", (secrets.token_bytes(32),))
                db.execute("COMMIT")
            if (row := db.execute("SELECT permit_key FROM secrets").fetchone()) is None:
                raise errors.lost_key(self._path)
            return bytes(row[0])

    def _is_blank(self, db: sqlite3.Connection) -> bool:
        """Refuses, untouched, a database that is someone else's or too new."""
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != APPLICATION_ID:
            raise errors.foreign(self._path)
        errors.check_format(self._path, version, FORMAT_VERSION)
        return False

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        """The thread that gets the connection writes for all that wait, so that they share one sync."""
        mine = _Append(log, position, record, keys)
        self._waiting[mine] = True
        try:
            with self._shared as db:
                if self._withdraw(mine):
                    self._write_group(db, mine)
        except StoreError as error:
            if self._withdraw(mine):
                raise
            if mine.fate == "unknown":
                raise errors.unknown_write(log, error.detail) from None
        finally:
            self._waiting.pop(mine, None)
        if mine.fate == "unknown":
            raise errors.unknown_write(log, f"{self._path}: the commit that carried it failed")
        return mine.fate == "written"

    def _withdraw(self, append: _Append) -> bool:
        """Whether it is certain that no other thread has written it, or will."""
        return self._waiting.pop(append, False) or append.fate == "undone"

    def _write_group(self, db: sqlite3.Connection, mine: _Append) -> None:
        group, fates, mine.fate = [mine], None, "unknown"
        try:
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            for it in list(self._waiting):
                # A forked child inherits the list, but not the threads that wait on it.
                if self._waiting.pop(it, False) and it.process == mine.process:
                    group.append(it)
            fates = [_insert(db, it) for it in group]
            db.execute("COMMIT")
        except BaseException as error:
            if fates is None or getattr(error, "sqlite_errorcode", 0) & 0xFF in _SURELY_NOT_COMMITTED:
                for it in group:
                    it.fate = "undone"
            raise
        for it, fate in zip(group, fates, strict=True):
            it.fate = fate

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        with self._shared as db:
            if not (known := db.execute(_ID_AND_LENGTH, (log,)).fetchall()):
                return None
            log_id, length = known[0]
            if position >= length:
                return []
            found = db.execute(_READ, ((log_id << 32) + position, (log_id << 32) + length, limit)).fetchall()
        return rows.page(log, self._path, found, position=position, limit=limit, length=length)

    def find(self, log: str, key: str, before: int) -> bytes | None:
        with self._shared as db:
            return rows.found(log, self._path, db.execute(_FIND, (log, key, before)).fetchall())

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        with self._shared as db:
            for first in range(0, len(keys) or 1, KEYS_AT_ONCE):
                some = keys[first : first + KEYS_AT_ONCE]
                if not db.execute(_nothing_new(len(some)), (length, log, *some)).fetchall():
                    return False
        return True

    def logs(self) -> Sequence[str]:
        with self._shared as db:
            return sorted(name for (name,) in db.execute("SELECT name FROM logs"))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        with self._shared as db:
            db.execute("REPLACE INTO checkpoints SELECT id, ? FROM logs WHERE name = ?", (checkpoint, log))

    def load_checkpoint(self, log: str) -> bytes | None:
        with self._shared as db:
            found = db.execute(
                "SELECT checkpoint FROM checkpoints JOIN logs ON log = id WHERE name = ?", (log,)
            ).fetchall()
            return found[0][0] if found else None

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        with self._shared as db:
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                db.rollback()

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


def _ensure_file(path: Path, *, create: bool) -> None:
    """The file holds payloads and the permit key, so it is private. SQLite gives its WAL the same mode."""
    # Closing any descriptor of a database drops this process's locks on it, so only a new one is opened.
    try:
        if path.exists():
            return
        if not create:
            raise errors.not_found(path)
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise errors.of_os(error, f"create {path}") from None
