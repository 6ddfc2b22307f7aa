"""The tables of each format, and which databases are let in."""

import secrets
import sqlite3
from contextlib import suppress
from pathlib import Path

from onceward.stores import errors
from onceward.stores.backend import FORMAT
from onceward.stores.index import UNSTATED
from onceward.stores.sqlite.wal import APPLICATION_ID

KIND = "substr(name, 1, instr(name, '/'))"
# By format: what makes it from the one before. A new store goes through them all.
STEPS = {
    1: (
        "CREATE TABLE secrets (permit_key BLOB NOT NULL)",
        "CREATE TABLE logs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
        # A record's id is its log's id << 32 plus its position, so one B-tree serves reads and appends.
        # A log ends in its tip, a row with no record yet. It shows a lost end, and costs no page of its own.
        "CREATE TABLE records (id INTEGER PRIMARY KEY, record BLOB)",
        "CREATE TABLE keys (log INT, key TEXT, position INT, PRIMARY KEY (log, key, position)) WITHOUT ROWID",
        "CREATE TABLE checkpoints (log INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL)",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    2: (
        # A worker of format 1 that is still connected inserts two values here, which now fails.
        "ALTER TABLE records ADD COLUMN needs_format_2",
        # An erased log keeps its row, so that its id is never another's: no state, and a BLOB for a name.
        f"ALTER TABLE logs ADD COLUMN state TEXT DEFAULT '{UNSTATED}'",
        "ALTER TABLE logs ADD COLUMN since INT DEFAULT 0",
        "ALTER TABLE logs ADD COLUMN owner TEXT DEFAULT ''",
        f"CREATE INDEX logs_by_state ON logs ({KIND}, state, since) WHERE state IS NOT NULL",
        "CREATE TABLE labels (label TEXT, log INT, PRIMARY KEY (label, log)) WITHOUT ROWID",
        "CREATE INDEX labels_by_log ON labels (log)",
        # Format 1 may have been written without `secure_delete`.
        "CREATE TABLE erasures AS SELECT 0 made, 0 scrubbed, count(*) > 0 is_from_format_1 FROM logs",
    ),
}


class Admission:
    """Refuses, untouched, a database that is someone else's, too new, or not the one that was opened."""

    def __init__(self, path: Path, *, create: bool):
        self._path, self._create = path, create
        self.permit_key, self.format = b"", 0  # Until the database has them.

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
        errors.check_format(self._path, version, FORMAT)
        if not (found := db.execute("SELECT permit_key FROM secrets").fetchall()):
            raise errors.lost_key(self._path)
        if self.permit_key not in (b"", key := bytes(found[0][0])):
            raise errors.replaced(self._path)
        self.permit_key, self.format = key, version

    def bring_up_to_date(self, db: sqlite3.Connection) -> None:
        """In one transaction, so that a kill leaves all of it or none."""
        self(db)
        for version in range(self.format + 1, FORMAT + 1):
            for statement in (*STEPS[version], f"PRAGMA user_version = {version}"):
                db.execute(statement)
        if not self.permit_key:
            db.execute("INSERT INTO secrets VALUES (?)", (secrets.token_bytes(32),))
