"""The store's folder: its format and permit key, its owners, and a folder for each log."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path

import msgspec

from onceward.kernel.errors import StoreError
from onceward.kernel.sizes import SIZES
from onceward.stores import errors
from onceward.stores.descriptors import SharedDescriptor, identity_of
from onceward.stores.files import disk, frames, heads
from onceward.stores.files.locks import Locks
from onceward.stores.files.log import LOG, Log
from onceward.stores.owners import FileOwners

FORMAT_VERSION = 1
MARKER, LOGS, NAME, CHECKPOINT = "onceward.json", "logs", "name", "checkpoint"
_UNBORN = ".new"


class _Format(msgspec.Struct):
    """All that every version's marker has in common."""

    onceward_format: int


class _Marker(_Format):
    permit_key: bytes


def folder_name(log: str) -> str:
    """Safe on any file system, even one that ignores case. Only the digest tells logs apart."""
    hint = re.sub(r"[^a-z0-9]+", "-", log.lower())[:48].strip("-")
    return f"{hint}.{sha256(log.encode()).hexdigest()[:32]}".lstrip(".")


class FileBackend(FileOwners):
    def __init__(self, root: Path, *, create: bool, lock_timeout: float):
        self._root = root = Path(os.path.realpath(root))
        super().__init__(root / "owners")
        self._logs = logs = root / LOGS
        self._locks = locks = Locks(lock_timeout)
        self._log = lru_cache(SIZES.cached_logs)(lambda name: Log(name, logs / folder_name(name), locks))
        with self._naming_errors("open"):
            if self._is_blank():
                if not create:
                    raise errors.not_found(root)
                self._make_store()
            self.permit_key = self._read_marker()
            self._store = identity_of(root), self.permit_key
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
        if MARKER not in names and names - {disk.LOCK, f"{MARKER}.tmp", "lost+found"}:
            raise errors.lost_key(self._root) if {LOGS, disk.LOCK} <= names else errors.foreign(self._root)
        return MARKER not in names

    def _make_store(self) -> None:
        self._root.mkdir(mode=0o700, exist_ok=True)
        disk.sync_folder(self._root.parent)
        self._locks.run(self._root, self._write_marker)

    def _write_marker(self) -> None:
        if self._is_blank():
            marker = _Marker(FORMAT_VERSION, secrets.token_bytes(32))
            disk.replace(self._root / MARKER, msgspec.json.encode(marker) + b"\n")

    def _read_marker(self) -> bytes:
        data = (self._root / MARKER).read_bytes()
        try:
            version = msgspec.json.decode(data, type=_Format).onceward_format
            errors.check_format(self._root, version, FORMAT_VERSION)
            return msgspec.json.decode(data, type=_Marker).permit_key
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise (errors.lost_key if self._logs.is_dir() else errors.foreign)(self._root) from None

    def _check_store(self) -> None:
        """Refuses to go on in a store that has been deleted, moved or replaced."""
        try:
            marker = os.stat(self._marker)  # noqa: PTH116
            stamp = marker.st_dev, marker.st_ino, marker.st_ctime_ns
            # The number of a deleted folder can be used again, so the key is compared too.
            if stamp != self._stamp and (identity_of(self._root), self._read_marker()) != self._store:
                raise errors.replaced(self._root)
        except (FileNotFoundError, NotADirectoryError):
            raise errors.replaced(self._root) from None
        self._stamp = stamp

    def _existing(self, log: str) -> Log | None:
        self._check_store()
        return found if (found := self._log(log)).exists() else None

    def _anchor(self, user: object) -> SharedDescriptor:
        self._check_store()
        return super()._anchor(user)

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        with self._naming_errors("write to"):
            found = self._existing(log)
            if self._last_written:  # It is shorter if a backup was restored into the folder.
                self._last_written.check_length()
            if found:
                written = self._locks.run(found.folder, partial(found.append, position, record, keys))
            else:
                found = self._log(log)
                written = position == 0 and self._make_log(found, frames.encode(0, keys, record))
        if written:
            self._last_written = found
            try:
                with self._naming_errors("write to"):
                    self._check_store()
            except StoreError as error:
                raise errors.unknown_write(log, error.detail) from None
        return written

    def _make_log(self, log: Log, frame: bytes) -> bool:
        def write_tip() -> None:
            if not heads.read_tip(log.folder):
                heads.write_tip(log.folder, len(frame))

        if not self._locks.run(self._root, partial(self._make_folder, log, frame)):
            return False
        with suppress(OSError):
            self._locks.run_if_free(log.folder, write_tip)
        return True

    def _make_folder(self, log: Log, frame: bytes) -> bool:
        """The folder appears whole, so one that lacks a file has lost it."""
        if log.exists():
            return False
        self._logs.mkdir(mode=0o700, exist_ok=True)
        disk.sync_folder(self._root)
        unborn, head = self._logs / _UNBORN, heads.Head(log.name).encode()
        unborn.mkdir(mode=0o700, exist_ok=True)  # If a crash left one, each of its files is overwritten.
        for name, data in ((LOG, frame), (heads.HEAD, head), (heads.BACKUP, head)):
            disk.write(unborn / name, data)
        for name, data in ((NAME, log.name.encode()), (disk.LOCK, b"")):
            disk.write(unborn / name, data, durably=False)
        disk.sync_folder(unborn)
        unborn.rename(log.folder)
        try:
            disk.sync_folder(self._logs)
        except OSError as error:
            errors.raise_if_interruption(error)
            raise errors.unknown_write(log.name, f"{self._logs}: {error.strerror}") from None
        return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        with self._naming_errors("read"):
            return found.read(position, limit) if (found := self._existing(log)) else None

    def find(self, log: str, key: str, before: int) -> bytes | None:
        with self._naming_errors("read"):
            return found.find(key, before) if (found := self._existing(log)) else None

    def logs(self) -> Sequence[str]:
        with self._naming_errors("list"):
            self._check_store()
            names = os.listdir(self._logs) if self._logs.exists() else []  # noqa: PTH208
            return sorted(_log_in(self._logs / name) for name in names if not name.startswith("."))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        with self._naming_errors("write to"):
            if found := self._existing(log):
                path, data = found.folder / CHECKPOINT, disk.with_checksum(checkpoint)
                self._locks.run(found.folder, partial(disk.replace, path, data, durably=False))

    def load_checkpoint(self, log: str) -> bytes | None:
        with self._naming_errors("read"), suppress(FileNotFoundError):
            return disk.read_checked(self._log(log).folder / CHECKPOINT)
        return None

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        with ExitStack() as stack:
            with self._naming_errors("lock"):
                if found := self._existing(log):
                    stack.enter_context(self._locks.turn(found.folder))
            yield

    def close(self) -> None:
        self._log.cache_clear()


def _log_in(folder: Path) -> str:
    """A log that has lost its heads is still listed, so that the others can be."""
    try:
        return heads.read_head(folder)[0].log
    except StoreError:
        with suppress(FileNotFoundError):
            if folder_name(name := (folder / NAME).read_bytes().decode(errors="replace")) == folder.name:
                return name
        raise
