"""The store's folder: its format and permit key, its owners, and a folder for each log."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from onceward.kernel.errors import StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores import disk, errors
from onceward.stores.backend import FORMAT
from onceward.stores.backoff import Value
from onceward.stores.descriptors import Identity, SharedDescriptor, identity_of
from onceward.stores.files import folders, frames, heads, migration
from onceward.stores.files.catalog import Catalog, entry_of, with_entry
from onceward.stores.files.locks import LOCK, Locks
from onceward.stores.files.log import Log
from onceward.stores.index import NO_ENTRY, IndexEntry, Query
from onceward.stores.owners import FileOwners

MARKER, LOGS, CATALOG, CHECKPOINT = "onceward.json", "logs", "catalog", "checkpoint"
ERASED, ERASING = "erased", "erasing"  # Tombstones, and the folders that are still to be removed.


class _Format(msgspec.Struct):
    """All that every version's marker has in common."""

    onceward_format: int


class _Marker(_Format):
    permit_key: bytes


class FileBackend(FileOwners):
    def __init__(self, root: Path, *, create: bool, lock_timeout: float):
        self._root = root = Path(os.path.realpath(root))
        super().__init__(root / "owners")
        self._logs = logs = root / LOGS
        self._locks = locks = Locks(lock_timeout)
        cached = lru_cache(SIZES.cached_logs)
        self._log = cached(lambda name: Log(name, logs / folders.name_of(name), locks))
        self._log_of_format_1 = cached(lambda name: Log(name, logs / folders.name_in_format_1(name), locks))
        self._catalog, self._was_whole = Catalog(root / CATALOG), False
        with self._naming_errors("open"):
            if self._is_blank():
                if not create:
                    raise errors.not_found(root)
                self._make_store()
            _, self.permit_key = self._store = self._identity()
        self._marker, self._stamp = str(root / MARKER), (0, 0, 0)
        self._last_written: Log | None = None

    @contextmanager
    def _naming_errors(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise errors.of_os(error, f"{doing} {error.filename or self._root}") from None

    def _is_blank(self) -> bool:
        """Refuses, untouched, a folder that is someone else's."""
        if (self._root / MARKER).exists():
            return False
        try:
            names = {path.name for path in self._root.iterdir()}
        except FileNotFoundError:
            return True
        except NotADirectoryError:
            raise errors.foreign(self._root) from None
        if MARKER not in names and names - {LOCK, f"{MARKER}.tmp", "lost+found"}:
            raise errors.lost_key(self._root) if {LOGS, LOCK} <= names else errors.foreign(self._root)
        return MARKER not in names

    def _make_store(self) -> None:
        self._root.mkdir(mode=0o700, exist_ok=True)
        disk.sync_folder(self._root.parent)
        self._locks.run(self._root, self._mark_if_blank)

    def _mark_if_blank(self) -> None:
        if self._is_blank():
            self._write_marker(secrets.token_bytes(32))

    def _write_marker(self, permit_key: bytes) -> None:
        disk.replace(self._root / MARKER, msgspec.json.encode(_Marker(FORMAT, permit_key)) + b"\n")

    def _read_marker(self) -> _Marker:
        data = (self._root / MARKER).read_bytes()
        try:
            version = msgspec.json.decode(data, type=_Format).onceward_format
            errors.check_format(self._root, version, FORMAT)
            return msgspec.json.decode(data, type=_Marker)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise (errors.lost_key if self._logs.is_dir() else errors.foreign)(self._root) from None

    def _check_store(self) -> None:
        """Refuses to go on in a store that has been deleted, moved or replaced."""
        try:
            marker = os.stat(self._marker)  # noqa: PTH116
            stamp = marker.st_dev, marker.st_ino, marker.st_ctime_ns
            # The number of a deleted folder can be used again, so the key is compared too.
            if stamp != self._stamp and self._identity() != self._store:
                raise errors.replaced(self._root)
        except (FileNotFoundError, NotADirectoryError):
            raise errors.replaced(self._root) from None
        self._stamp = stamp

    def _identity(self) -> tuple[Identity | None, bytes]:
        return identity_of(self._root), self._read_marker().permit_key

    def migrate(self) -> None:
        if not self._is_up_to_date():
            with self._naming_errors("write to"):
                self._check_store()
                self._locks.run(self._root, self._raise_the_format)
                migration.enter_every_log(self._logs, self._catalog, self._locks)

    def _raise_the_format(self) -> None:
        if self._read_marker().onceward_format < FORMAT:
            migration.stop_new_logs_of_format_1(self._logs)
            self._write_marker(self.permit_key)

    def _is_up_to_date(self) -> bool:
        self._was_whole = self._was_whole or self._catalog.is_whole
        return self._was_whole

    def _existing(self, log: str) -> Log | None:
        """One that has been seen exists even if its folder is lost."""
        self._check_store()
        if not self._is_up_to_date() and (old := self._log_of_format_1(log)).folder.exists():
            return old
        if (found := self._log(log)).folder.exists():
            return found
        if self._is_erased(found):
            raise errors.Erased(log)
        return found if found.exists() else None

    def _is_erased(self, log: Log) -> bool:
        """A tombstone comes before the folder goes. If a crash came between them, nothing was erased."""
        return not log.folder.exists() and (self._root / ERASED / log.folder.name).exists()

    def _use(self, log: str, doing: str, work: Callable[[Log], Value]) -> Value | None:
        """Its folder may be erased or migrated meanwhile."""
        with self._naming_errors(doing):
            while found := self._existing(log):
                try:
                    return work(found)
                except (OSError, StoreError) as error:
                    errors.raise_if_interruption(error)
                    if found.folder.exists() or self._existing(log) is found:
                        raise
        return None

    def _change(self, log: str, work: Callable[[Log], Value]) -> Value | None:
        """Under its lock. None if there is no such log, or no longer."""
        self.migrate()
        with suppress(errors.Erased):
            return self._use(log, "write to", lambda it: self._locks.run(it.folder, partial(work, it)))
        return None

    def _anchor(self, user: object) -> SharedDescriptor:
        self._check_store()
        return super()._anchor(user)

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        written = self._change(log, partial(self._append, position, record, keys, entry))
        found = self._log(log)
        if written is None:
            with self._naming_errors("write to"):
                self._check_last_written()
                frame = frames.encode(0, with_entry(keys, entry), record)
                written = position == 0 and self._make_log(found, frame, entry or NO_ENTRY)
        if written:
            self._last_written = found
            try:
                with self._naming_errors("write to"):
                    self._check_store()
            except StoreError as error:
                raise errors.unknown_write(log, error.detail) from None
        return written

    def _append(
        self, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None, log: Log
    ) -> bool:
        self._check_last_written()
        if entry is None or position != log.length():
            return log.append(position, record, keys)
        old, new = (self._catalog.paths(log.name, it)[0] for it in (entry_of(log), entry))
        self._catalog.add([new])
        written = log.append(position, record, with_entry(keys, entry))
        self._catalog.remove({old} - {new})
        return written

    def _check_last_written(self) -> None:
        """It is shorter if a backup was restored into the folder."""
        if last := self._last_written:
            try:
                last.check_length()
            except StoreError:
                if not self._is_erased(last):
                    raise

    def _make_log(self, log: Log, frame: bytes, entry: IndexEntry) -> bool:
        def write_tip() -> None:
            if not heads.read_tip(log.folder):
                heads.write_tip(log.folder, len(frame))

        if not self._locks.run(self._root, partial(self._make_folder, log, frame, entry)):
            return False
        with suppress(OSError):
            self._locks.run_if_free(log.folder, write_tip)
        return True

    def _make_folder(self, log: Log, frame: bytes, entry: IndexEntry) -> bool:
        """The folder appears whole, so one that lacks a file has lost it."""
        if log.exists() or self._is_erased(log):
            return False
        self._logs.mkdir(mode=0o700, exist_ok=True)
        disk.sync_folder(self._root)
        folders.fill(unborn := self._logs / folders.UNBORN, log.name, frame)
        self._catalog.add(self._catalog.paths(log.name, entry))
        unborn.rename(log.folder)
        try:
            disk.sync_folder(self._logs)
        except OSError as error:
            errors.raise_if_interruption(error)
            raise errors.unknown_write(log.name, f"{self._logs}: {error.strerror}") from None
        return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        return self._use(log, "read", lambda it: it.read(position, limit))

    def find(self, log: str, key: str, before: int) -> bytes | None:
        return self._use(log, "read", lambda it: it.find(key, before))

    def logs(self) -> Sequence[str]:
        with self._naming_errors("list"):
            self._check_store()
            found = folders.inside(self._logs)
            if not self._is_up_to_date():  # A migration may be renaming them.
                found += folders.inside(self._logs)
            return sorted({name for it in found if (name := folders.log_in(it)) is not None})

    def search(self, query: Query) -> Mapping[str, IndexEntry] | None:
        def open_log(folder: str) -> Log | None:
            return None if (name := folders.log_in(self._logs / folder)) is None else self._log(name)

        with self._naming_errors("list"):
            self._check_store()
            self._was_whole = self._catalog.is_whole
            return self._catalog.search(query, open_log) if self._was_whole else None

    def erase(self, log: str, length: int) -> bool:
        self._change(log, partial(self._erase, length))
        with self._naming_errors("read"):
            return self._is_erased(self._log(log))

    def _erase(self, length: int, log: Log) -> None:
        if log.length() != length:
            return
        entries = self._catalog.paths(log.name, entry_of(log, with_labels=True))
        erased, erasing = self._root / ERASED, self._root / ERASING
        for folder in (erased, erasing):
            folder.mkdir(mode=0o700, exist_ok=True)
        disk.write(erased / log.folder.name, b"", durably=False)
        for folder in (erased, self._root):
            disk.sync_folder(folder)
        folders.remove(erasing / log.folder.name)
        log.folder.rename(erasing / log.folder.name)
        for folder in (erasing, self._logs):
            disk.sync_folder(folder)
        self._catalog.remove(entries)

    def blank(self, log: str, key: str) -> None:
        self._change(log, lambda it: it.blank(key))

    def scrub(self) -> None:
        with self._naming_errors("write to"):
            self._check_store()
            if erased := folders.inside(self._root / ERASING):
                disk.sync_folder(self._logs)  # Whoever moved them may have died before this.
            for folder in erased:
                folders.remove(folder)
            unborn = self._logs / folders.UNBORN  # A kill may have left a run's first record in it.
            if unborn.exists():
                self._locks.run(self._root, partial(folders.remove, unborn))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        data = disk.with_checksum(checkpoint)
        self._change(log, lambda it: disk.replace(it.folder / CHECKPOINT, data, durably=False))

    def load_checkpoint(self, log: str) -> bytes | None:
        def load(found: Log) -> bytes | None:
            with suppress(FileNotFoundError):
                return disk.read_checked(found.folder / CHECKPOINT)
            return None

        with suppress(errors.Erased):
            return self._use(log, "read", load)
        return None

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        with ExitStack() as stack:
            with suppress(errors.Erased):
                self._use(log, "lock", lambda it: stack.enter_context(self._locks.turn(it.folder)))
            yield

    def close(self) -> None:
        self._log.cache_clear()
        self._log_of_format_1.cache_clear()
