"""From format 1 to 2, in steps that can each be repeated, by any number of processes at once.

A worker of format 1 looks at the format only as it opens the store. So one that is still running is shut out
by what it finds: a file where it would make a new log, and no folder by the name that it knows.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from onceward.kernel.errors import StoreError
from onceward.stores import disk
from onceward.stores.files import folders
from onceward.stores.files.catalog import Catalog, entry_of
from onceward.stores.files.locks import Locks
from onceward.stores.files.log import Log
from onceward.stores.index import NO_ENTRY

_UNBORN_IN_FORMAT_1 = ".new"


def stop_new_logs_of_format_1(logs: Path) -> None:
    """The caller holds the store's lock."""
    logs.mkdir(mode=0o700, exist_ok=True)
    if (unborn := logs / _UNBORN_IN_FORMAT_1).is_dir():
        folders.remove(unborn)
    disk.replace(unborn, b"")


def enter_every_log(logs: Path, catalog: Catalog, locks: Locks) -> None:
    """This also mends a catalog that has been lost."""
    entered: list[Path] = []
    for folder in folders.inside(logs):
        with suppress(FileNotFoundError):  # Someone else has entered it, or erased it.
            entered += locks.run(folder, partial(_enter, folder, catalog, locks))
    if entered:
        disk.sync_folder(logs)
    catalog.mark_as_whole(entered)


def _enter(folder: Path, catalog: Catalog, locks: Locks) -> Sequence[Path]:
    """A damaged log holds no other up."""
    new_folder, paths = folder.with_name(folder.name.rpartition(".")[2]), []
    with suppress(StoreError):
        if name := folders.log_in(folder):
            paths = catalog.paths(name, NO_ENTRY)
            if folder == new_folder:
                paths = catalog.paths(name, entry_of(Log(name, folder, locks), with_labels=True))
    catalog.add(paths, durably=False)
    if folder != new_folder:
        folder.rename(new_folder)
    return paths
