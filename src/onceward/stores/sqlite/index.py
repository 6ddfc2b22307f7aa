"""The index of a SQLite store, and its tombstones. Both are in the table of logs."""

import sqlite3

from onceward.stores import errors
from onceward.stores.backend import tombstone
from onceward.stores.index import IndexEntry, Query, kind_of
from onceward.stores.sqlite.schema import KIND

_BEGIN_LOG = """
    INSERT OR IGNORE INTO logs (name, state, since, owner)
    SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM logs WHERE name = ?)"""
_IN_A_STATE = """
    SELECT * FROM (
        SELECT name, state, since, owner FROM logs {} AND state = ?{} AND since <= ?3
        AND substr(name, 1, length(?2)) = ?2 ORDER BY since DESC LIMIT ?4)"""


def begin_log(db: sqlite3.Connection, log: str, entry: IndexEntry) -> bool:
    """False if there is such a log, or has been."""
    added = db.execute(_BEGIN_LOG, (log, entry.state, entry.since_ms, entry.owner, tombstone(log)))
    if added.rowcount and entry.labels:
        db.executemany(
            "INSERT OR IGNORE INTO labels VALUES (?, ?)", [(it, added.lastrowid) for it in entry.labels]
        )
    return added.rowcount > 0


def move(db: sqlite3.Connection, log: str, entry: IndexEntry) -> None:
    statement = "UPDATE logs SET state = ?, since = ?, owner = ? WHERE name = ?"
    db.execute(statement, (entry.state, entry.since_ms, entry.owner, log))


def search(db: sqlite3.Connection, query: Query) -> dict[str, IndexEntry]:
    """One statement, so that a log which changes its state meanwhile is not missed."""
    values = [kind_of(query.prefix), query.prefix, query.until_ms, query.limit, *query.labels, *query.states]
    first_state = len(values) - len(query.states) + 1
    labelled = " INTERSECT ".join(
        f"SELECT log FROM labels WHERE label = ?{it}" for it in range(5, first_state)
    )
    where = f"NOT INDEXED WHERE id IN ({labelled})" if labelled else f"WHERE {KIND} = ?1"
    parts = [_IN_A_STATE.format(where, it) for it in range(first_state, len(values) + 1)]
    found = db.execute(" UNION ALL ".join(parts), values).fetchall() if parts else []
    return {name: IndexEntry(*entry) for name, *entry in found}


def is_erased(db: sqlite3.Connection, log: str) -> bool:
    return bool(db.execute("SELECT 1 FROM logs WHERE name = ?", (tombstone(log),)).fetchall())


def refuse_if_erased(db: sqlite3.Connection, log: str) -> None:
    if is_erased(db, log):
        raise errors.Erased(log)


def erase(db: sqlite3.Connection, log: str, log_id: int) -> None:
    db.execute(
        "UPDATE logs SET name = ?, state = NULL, since = 0, owner = '' WHERE id = ?", (tombstone(log), log_id)
    )
    db.execute("DELETE FROM records WHERE id BETWEEN ?1 << 32 AND (?1 << 32) + 0xFFFFFFFF", (log_id,))
    for table in ("keys", "checkpoints", "labels"):
        db.execute(f"DELETE FROM {table} WHERE log = ?", (log_id,))
