"""A lock file that is missing or replaced is no proof of death, and lets no second writer in."""

import fcntl
import os
import shutil
from contextlib import closing

import pytest

from onceward.stores import disk
from onceward.stores.urls import open_backend
from stores.shop import expect_alive, expect_busy, expect_status, finish, paid, pay_slowly, shop, start
from stores.support import PATIENCE, do, perform, refusal, wait_until


def owners(folder):
    (found,) = [it for it in (folder / "store-owners", folder / "store/owners") if it.exists()]
    return found


def remove_files(folder):
    for path in folder.iterdir():
        path.unlink()


def replace_files(folder):
    for path in list(folder.iterdir()):
        shutil.copy(path, folder.parent / "copy").replace(path)


@pytest.mark.usefixtures("each_system")
@pytest.mark.parametrize("clean", [shutil.rmtree, remove_files, replace_files])
def test_a_worker_without_its_lock_file_is_alive_until_it_dies(local_url, tmp_path, clean):
    with shop(local_url, tmp_path) as kernel:
        worker = start(pay_slowly, local_url, tmp_path, "x")
        wait_until(lambda: paid(tmp_path), "the payment")
        clean(owners(tmp_path))
        assert kernel.status("s").effects["x"].status == "started"
        assert refusal(lambda: perform(kernel, "x")) == "effect-in-flight"
        worker.kill()
        worker.join(PATIENCE)
        assert kernel.status("s").effects["x"].status == "unknown"
        do(kernel, "decide", node="a", effect_id="x", happened=True)
        assert [perform(kernel, it).outcome for it in "xy"] == ["advanced"] * 2
    assert paid(tmp_path) == ["x", "y"]


@pytest.mark.usefixtures("each_system")
def test_an_owner_that_was_idle_during_the_cleaning_is_alive_in_its_next_call(local_url, tmp_path):
    looks = []

    def look():
        if paid(tmp_path) == ["x", "y"]:
            looks.append(finish(expect_status, local_url, "started"))

    with shop(local_url, tmp_path, look) as kernel:
        perform(kernel, "x")
        shutil.rmtree(owners(tmp_path))
        assert (perform(kernel, "y").outcome, looks) == ("advanced", [0])


@pytest.mark.usefixtures("each_system")
def test_a_released_owner_of_a_live_process_stays_dead_and_leaves_nothing_to_pile_up(local_url, tmp_path):
    with closing(open_backend(local_url)) as store:
        released = []
        for _ in range(20):
            store.release_owner(owner := store.acquire_owner())
            released.append(owner)
        live = store.acquire_owner()
        assert finish(expect_alive, local_url, dict.fromkeys(released, False) | {live: True}) == 0
        assert len(list(owners(tmp_path).iterdir())) <= 2
        store.release_owner(live)


@pytest.mark.usefixtures("each_system")
def test_workers_of_the_first_release_see_and_are_seen(local_url, tmp_path):
    """They lock a file that is named after the owner, and test that lock alone."""
    with closing(open_backend(local_url)) as store:
        new, old = store.acquire_owner(), "0123456789abcdef"
        with (owners(tmp_path) / new).open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        store.release_owner(new)
        with (owners(tmp_path) / old).open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            assert store.is_alive(old)
        assert not store.is_alive(old)
        shutil.rmtree(owners(tmp_path))
        assert not store.is_alive(old)


@pytest.mark.parametrize("clean", [lambda folder: None, shutil.rmtree, replace_files])
def test_many_owners_share_a_descriptor_and_each_dies_alone(local_url, tmp_path, clean):
    with closing(open_backend(local_url)) as store:
        before, found = len(os.listdir("/proc/self/fd")), [store.acquire_owner()]  # noqa: PTH208
        clean(owners(tmp_path))
        found += [store.acquire_owner() for _ in range(50)]
        assert len(os.listdir("/proc/self/fd")) < before + 5  # noqa: PTH208
        for owner in found[::2]:
            store.release_owner(owner)
        assert finish(expect_alive, local_url, {it: it in found[1::2] for it in found}) == 0
        for owner in found[1::2]:
            with (owners(tmp_path) / owner).open() as file, pytest.raises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            store.release_owner(owner)
        assert list(owners(tmp_path).iterdir()) == []


def test_a_file_store_whose_lock_file_is_cleaned_away_in_mid_append_keeps_rivals_out(tmp_path, monkeypatch):
    url, write, rivals = (tmp_path / "store").as_uri(), disk.write_at, []
    store = open_backend(url)
    store.append("log", 0, b"first", [])

    def clean_then_write(*arguments):
        monkeypatch.undo()
        for lock in tmp_path.rglob(".lock"):
            lock.unlink()
        rivals.append(finish(expect_busy, url))
        write(*arguments)

    monkeypatch.setattr(disk, "write_at", clean_then_write)
    assert store.append("log", 1, b"mine", [])
    assert (rivals, open_backend(url).read("log", 0, 9)) == ([0], [b"first", b"mine"])
