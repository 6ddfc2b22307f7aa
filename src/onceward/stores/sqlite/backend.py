"""Logs in the tables of one database file. Threads that append at the same time share a commit."""

import os
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from onceward.kernel.errors import StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores import errors, rows
from onceward.stores.backend import FORMAT
from onceward.stores.descriptors import SharedDescriptor
from onceward.stores.index import NO_ENTRY, IndexEntry, Query
from onceward.stores.owners import FileOwners
from onceward.stores.sqlite import index, scrubbing
from onceward.stores.sqlite.connection import SharedConnection, code_of
from onceward.stores.sqlite.schema import Admission
from onceward.stores.sqlite.wal import size_of, wal_of

_EMPTY = 1  # SQLite takes a file of up to this many bytes for a new database.
# In a folder of owners that has outlived its database, until the next database is filled.
_STARTING_AFRESH = ".starting-afresh"

_LOG = "(SELECT id FROM logs WHERE name = ?1)"
_FILL_TIP = f"UPDATE records SET record = ?3 WHERE id = ({_LOG} << 32) + ?2 AND record IS NULL"
_ADD_TIP = f"INSERT INTO records (id, record) VALUES (({_LOG} << 32) + ?2, NULL)"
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
    SELECT position, record FROM logs
    LEFT JOIN keys ON log = logs.id AND key = ?2 AND position < ?3
    LEFT JOIN records ON records.id = (log << 32) + position
    WHERE name = ?1 ORDER BY position DESC LIMIT 1"""
_BLANK = f"""
    UPDATE records SET record = zeroblob(length(record))
    WHERE id IN (SELECT (log << 32) + position FROM keys WHERE log = {_LOG} AND key = ?2)"""
_COUNT_AN_ERASURE = "UPDATE erasures SET made = made + 1"
# Any other failure of COMMIT may come after its last frame is in the WAL, where recovery could find it.
_SURELY_NOT_COMMITTED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)


Fate = Literal["written", "turned down", "unwritten", "unknown"]


class _Append:
    def __init__(self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None):
        self.log, self.position, self.record, self.keys, self.entry = log, position, record, keys, entry
        self.process, self.thread = os.getpid(), threading.get_ident()
        self.fate: Fate = "unwritten"


class SqliteBackend(FileOwners):
    def __init__(self, path: Path, *, create: bool, lock_timeout: float, read_only: bool = False):
        # Resolved, so that every name for one database leads to one WAL and one folder of owners.
        self._path = path = Path(os.path.realpath(path))
        super().__init__(path.parent / f"{path.name}-owners")
        self._waiting: dict[_Append, bool] = {}
        self._last_written: tuple[str, int] | None = None
        _ensure_file(path, self._owners_folder, create=create)
        self._admission = admission = Admission(path, create=create)
        self._shared = SharedConnection(path, lock_timeout, admission, read_only=read_only)
        try:
            self._shared.read(admission)
            if not admission.permit_key:
                self.migrate()
        except BaseException:
            self.close()
            raise
        self.permit_key = admission.permit_key
        if not read_only:
            with suppress(OSError):
                (self._owners_folder / _STARTING_AFRESH).unlink()

    def _anchor(self, user: object) -> SharedDescriptor:
        return self._shared.database.anchor(user)

    def migrate(self) -> None:
        if self._admission.format < FORMAT:
            self._shared.write(self._admission.bring_up_to_date)
            self._shared.read(self._admission)

    def _is_up_to_date(self) -> bool:
        if self._admission.format < FORMAT:
            self._shared.read(self._admission)  # Someone else may have migrated it.
        return self._admission.format == FORMAT

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        """The thread that gets the connection writes for all that wait, so that they share one sync."""
        self.migrate()
        mine = _Append(log, position, record, keys, entry)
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
        follows_the_last = self._last_written == (mine.log, mine.position - 1)
        if not follows_the_last:  # Else it is written only if that one is there.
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
            if (first := _insert(db, mine)) != "written" and follows_the_last:
                self._check_last_written(db)
            fates = [first, *[_insert(db, it) for it in group[1:]]]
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
        last = self._last_written
        if last and not db.execute(_HAS_RECORD, last).fetchall() and not index.is_erased(db, last[0]):
            raise errors.lost_records(last[0], self._path)

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        def page(db: sqlite3.Connection) -> Sequence[bytes] | None:
            if not (known := db.execute(_ID_AND_LENGTH, (log,)).fetchall()):
                self._check_last_written(db)
                index.refuse_if_erased(db, log)
                return None
            log_id, length = known[0]
            if position >= length:
                return []
            found = db.execute(_READ, ((log_id << 32) + position, (log_id << 32) + length, limit)).fetchall()
            if len(found) < min(limit, length - position):
                index.refuse_if_erased(db, log)  # Between the two statements.
            return rows.page(log, self._path, found, position=position, limit=limit, length=length)

        return self._shared.read(page)

    def _select(self, query: str, *values: object) -> list[Any]:
        return self._shared.read(lambda db: db.execute(query, values).fetchall())

    def find(self, log: str, key: str, before: int) -> bytes | None:
        return self._shared.read(lambda db: self._find(db, log, key, before))

    def find_many(self, log: str, asked: Sequence[tuple[str, int]]) -> Sequence[bytes | None]:
        return self._shared.read(lambda db: [self._find(db, log, *it) for it in asked])

    def _find(self, db: sqlite3.Connection, log: str, key: str, before: int) -> bytes | None:
        if not (found := db.execute(_FIND, (log, key, before)).fetchall()):
            index.refuse_if_erased(db, log)
        return rows.found(log, self._path, found)

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        for first in range(0, len(keys) or 1, SIZES.keys_per_query):
            some = keys[first : first + SIZES.keys_per_query]
            if not self._select(_nothing_new(len(some)), length, log, *some):
                return False
        return True

    def logs(self) -> Sequence[str]:
        return sorted(name for (name,) in self._select("SELECT name FROM logs WHERE typeof(name) = 'text'"))

    def search(self, query: Query) -> Mapping[str, IndexEntry] | None:
        return self._shared.read(lambda db: index.search(db, query)) if self._is_up_to_date() else None

    def erase(self, log: str, length: int) -> bool:
        def erase(db: sqlite3.Connection) -> bool:
            for log_id, found_length in db.execute(_ID_AND_LENGTH, (log,)).fetchall():
                if found_length == length:
                    index.erase(db, log, log_id)
                    db.execute(_COUNT_AN_ERASURE)
            return index.is_erased(db, log)

        self.migrate()
        return self._shared.write(erase)

    def blank(self, log: str, key: str) -> None:
        self.migrate()
        self._shared.write(
            lambda db: db.execute(_BLANK, (log, key)).rowcount and db.execute(_COUNT_AN_ERASURE)
        )

    def scrub(self) -> None:
        if self._is_up_to_date():
            scrubbing.scrub(self._shared)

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
    if it.position == 0 and index.begin_log(db, it.log, it.entry or NO_ENTRY):
        db.execute(_ADD_TIP, (it.log, 0))
    if not db.execute(_FILL_TIP, (it.log, it.position, it.record)).rowcount:
        return "turned down"
    db.execute(_ADD_TIP, (it.log, it.position + 1))
    if it.entry and it.position:
        index.move(db, it.log, it.entry)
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
