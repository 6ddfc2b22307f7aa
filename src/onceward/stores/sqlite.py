"""`sqlite:///path`: the default store. WAL with `synchronous=FULL`, so an append survives a power cut."""

import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from onceward.kernel.errors import StoreError
from onceward.stores.owners import FileOwners
from onceward.stores.sqlite_connection import SharedConnection

APPLICATION_ID = int.from_bytes(b"once")
FORMAT_VERSION = 1
SCHEMA = (
    "CREATE TABLE secrets (permit_key BLOB NOT NULL)",
    "CREATE TABLE logs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    # A record's id is its log's id << 32 plus its position, so one B-tree serves reads and appends.
    "CREATE TABLE records (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE keys (log INT, key TEXT, position INT, PRIMARY KEY (log, key, position)) WITHOUT ROWID",
    "CREATE TABLE checkpoints (log INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
LAST_POSITION = 2**32 - 1

_APPEND = """
    INSERT OR IGNORE INTO records SELECT ?1, ?2
    WHERE ?1 & 0xFFFFFFFF = 0 OR EXISTS (SELECT 1 FROM records WHERE id = ?1 - 1)"""
_FIND = """
    SELECT record FROM keys LEFT JOIN records ON id = (log << 32) + position
    WHERE log = ? AND key = ? AND position < ? ORDER BY position DESC LIMIT 1"""


class SqliteBackend:
    def __init__(self, path: Path, *, create: bool, lock_timeout: float):
        # Resolved, so that every name for one database leads to one folder of owners.
        self._path = path = path.resolve()
        self._owners = FileOwners(path.with_name(f"{path.name}-owners"))
        self._log_ids: dict[str, int] = {}
        _ensure_file(path, create=create)
        self._shared = SharedConnection(path, lock_timeout)
        try:
            self.permit_key = self._open(create=create)
        except BaseException:
            self.close()
            raise

    def _open(self, *, create: bool) -> bytes:
        with self._shared as db:
            if self._is_blank(db):
                if not create:
                    raise StoreError("store-not-found", f"{self._path} is empty")
                self._shared.use_wal()
                db.execute("BEGIN IMMEDIATE")
                if self._is_blank(db):
                    for statement in SCHEMA:
                        db.execute(statement)
                    db.execute("INSERT INTO secrets VALUES (?)", (secrets.token_bytes(32),))
                db.execute("COMMIT")
            if (row := db.execute("SELECT permit_key FROM secrets").fetchone()) is None:
                raise StoreError("store-corrupted", f"{self._path} has lost its permit key")
            return bytes(row[0])

    def _is_blank(self, db: sqlite3.Connection) -> bool:
        """Refuses, untouched, a database that is someone else's or too new."""
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != APPLICATION_ID:
            raise StoreError("store-foreign", f"{self._path} is not an onceward store")
        if version != FORMAT_VERSION:
            raise StoreError(
                "store-too-new", f"{self._path} has format {version}; upgrade onceward to open it"
            )
        return False

    def _log_id(self, db: sqlite3.Connection, log: str) -> int | None:
        if log not in self._log_ids:
            if (row := db.execute("SELECT id FROM logs WHERE name = ?", (log,)).fetchone()) is None:
                return None
            if len(self._log_ids) >= 4096:
                self._log_ids.clear()
            self._log_ids[log] = row[0]
        return self._log_ids[log]

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        with self._shared as db:
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            log_id = self._log_id(db, log)
            if log_id is None and position == 0:
                log_id = db.execute("INSERT INTO logs (name) VALUES (?)", (log,)).lastrowid
            appended = (
                log_id is not None and db.execute(_APPEND, ((log_id << 32) + position, record)).rowcount == 1
            )
            if appended and keys:
                db.executemany(
                    "INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", [(log_id, key, position) for key in keys]
                )
            db.execute("COMMIT" if appended else "ROLLBACK")
            return appended

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        with self._shared as db:
            if (log_id := self._log_id(db, log)) is None:
                return None
            bounds = (log_id << 32) + position, (log_id << 32) + LAST_POSITION, limit
            rows = db.execute(
                "SELECT record FROM records WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?", bounds
            )
            return [record for (record,) in rows]

    def find(self, log: str, key: str, before: int) -> bytes | None:
        with self._shared as db:
            rows = db.execute(_FIND, (self._log_id(db, log), key, before)).fetchall()
        if rows and rows[0][0] is None:
            raise StoreError("record-corrupted", f"a record of {log!r} is missing from {self._path}")
        return rows[0][0] if rows else None

    def logs(self) -> Sequence[str]:
        with self._shared as db:
            return sorted(name for (name,) in db.execute("SELECT name FROM logs"))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        with self._shared as db:
            db.execute("REPLACE INTO checkpoints SELECT id, ? FROM logs WHERE name = ?", (checkpoint, log))

    def load_checkpoint(self, log: str) -> bytes | None:
        with self._shared as db:
            rows = db.execute(
                "SELECT checkpoint FROM checkpoints WHERE log = ?", (self._log_id(db, log),)
            ).fetchall()
            return rows[0][0] if rows else None

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        with self._shared as db:
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                db.rollback()

    def acquire_owner(self) -> str:
        return self._owners.acquire()

    def release_owner(self, owner: str) -> None:
        self._owners.release(owner)

    def is_alive(self, owner: str) -> bool:
        return self._owners.is_alive(owner)

    def close(self) -> None:
        self._shared.close()


def _ensure_file(path: Path, *, create: bool) -> None:
    """The file holds payloads and the permit key, so it is private. SQLite gives its WAL the same mode."""
    # Closing any descriptor of a database drops this process's locks on it, so only a new one is opened.
    if path.exists():
        return
    if not create:
        raise StoreError("store-not-found", f"there is no store at {path}")
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise StoreError("store-unavailable", f"cannot create {path}: {error.strerror}") from None
