"""`sqlite:///path`: the default store. WAL with `synchronous=FULL`, so an append survives a power cut."""

import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
    "CREATE TABLE logs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, length INT NOT NULL)",
    # A record's id is its log's id << 32 plus its position, so one B-tree serves reads and appends.
    "CREATE TABLE records (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE keys (log INT, key TEXT, position INT, PRIMARY KEY (log, key, position)) WITHOUT ROWID",
    "CREATE TABLE checkpoints (log INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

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
            # A forked child inherits the list, but not the threads that wait on it.
            group += [
                it
                for it in list(self._waiting)
                if self._waiting.pop(it, False) and it.process == mine.process
            ]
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
            log_id, length = _id_and_length(db, log)
            if log_id is None:
                return None
            if position >= length:
                return []
            found = db.execute(_READ, ((log_id << 32) + position, (log_id << 32) + length, limit)).fetchall()
        return rows.page(log, self._path, found, position=position, limit=limit, length=length)

    def find(self, log: str, key: str, before: int) -> bytes | None:
        with self._shared as db:
            return rows.found(log, self._path, db.execute(_FIND, (log, key, before)).fetchall())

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


def _insert(db: sqlite3.Connection, it: _Append) -> Fate:
    log_id, length = _id_and_length(db, it.log)
    if it.position != length:
        return "turned down"
    if log_id is None:
        log_id = db.execute("INSERT INTO logs VALUES (NULL, ?, 1)", (it.log,)).lastrowid
    else:
        db.execute("UPDATE logs SET length = length + 1 WHERE id = ?", (log_id,))
    db.execute("INSERT INTO records VALUES ((? << 32) + ?, ?)", (log_id, length, it.record))
    if it.keys:
        db.executemany(
            "INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", [(log_id, key, length) for key in it.keys]
        )
    return "written"


def _id_and_length(db: sqlite3.Connection, log: str) -> tuple[int | None, int]:
    found = db.execute("SELECT id, length FROM logs WHERE name = ?", (log,)).fetchall()
    return found[0] if found else (None, 0)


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
