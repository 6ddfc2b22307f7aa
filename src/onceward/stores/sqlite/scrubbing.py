"""Takes deleted rows out of a database's files, without holding its writers up for long.

`secure_delete` zeroes a row where it lies. But a page that was rebuilt may keep a copy of a row that it once
held, in the gap between its cell pointers and its cells. SQLite never reads that gap, and only VACUUM clears
it, which locks the database while it rewrites all of it. So the gaps are zeroed here. The offsets are from
sqlite.org/fileformat.html.
"""

import fcntl
import os
import sqlite3
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from onceward.kernel.sizes import SIZES
from onceward.stores import disk, errors
from onceward.stores.backend import FORMAT
from onceward.stores.backoff import attempts
from onceward.stores.descriptors import Descriptor
from onceward.stores.sqlite.connection import SharedConnection
from onceward.stores.sqlite.wal import size_of, wal_of

_HEADER = struct.Struct(">B2xHH")  # A B-tree page's type, its number of cells, and where they start.
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # By type.
# Any other page starts with a page's number, which then has 0 or 1 for its first byte, and is no type.
_MOST_PAGES = 2**24
_DUE = f"""
    SELECT made, page_size, is_from_format_1 OR auto_vacuum OR page_count > {_MOST_PAGES}
    FROM erasures, pragma_page_size, pragma_auto_vacuum, pragma_page_count WHERE scrubbed < made"""


def scrub(shared: SharedConnection) -> None:
    for made, page_size, needs_a_vacuum in shared.read(lambda db: db.execute(_DUE).fetchall()):
        if needs_a_vacuum:
            shared.run(partial(_vacuum, shared))
        _with_an_empty_wal(shared, lambda db: None)
        file = shared.database.anchor(user := object())
        try:
            pages = iter(() if needs_a_vacuum else _pages_to_zero(file, page_size))
            while some := list(islice(pages, SIZES.pages_to_zero)):  # Writers get their turn meanwhile.
                _with_an_empty_wal(shared, partial(_zero, file, page_size, some))
        except OSError as error:
            raise errors.of_os(error, f"read {file.path}") from None
        finally:
            file.leave(user)
        shared.write(partial(_note_as_scrubbed, made))


def _note_as_scrubbed(made: int, db: sqlite3.Connection) -> None:
    db.execute("UPDATE erasures SET scrubbed = max(scrubbed, ?), is_from_format_1 = 0", (made,))


def _vacuum(shared: SharedConnection) -> None:
    (db := shared.begin()).rollback()  # It cannot run in a transaction. Our own lock holds writers off.
    db.execute("VACUUM")
    shared.database.confirm(db)


def _with_an_empty_wal(shared: SharedConnection, work: Callable[[sqlite3.Connection], None]) -> None:
    """Then each page is in the database itself, and nothing can change that file until this commits."""

    def attempt() -> bool:
        (db := shared.begin()).rollback()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        db.execute("BEGIN IMMEDIATE")
        if size_of(wal_of(shared.database.path)):
            db.rollback()
            return False
        work(db)
        # No connection may write a page back from its cache. Others drop theirs when they see a commit.
        db.execute("PRAGMA shrink_memory")
        db.execute(f"PRAGMA user_version = {FORMAT}")
        db.execute("COMMIT")
        shared.database.confirm(db)
        return True

    if not any(shared.run(attempt) for _ in attempts(shared.timeout, longest_pause=0.02)):
        raise errors.busy(f"{shared.database.path}, which something is reading,", shared.timeout)


def _gap(page: bytes) -> range:
    """Empty unless this is a page of a B-tree, and there is something in its gap."""
    kind, cells, end = _HEADER.unpack_from(page)
    if kind not in _HEADER_SIZES:
        return range(0)
    gap = range(_HEADER_SIZES[kind] + 2 * cells, min(end or 65536, len(page)))
    return gap if page[gap.start : gap.stop] != bytes(len(gap)) else range(0)


def _pages_to_zero(file: Descriptor, page_size: int) -> Iterator[int]:
    """The offset of each. It takes no lock: a deleted row can leave a page meanwhile, but not enter one."""
    for offset in range(page_size, os.fstat(file.number).st_size, page_size):
        if len(page := os.pread(file.number, page_size, offset)) == page_size and _gap(page):
            yield offset


def _zero(file: Descriptor, page_size: int, offsets: Sequence[int], db: sqlite3.Connection) -> None:
    flags = fcntl.fcntl(file.number, fcntl.F_GETFL)
    try:  # A second descriptor would drop this process's POSIX locks when it was closed.
        fcntl.fcntl(file.number, fcntl.F_SETFL, flags & ~os.O_APPEND)
        for offset in offsets:
            if len(page := os.pread(file.number, page_size, offset)) == page_size and (gap := _gap(page)):
                disk.write_at(file.number, bytes(len(gap)), offset + gap.start)
    finally:
        fcntl.fcntl(file.number, fcntl.F_SETFL, flags)
    disk.sync(file.number)
