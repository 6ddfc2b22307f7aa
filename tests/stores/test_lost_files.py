"""A store whose files are read, moved, copied, deleted or replaced remembers, or is refused by name."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from onceward import Kernel, StoreError
from onceward.stores import descriptors
from onceward.stores.urls import open_backend
from stores.shop import (
    append_until_a_checkpoint_and_die,
    append_while_reading,
    copy_everything,
    expect_refusal,
    finish,
    look,
    paid,
    pay_and_die,
    pay_slowly,
    read_everything,
    read_then_die_paying,
    shop,
    start,
)
from stores.support import PATIENCE, need, perform, wait_until

MANUAL = Path(__file__).parents[2] / "docs/stores.md"
WITHOUT_ITS_WAL = "store-corrupted: the latest writes to .* are in a -wal file that is not beside it"


def url_of(path):
    return f"sqlite:///{path}"


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def back_up(source, target):
    with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(target)) as copy:
        db.backup(copy)


def vacuum_into(source, target):
    sql(source, f"VACUUM INTO '{target}'")


def remembers(url, folder, *effects):
    before = paid(folder)
    with shop(url, folder) as kernel:
        assert [perform(kernel, it).outcome for it in effects] == ["advanced"] * len(effects)
    return paid(folder) == before


@pytest.fixture
def db(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home/s.db"


@pytest.fixture
def killed(db, tmp_path):
    """A database whose worker paid x, and was killed."""
    assert finish(pay_and_die, url_of(db), tmp_path, "x") == -9
    return db


@pytest.mark.usefixtures("each_system")
@pytest.mark.parametrize("read", [read_everything, copy_everything])
def test_a_worker_may_read_its_stores_files(db, tmp_path, read):
    assert finish(read_then_die_paying, url_of(db), tmp_path, read) == -9
    with shop(url_of(db), tmp_path) as kernel:
        assert {name: it.status for name, it in kernel.status("s").effects.items()} == {
            "x": "completed",
            "y": "unknown",
        }
    assert read is read_everything or remembers(url_of(tmp_path / "copy/s.db"), tmp_path, "x")


@pytest.mark.usefixtures("each_system")
def test_a_worker_that_lost_its_wal_does_not_delete_the_next_one(db, tmp_path):
    with shop(url_of(db), tmp_path) as kernel:
        perform(kernel, "x")
        read_everything(db.parent)
        assert finish(look, url_of(db)) == 0
        assert finish(pay_and_die, url_of(db), tmp_path, "y") == -9
    assert remembers(url_of(db), tmp_path, "x", "y")


def test_the_files_may_be_read_at_any_moment(db):
    need(descriptors.has_range_locks(), "range locks")
    workers = [start(append_while_reading, url_of(db), db.parent, log) for log in "abc"]
    assert [worker.join(PATIENCE) or worker.exitcode for worker in workers] == [0, 0, 0]
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]
    assert sql(db, "SELECT count(record) FROM records") == [(360,)]


def test_closing_a_store_leaves_the_programs_own_connection_its_locks(db, tmp_path):
    kernel = shop(url_of(db), tmp_path)
    with closing(sqlite3.connect(db)) as own:
        own.execute("SELECT * FROM logs").fetchall()
        kernel.close()
        assert finish(look, url_of(db)) == 0
        assert Path(f"{db}-wal").exists()


@pytest.mark.parametrize("part", [os.rename, shutil.copy, os.link])
def test_a_database_that_is_parted_from_its_wal_is_refused_until_they_meet(killed, tmp_path, part):
    part(killed, alone := tmp_path / "alone.db")
    for _ in range(2):
        with pytest.raises(StoreError, match=WITHOUT_ITS_WAL):
            shop(url_of(alone), tmp_path)
        sql(alone, "SELECT * FROM sqlite_master")  # A look from the shell does not make it whole.
    Path(f"{killed}-wal").rename(f"{alone}-wal")
    assert remembers(url_of(alone), tmp_path, "x")


@pytest.mark.parametrize("more", [0, 1])
def test_it_is_refused_after_a_checkpoint_too(db, more):
    assert finish(append_until_a_checkpoint_and_die, url_of(db), db, more) == -9
    Path(f"{db}-wal").unlink()
    with pytest.raises(StoreError, match=WITHOUT_ITS_WAL):
        open_backend(url_of(db))


def test_another_wal_does_not_stand_in(killed, tmp_path):
    assert finish(pay_and_die, url_of(tmp_path / "other.db"), tmp_path, "y") == -9
    (tmp_path / "other.db-wal").replace(f"{killed}-wal")
    with pytest.raises(StoreError, match=WITHOUT_ITS_WAL):
        Kernel.open(url_of(killed))


def test_a_wal_that_was_left_behind_is_not_written_over(killed, tmp_path):
    killed.rename(tmp_path / "away.db")
    with pytest.raises(StoreError, match=r"store-corrupted: .* is gone, but .* holds its latest writes"):
        Kernel.open(url_of(killed))
    (tmp_path / "away.db").rename(killed)
    assert remembers(url_of(killed), tmp_path, "x")


@pytest.fixture
def used(db, tmp_path):
    """A database whose worker paid x, and closed it."""
    with shop(url_of(db), tmp_path) as kernel:
        perform(kernel, "x")
    return db


@pytest.mark.parametrize("left", [b"", b"\n"])
@pytest.mark.parametrize("create", [True, False])
def test_a_truncated_database_is_refused_untouched_until_it_is_restored(used, tmp_path, left, create):
    backup = used.read_bytes()
    used.write_bytes(left)
    with pytest.raises(StoreError, match=r"store-corrupted: .*s\.db is empty, but .*s\.db-owners"):
        Kernel.open(url_of(used), create=create)
    assert used.read_bytes() == left
    used.write_bytes(backup)
    assert remembers(url_of(used), tmp_path, "x")


def test_an_empty_file_made_in_advance_becomes_a_store(db, tmp_path):
    db.touch()
    assert not remembers(url_of(db), tmp_path, "x")
    assert remembers(url_of(db), tmp_path, "x")


def test_a_deleted_database_starts_afresh_and_is_guarded_in_its_turn(used, tmp_path):
    used.unlink()
    assert not remembers(url_of(used), tmp_path, "x")
    used.write_bytes(b"")
    with pytest.raises(StoreError, match="store-corrupted"):
        Kernel.open(url_of(used))


def test_a_fresh_start_that_is_not_yet_filled_is_no_truncation(used, tmp_path, monkeypatch):
    """That is what a second worker finds, or the next one after a kill."""
    used.unlink()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("onceward.stores.sqlite.backend.SharedConnection", lambda *_, **__: sys.exit())
        Kernel.open(url_of(used))
    assert used.read_bytes() == b""
    assert not remembers(url_of(used), tmp_path, "x")


def test_the_loss_of_a_wal_can_be_accepted(db, tmp_path):
    with shop(url_of(db), tmp_path) as kernel:
        perform(kernel, "x")
    assert finish(pay_and_die, url_of(db), tmp_path, "y") == -9
    Path(f"{db}-wal").unlink()
    with pytest.raises(StoreError, match="run VACUUM on the database"):
        Kernel.open(url_of(db))
    sql(db, "VACUUM")
    with Kernel.open(url_of(db)) as kernel:
        assert list(kernel.status("s").effects) == ["x"]


@pytest.mark.parametrize("has_paid", [False, True])
def test_a_second_name_for_a_database_in_use_is_refused(db, tmp_path, has_paid):
    """A hard link has a -wal file of its own, as a file that is mounted alone has."""
    need(has_paid or descriptors.has_range_locks(), "range locks")
    shop(url_of(db), tmp_path).close()
    os.link(db, tmp_path / "link.db")
    with shop(url_of(db), tmp_path) as kernel:
        if has_paid:
            perform(kernel, "x")
        assert finish(expect_refusal, url_of(tmp_path / "link.db"), "mounted alone") == 0
        perform(kernel, "x")
    assert remembers(url_of(tmp_path / "link.db"), tmp_path, "x")


@pytest.mark.parametrize("move", [os.rename, shutil.copytree])
@pytest.mark.parametrize("scheme", ["sqlite:///", "file://"])
def test_a_whole_folder_may_be_moved_after_a_kill(db, tmp_path, move, scheme):
    assert finish(pay_and_die, f"{scheme}{db}", tmp_path, "x") == -9
    move(db.parent, tmp_path / "new home")
    assert remembers(f"{scheme}{tmp_path}/new home/s.db", tmp_path, "x")


@pytest.mark.parametrize("copy", [back_up, vacuum_into])
@pytest.mark.parametrize("is_live", [False, True])
def test_a_backup_is_whole_and_runs_in_wal_mode(db, tmp_path, copy, is_live):
    kernel = shop(url_of(db), tmp_path) if is_live else None
    assert finish(pay_and_die, url_of(db), tmp_path, "x") == -9
    copy(db, tmp_path / "copy.db")
    assert remembers(url_of(tmp_path / "copy.db"), tmp_path, "x")
    assert sql(tmp_path / "copy.db", "PRAGMA journal_mode") == [("wal",)]
    if kernel:
        assert perform(kernel, "y").outcome == "advanced"
        kernel.close()
    assert remembers(url_of(db), tmp_path, "x")


def test_the_manuals_commands_back_up_and_restore(tmp_path):
    need(shutil.which("sqlite3"), "the sqlite3 shell")
    backup, restore = re.findall(r"^sqlite3 orders\.db .*", MANUAL.read_text(), re.MULTILINE)[:2]
    url = url_of(tmp_path / "orders.db")
    for effect, command in (("x", backup), ("y", restore)):
        assert finish(pay_and_die, url, tmp_path, effect) == -9
        subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    with Kernel.open(url) as kernel:
        assert list(kernel.status("s").effects) == ["x"]


PROGRAM = """
import os, sys
from onceward.stores.urls import open_backend
open_backend("sqlite:///s.db").append("dropped", 0, b"x", [])
store = open_backend("sqlite:///s.db")
store.append("kept", 0, b"x", [])
store.acquire_owner()
"""


@pytest.mark.parametrize("end", ["", "sys.exit()", "os._exit(0)"])
def test_a_program_need_not_close_its_store(db, end):
    command = [sys.executable, "-W", "error", "-c", PROGRAM + end]
    assert subprocess.run(command, cwd=db.parent, capture_output=True, text=True, check=True).stderr == ""
    if "_exit" not in end:  # Then it was closed all the same, and is whole by itself.
        db = db.rename(db.parent / "moved.db")
    with closing(open_backend(url_of(db))) as store:
        assert store.logs() == ["dropped", "kept"]


@pytest.mark.usefixtures("each_system")
@pytest.mark.parametrize("suffixes", [["wal"], ["shm"], ["wal", "shm"]])
def test_a_live_worker_saves_a_wal_that_was_deleted(db, tmp_path, suffixes):
    worker = start(pay_slowly, url_of(db), tmp_path, "x")
    wait_until(lambda: paid(tmp_path), "the payment")
    for suffix in suffixes:
        Path(f"{db}-{suffix}").unlink()
    if "wal" in suffixes or descriptors.has_range_locks():
        expect_refusal(url_of(db), "deleted")
    (tmp_path / "go").touch()
    worker.join(PATIENCE)
    assert worker.exitcode == 0
    assert remembers(url_of(db), tmp_path, "x")


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    for part in path.parent.glob(f"{path.name}*"):
        shutil.rmtree(part) if part.is_dir() else part.unlink()


def delete(store, backup):
    remove(store)


def move_away(store, backup):
    store.rename(store.parent / "away")


def swap_for_a_backup(store, backup):
    remove(store)
    backup.rename(store)


def copy_a_backup_over(store, backup):
    shutil.copytree(backup, store, dirs_exist_ok=True) if store.is_dir() else shutil.copy(backup, store)


def restore_a_backup_into(store, backup):
    if store.is_dir():
        shutil.rmtree(store / "logs")
        (backup / "logs").rename(store / "logs")
    else:
        back_up(backup, store)


def make_anew(store, backup):
    url = store.as_uri() if store.is_dir() else url_of(store)
    remove(store)
    shop(url, store.parent).close()


@pytest.mark.parametrize(
    "change", [delete, move_away, swap_for_a_backup, copy_a_backup_over, restore_a_backup_into, make_anew]
)
def test_a_store_that_is_lost_under_a_live_process_acknowledges_nothing_more(local_url, tmp_path, change):
    store, backup = tmp_path / "store", tmp_path / "backup"
    for subject in ("s", "other"):
        shop(local_url, tmp_path, subject=subject).close()
    shutil.copytree(store, backup) if store.is_dir() else shutil.copy(store, backup)
    with shop(local_url, tmp_path) as kernel:
        perform(kernel, "x")
        change(store, backup)
        for attempt in (
            lambda: perform(kernel, "y"),
            lambda: kernel.cancel("other"),
            lambda: kernel.create("new", nodes={"a": {}}),
        ):
            with pytest.raises(StoreError, match=r"deleted, moved or replaced|has lost its last records"):
                attempt()
    assert paid(tmp_path) == ["x"]


def test_a_store_that_is_deleted_in_mid_write_does_not_acknowledge_it(local_url, tmp_path):
    class Keys(list):
        def __iter__(self):
            if not (tmp_path / "away").exists():
                move_away(tmp_path / "store", None)
                shutil.copytree(tmp_path / "away", tmp_path / "store") if "file:" in local_url else None
            return super().__iter__()

    with closing(open_backend(local_url)) as store:
        store.append("log", 0, b"first", [])
        with pytest.raises(StoreError, match=r"write-unknown: .*deleted, moved or replaced"):
            store.append("log", 1, b"second", Keys("k"))
