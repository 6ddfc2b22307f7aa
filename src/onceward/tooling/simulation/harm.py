"""What can befall a store's files."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

from onceward.stores.files import frames
from onceward.tooling.simulation.episode import Harm

# What these take is made again.
HARMLESS = ("lose-head", "lose-index", "garble-index", "lose-tip", "garble-tip", "garble-checkpoint")
_LOST = {
    "lose-head": "head",
    "lose-heads": "head*",
    "lose-index": "index-*",
    "lose-tip": "tip",
    "lose-wal": "*.db-wal",
    "lose-wal-in-use": "*.db-wal",
    "lose-database": "*.db",
}
_GARBLED = {
    "garble-index": "index-*",
    "garble-checkpoint": "checkpoint",
    "garble-record": "log",
    "garble-head": "head",
    "garble-tip": "tip",
}
_EMPTIED = {"empty-wal": "*.db-wal", "empty-log": "log"}
_SALT = 16  # Where a WAL says which one it is.
_LAST_RECORD = "SELECT max(id) FROM records WHERE record IS NOT NULL"
_IS_CHECKPOINTED, _POSITION = "id >> 32 IN (SELECT log FROM checkpoints)", "id & 0xFFFFFFFF"


def do(harm: Harm, folder: Path, random: Random) -> None:
    database = next(folder.glob("*.db"), None)
    if harm in _LOST:
        if harm != "lose-database" or any(it.stat().st_size for it in folder.glob("*.db-wal")):
            for path in sorted(folder.rglob(_LOST[harm])):
                path.unlink()
    elif harm == "lose-all-in-use":
        shutil.rmtree(folder)
        folder.mkdir()
    elif harm in _EMPTIED:
        for path in folder.rglob(_EMPTIED[harm]):
            path.write_bytes(b"")
    elif harm == "foreign-wal":
        for path in folder.glob("*.db-wal"):
            data = path.read_bytes()
            path.write_bytes(
                data[:_SALT] + bytes(it ^ 1 for it in data[_SALT : _SALT + 1]) + data[_SALT + 1 :]
            )
    elif harm == "empty-database":
        for path in folder.glob("*.db") if any(folder.glob("*-owners")) else ():
            path.write_bytes(b"")
    elif database:
        _to_the_rows(harm, database, random)
    elif harm in ("lose-record", "lose-the-end"):
        for path in sorted(folder.rglob("log")):
            data = path.read_bytes()
            path.write_bytes(data[: data.rfind(frames.MAGIC) if harm == "lose-record" else -1])
    else:
        for path in sorted(folder.rglob(_GARBLED[harm])):
            path.write_bytes(_garbled(path.read_bytes(), random))


def _to_the_rows(harm: Harm, database: Path, random: Random) -> None:
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.create_function("garbled", 1, lambda it: _garbled(it, random))
        if harm in ("lose-record", "lose-the-end"):
            db.execute(
                f"DELETE FROM records WHERE id {'=' if harm == 'lose-record' else '>='} ({_LAST_RECORD})"
            )
        elif harm == "roll-back":
            # Each is whole as it once was. Only its checkpoint says that there was more.
            db.execute(f"DELETE FROM records WHERE {_IS_CHECKPOINTED} AND {_POSITION} > 1")
            db.execute(f"UPDATE records SET record = NULL WHERE {_IS_CHECKPOINTED} AND {_POSITION} = 1")
        elif harm == "garble-record":
            db.execute(f"UPDATE records SET record = garbled(record) WHERE id = ({_LAST_RECORD})")
        else:
            db.execute("UPDATE checkpoints SET checkpoint = garbled(checkpoint)")


def _garbled(data: bytes, random: Random) -> bytes:
    """A digit is changed if there is one, which leaves JSON as JSON."""
    places = [at for at, it in enumerate(data) if chr(it) in "0123456789"] or range(len(data))
    at = random.choice(places) if data else 0
    return data[:at] + bytes(it ^ 1 for it in data[at : at + 1]) + data[at + 1 :]
