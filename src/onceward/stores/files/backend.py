"""The store's folder: its format and permit key, its owners, and a folder for each log."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import msgspec

from onceward.kernel.errors import StoreError
from onceward.stores import errors
from onceward.stores.files import disk, frames, heads
from onceward.stores.files.log import LOG, Log
from onceward.stores.owners import FileOwners

FORMAT_VERSION = 1
MARKER, LOGS, NAME, CHECKPOINT = "onceward.json", "logs", "name", "checkpoint"
CACHED_LOGS = 512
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
        self._root = root = root.resolve()
        super().__init__(root / "owners")
        self._logs = logs = root / LOGS
        self._locks = locks = disk.Locks(lock_timeout)
        self._log = lru_cache(CACHED_LOGS)(lambda name: Log(name, logs / folder_name(name), locks))
        with self._naming_errors("open"):
            if self._is_blank():
                if not create:
                    raise errors.not_found(root)
                self._make_store()
            self.permit_key = self._read_marker()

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
        with self._locks.on(self._root):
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

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        with self._naming_errors("write to"):
            if (found := self._log(log)).exists():
                return found.append(position, record, keys)
            return position == 0 and self._make_log(found, frames.encode(0, keys, record))

    def _make_log(self, log: Log, frame: bytes) -> bool:
        """The folder appears whole, so one that lacks a file has lost it."""
        with self._locks.on(self._root):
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
                raise errors.unknown_write(log.name, f"{self._logs}: {error.strerror}") from None
        with suppress(OSError), self._locks.on(log.folder, wait=False) as locked:
            if locked and not heads.read_tip(log.folder):
                heads.write_tip(log.folder, len(frame))
        return True

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        with self._naming_errors("read"):
            return found.read(position, limit) if (found := self._log(log)).exists() else None

    def find(self, log: str, key: str, before: int) -> bytes | None:
        with self._naming_errors("read"):
            return found.find(key, before) if (found := self._log(log)).exists() else None

    def logs(self) -> Sequence[str]:
        with self._naming_errors("list"):
            names = os.listdir(self._logs) if self._logs.exists() else []  # noqa: PTH208
            return sorted(_log_in(self._logs / name) for name in names if not name.startswith("."))

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        with self._naming_errors("write to"):
            if (found := self._log(log)).exists():
                with self._locks.on(found.folder):
                    disk.replace(found.folder / CHECKPOINT, disk.with_checksum(checkpoint), durably=False)

    def load_checkpoint(self, log: str) -> bytes | None:
        with self._naming_errors("read"), suppress(FileNotFoundError):
            return disk.read_checked(self._log(log).folder / CHECKPOINT)
        return None

    @contextmanager
    def turn(self, log: str) -> Iterator[None]:
        with ExitStack() as stack:
            with self._naming_errors("lock"):
                if (found := self._log(log)).exists():
                    stack.enter_context(self._locks.on(found.folder))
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
