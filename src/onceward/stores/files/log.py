"""One log, in a folder of its own. Writers hold its lock; readers take it only to repair."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from immutables import Map

from onceward.kernel.errors import StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores import disk, errors
from onceward.stores.files import frames, heads, index
from onceward.stores.files.frames import Frame
from onceward.stores.files.heads import Head
from onceward.stores.files.index import IndexLostError, Term
from onceward.stores.files.locks import Locks

logger = logging.getLogger(__name__)

LOG = "log"


class View(NamedTuple):
    """The log up to some record: a head, rolled forward."""

    head: Head
    records: int
    end: int
    tail: Map[Term, tuple[int, ...]] = Map()  # Offsets of what follows the head, latest first.

    @classmethod
    def at(cls, head: Head) -> "View":
        return cls(head, head.records, head.end)

    def then(self, keys: Sequence[str], end: int) -> "View":
        tail = self.tail.set(self.records, (self.end,))
        for key in keys:
            tail = tail.set(key, (self.end, *tail.get(key, ())))
        return View(self.head, self.records + 1, end, tail)

    @property
    def has_long_tail(self) -> bool:
        return (
            self.records - self.head.records >= SIZES.tail_records
            or self.end - self.head.end >= SIZES.tail_bytes
        )


class Log:
    """It keeps no file open between calls, so there is nothing to close and nothing for a fork to inherit."""

    def __init__(self, name: str, folder: Path, locks: Locks):
        self.name, self.folder, self._locks = name, folder, locks
        self._path = folder / LOG
        self._view: View | None = None
        self._head_is_missing = False

    def exists(self) -> bool:
        return self._view is not None or self.folder.exists()

    def read(self, position: int, limit: int) -> list[bytes]:
        view = self._current()
        if position >= view.records or not limit:
            return []
        if (frame := self._latest(view, position, view.records)) is None:
            raise errors.missing_record(self.name, self._path)
        records = [frame.record]
        with disk.opened(self._path) as descriptor:
            for at in range(position + 1, min(position + limit, view.records)):
                frame = self._frame(descriptor, frame.end, at)
                records.append(frame.record)
        return records

    def find(self, key: str, before: int) -> bytes | None:
        frame = self.frame_with(key, before)
        return frame.record if frame else None

    def frame_with(self, key: str, before: int) -> Frame | None:
        view = self._view if self._view and before <= self._view.records else self._current()
        return self._latest(view, key, before)

    def length(self) -> int:
        """The caller holds the lock."""
        return self._current(locked=True).records

    def blank(self, key: str) -> None:
        """The caller holds the lock. Each frame keeps its place, so every view and index stays true."""
        data, end = [], 0
        with disk.opened(self._path) as descriptor:
            for position in range(self.length()):
                _, keys, record, end = self._frame(descriptor, end, position)
                data.append(frames.encode(position, keys, bytes(len(record)) if key in keys else record))
        disk.replace(self._path, b"".join(data))

    def append(self, position: int, record: bytes, keys: Sequence[str]) -> bool:
        """The caller holds the lock."""
        view = self._current(locked=True)
        if position != view.records:
            return False
        frame = frames.encode(position, keys, record)
        self._write(frame, view.end)
        self._view = view = view.then(keys, view.end + len(frame))
        heads.write_tip(self.folder, view.end)
        if view.has_long_tail or self._head_is_missing:
            try:
                self._move_head()
            except (OSError, StoreError) as error:  # The record is durable, and must be reported as such.
                errors.raise_if_interruption(error)
                logger.warning("the head of %r was not moved: %s", self.name, error)
        return True

    def check_length(self) -> None:
        """Refuses a log that has become shorter than it was seen to be."""
        end = self._view.end if self._view else 1  # Read first: another thread may be appending.
        if self._size() < end:
            raise errors.lost_records(self.name, self._path)

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            raise errors.lost_records(self.name, self._path) from None

    def _write(self, frame: bytes, offset: int) -> None:
        with disk.opened(self._path, os.O_WRONLY) as descriptor:
            try:
                disk.write_at(descriptor, frame, offset)
                disk.sync(descriptor)
            except OSError as error:
                try:
                    os.ftruncate(descriptor, offset)
                    disk.sync(descriptor)
                except OSError:
                    raise errors.unknown_write(self.name, f"{self._path}: {error.strerror}") from None
                raise

    def _current(self, *, locked: bool = False) -> View:
        known, size = self._view, self._size()
        if known and size == known.end:
            return known
        tip = 0 if locked else heads.read_tip(self.folder)  # It reads as 0 while it is half written.
        view = self._acknowledged(known)
        if size > view.end:
            # A writer is at work, or died at it. On a first look, a power cut may also have set the tip back.
            if locked:
                view = self._recover(view)
            else:
                run = self._locks.run_if_free if known and 0 < tip <= view.end else self._locks.run
                view = run(self.folder, lambda: self._recover(self._acknowledged(view))) or view
        if not view.records:
            raise errors.lost_records(self.name, self._path)
        self._view = view
        return view

    def _acknowledged(self, known: View | None) -> View:
        """Up to the tip. All of that was synced, so none of it may be missing or damaged."""
        head, from_backup = heads.read_head(self.folder)
        if head.log != self.name:
            raise StoreError("store-corrupted", f"{self.folder} holds {head.log!r}, not {self.name!r}")
        if from_backup and not self._head_is_missing:
            logger.warning("%s is missing; rolling forward from %s", self.folder / heads.HEAD, heads.BACKUP)
        self._head_is_missing = from_backup
        view = known if known and known.head == head else View.at(head)
        end = max(heads.read_tip(self.folder), view.end, known.end if known else 0)
        with disk.opened(self._path) as descriptor:
            if os.fstat(descriptor).st_size < end:
                raise errors.lost_records(self.name, self._path)
            while view.end < end:
                frame = self._frame(descriptor, view.end, view.records)
                view = view.then(frame.keys, frame.end)
        return view

    def _recover(self, view: View) -> View:
        """Keep the whole records past the tip, and drop a torn last one."""
        start, size = view.end, self._path.stat().st_size
        if size == start:
            return view
        with disk.opened(self._path, os.O_RDWR) as descriptor:
            while (frame := frames.read(descriptor, view.end)) and frame.position == view.records:
                view = view.then(frame.keys, frame.end)
            rest = disk.read_at(descriptor, size - view.end, view.end)
            if not view.records or not frames.is_torn(rest, view.records):
                raise self._damaged(view.end, view.records)
            # After a failed fsync the system may show data that it will never write, unless written again.
            disk.write_at(descriptor, disk.read_at(descriptor, view.end - start, start), start)
            os.ftruncate(descriptor, view.end)
            disk.sync(descriptor)
        disk.sync_folder(self.folder.parent)  # Whoever made the log may have died before this.
        heads.write_tip(self.folder, view.end)
        return view

    def _move_head(self) -> None:
        view = self._acknowledged(self._view)  # Someone else may have moved it.
        if view.has_long_tail or self._head_is_missing:
            try:
                view = self._publish(self._indexed(view))
            except IndexLostError as lost:
                view = self._rebuild_index(view, lost)
        self._view = view

    def _indexed(self, view: View) -> Head:
        segments = index.extend(self.folder, view.head.segments, view.tail.items(), view.end)
        return Head(self.name, view.records, view.end, segments)

    def _publish(self, head: Head) -> View:
        heads.write_head(self.folder, head)
        self._head_is_missing = False
        index.remove_all_but(self.folder, head.segments)
        return View.at(head)

    def _rebuild_index(self, known: View, lost: IndexLostError) -> View:
        logger.warning("%s is missing or damaged; indexing the log again", self.folder / str(lost))
        view = View.at(Head(self.name))
        with disk.opened(self._path) as descriptor:
            while view.end < known.end:
                frame = self._frame(descriptor, view.end, view.records)
                view = view.then(frame.keys, frame.end)
                if len(view.tail) >= 2**16 or view.end == known.end:
                    view = View.at(self._indexed(view))
        return self._publish(view.head)

    def _latest(self, view: View, term: Term, before: int) -> Frame | None:
        try:
            return next(self._matches(view, term, before), None)
        except IndexLostError:
            pass  # Most likely merged away since this view was taken.
        return self._locks.run(self.folder, lambda: self._latest_afresh(term, before))

    def _latest_afresh(self, term: Term, before: int) -> Frame | None:
        self._view = view = self._acknowledged(self._current(locked=True))
        try:
            return next(self._matches(view, term, before), None)
        except IndexLostError as lost:
            self._view = view = self._rebuild_index(view, lost)
            return next(self._matches(view, term, before), None)

    def _matches(self, view: View, term: Term, before: int) -> Iterator[Frame]:
        for offsets in (view.tail.get(term, ()), index.offsets(self.folder, view.head.segments, term)):
            for offset in offsets:
                with disk.opened(self._path) as descriptor:
                    frame = self._frame(descriptor, offset, term if isinstance(term, int) else None)
                if frame.position < before and (term == frame.position or term in frame.keys):
                    yield frame

    def _frame(self, descriptor: int, offset: int, position: int | None) -> Frame:
        frame = frames.read(descriptor, offset)
        if frame is None or position not in (None, frame.position):
            raise self._damaged(offset, position)
        return frame

    def _damaged(self, offset: int, position: int | None) -> StoreError:
        which = "a record" if position is None else f"record {position}"
        return StoreError(
            "record-corrupted", f"{which} of {self.name!r} is damaged, at byte {offset} of {self._path}"
        )
