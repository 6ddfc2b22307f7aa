"""The index of the store's logs: an empty file for each, in a folder for its state and its time.

An entry is durable before the record that it belongs to, and the one that it replaces goes only afterwards.
So a crash can leave one too many, but never one too few. The log's own frames say which is true.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from onceward.kernel.errors import StoreError
from onceward.stores import disk
from onceward.stores.files import folders
from onceward.stores.files.log import Log
from onceward.stores.index import NO_ENTRY, NO_LIMIT, IndexEntry, Query, kind_of

_ENTRY_KEY = "\0entry"  # No key of a caller's, since those are printable. The entry itself is the next key.
_BUCKETS = (24, 14)  # Bits of a time in milliseconds: folders of about 5 hours, and in them of 16 seconds.


class _Found(NamedTuple):
    log: str
    entry: IndexEntry


def with_entry(keys: Sequence[str], entry: IndexEntry | None) -> Sequence[str]:
    return keys if entry is None else [*keys, _ENTRY_KEY, "\0" + msgspec.json.encode(entry).decode()]


def entry_of(log: Log, *, with_labels: bool = False) -> IndexEntry:
    def before(position: int) -> IndexEntry:
        frame = log.frame_with(_ENTRY_KEY, position)
        return msgspec.json.decode(frame.keys[-1][1:], type=IndexEntry) if frame else NO_ENTRY

    return replace(before(NO_LIMIT), labels=before(1).labels if with_labels else ())


class Catalog:
    """Logs go by the names of their folders. Whoever changes a log's entries holds its lock."""

    def __init__(self, folder: Path):
        self._folder, self._whole = folder, folder / "whole"

    @property
    def is_whole(self) -> bool:
        """Whether every log has been entered."""
        return self._whole.exists()

    def mark_as_whole(self, entered: Iterable[Path]) -> None:
        self._sync_up_from(entered)
        self.add([self._whole])

    def paths(self, log: str, entry: IndexEntry) -> list[Path]:
        """Of its state, and then of each label."""
        folder, buckets = folders.name_of(log), (str(entry.since_ms >> bits) for bits in _BUCKETS)
        by_state = self._of_state(log, entry.state).joinpath(*buckets, f"{entry.since_ms}.{folder}")
        return [by_state, *(self._of_label(it) / folder for it in entry.labels)]

    def add(self, paths: Sequence[Path], *, durably: bool = True) -> None:
        for path in paths:
            self._touch(path)
        if durably:
            self._sync_up_from(paths)

    def remove(self, paths: Iterable[Path]) -> None:
        """With the folders that this empties. What stays behind costs only time."""
        for path in paths:
            with suppress(OSError):
                path.unlink(missing_ok=True)
                for folder in self._above(path)[:-2]:
                    folder.rmdir()

    def search(self, query: Query, open_log: Callable[[str], Log | None]) -> dict[str, IndexEntry]:
        """`open_log` is given the name of a folder."""

        @cache
        def truth(folder: str, said: IndexEntry) -> _Found | None:
            """A damaged log is taken to be as `said`, since it needs attention too."""
            if not (log := open_log(folder)) or not log.name.startswith(query.prefix):
                return None
            try:
                entry = entry_of(log, with_labels=bool(query.labels))
            except (OSError, StoreError):
                return _Found(log.name, said) if log.folder.exists() else None
            return _Found(log.name, replace(entry, labels=())) if {*query.labels} <= {*entry.labels} else None

        def by_state(state: str) -> Iterator[_Found]:
            for since_ms, folder in _latest_first(
                self._of_state(query.prefix, state), _BUCKETS, query.until_ms
            ):
                said = IndexEntry(state, since_ms)
                if (found := truth(folder, said)) and replace(found.entry, owner="") == said:
                    yield found

        if query.labels:
            labelled = set.intersection(*(set(_names_in(self._of_label(it))) for it in query.labels))
            known = filter(None, (truth(folder, NO_ENTRY) for folder in labelled))
            old_enough = [it for it in known if it.entry.since_ms <= query.until_ms]
            old_enough.sort(key=lambda it: it.entry.since_ms, reverse=True)
            groups = [iter([it for it in old_enough if it.entry.state == state]) for state in query.states]
        else:  # Twice, for a log that moves meanwhile to a state which has been looked at.
            groups = [by_state(state) for state in [*query.states] * 2]
        return dict(it for latest_first in groups for it in islice(latest_first, query.limit))

    def _of_state(self, name: str, state: str) -> Path:
        return self._folder / f"{state}.{_digest(kind_of(name) + state)}"

    def _of_label(self, label: str) -> Path:
        return self._folder / "labels" / _digest(label)

    def _above(self, path: Path) -> Sequence[Path]:
        """Its folders, up to the catalog's own."""
        return path.parents[: len(path.parts) - len(self._folder.parts)]

    def _touch(self, path: Path) -> None:
        while True:  # Another log's last entry may take a folder with it at any moment.
            with suppress(FileNotFoundError):
                return disk.write(path, b"", durably=False)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with suppress(FileNotFoundError):
                for folder in reversed(self._above(path)):
                    with suppress(FileExistsError):
                        folder.mkdir(mode=0o700)

    def _sync_up_from(self, paths: Iterable[Path]) -> None:
        """Whoever made a folder may have died before syncing it."""
        for folder in sorted({it for path in paths for it in self._above(path)}):
            with suppress(FileNotFoundError):  # The entry has been replaced since, and that one was synced.
                disk.sync_folder(folder)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def _names_in(folder: Path) -> list[str]:
    """Without what a file manager has left there."""
    try:
        return [it for it in sorted(os.listdir(folder)) if it[0].isalnum()]  # noqa: PTH208
    except FileNotFoundError:
        return []


def _latest_first(folder: Path, buckets: Sequence[int], until_ms: int) -> Iterator[tuple[int, str]]:
    parts = (name.partition(".") for name in _names_in(folder))
    for number, name in sorted(((int(it), name) for it, _, name in parts if it.isdecimal()), reverse=True):
        if buckets and number <= until_ms >> buckets[0]:
            yield from _latest_first(folder / str(number), buckets[1:], until_ms)
        elif not buckets and number <= until_ms:
            yield number, name
