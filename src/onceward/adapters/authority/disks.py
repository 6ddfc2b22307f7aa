"""Which store each scope runs on, and how each loses a subject's head."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from onceward.adapters.authority import api_calls, translation
from onceward.adapters.scratch import Store
from onceward.model.authority.actions import Scope
from onceward.model.authority.state import Answer
from onceward.runner.kernel import Kernel
from onceward.spec.memory_disk import temporary_folder

SCOPE_ON: dict[Store, str] = {"file": "files", "memory": "memory"}  # Every other scope runs on SQLite.


def store_of(scope: Scope) -> Store:
    return next((store for store, name in SCOPE_ON.items() if name == scope.name), "sqlite")


class Disk(NamedTuple):
    url_of: Callable[[Path], str]
    lose_heads: Callable[[Path], None]

    @contextmanager
    def temporary(self) -> Iterator[tuple[str, Path]]:
        with temporary_folder() as folder:
            yield self.url_of(path := Path(folder, "store")), path


def _delete_last_record(path: Path) -> None:
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM records WHERE id >= (SELECT max(id) FROM records WHERE record NOT NULL)")


def _delete_head_files(path: Path) -> None:
    for head in path.glob("logs/*/head*"):
        head.unlink()


SQLITE = Disk(lambda path: f"sqlite:///{path}", _delete_last_record)
FILES = Disk(Path.as_uri, _delete_head_files)


def without_head(scope: Scope) -> Answer:
    """What scratch stores answer once their subject has lost its head."""
    return api_calls.as_one(_without_head(disk, scope) for disk in (SQLITE, FILES))


def _without_head(disk: Disk, scope: Scope) -> Answer:
    with disk.temporary() as (url, path):
        with Kernel.open(url) as kernel:
            translation.create(kernel, scope)
            kernel.cancel(translation.SUBJECT)
        disk.lose_heads(path)
        return api_calls.answer_to(lambda: _create_again(url, scope))


def _create_again(url: str, scope: Scope) -> None:
    with Kernel.open(url) as kernel:
        translation.create(kernel, scope)
