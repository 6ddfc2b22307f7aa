"""Threads that append to SQLite at the same time share one commit, and each learns its own fate."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from onceward import StoreError
from onceward.stores.urls import open_backend
from stores.support import wait_until


def append_together(backend, appends):
    """The first is made by this thread, once the others are all waiting behind it."""
    with ThreadPoolExecutor(len(appends)) as pool, backend.turn("any"):
        others = [pool.submit(backend.append, *it) for it in appends[1:]]
        wait_until(lambda: len(backend._waiting) == len(others), "the other threads")
        try:
            first = backend.append(*appends[0])
        except StoreError as error:
            first = error
        landed = backend.logs()
    return [first, *(it.exception() or it.result() for it in others)], landed


@pytest.fixture
def backend(tmp_path):
    with closing(open_backend(f"sqlite:///{tmp_path}/s.db", lock_timeout=60)) as backend:
        yield backend


def test_waiting_appends_land_with_the_first_and_only_one_takes_a_position(backend):
    appends = [
        ("a", 0, b"first", ["k"]),
        ("a", 0, b"second", ["k"]),
        ("b", 0, b"third", []),
        ("c", 1, b"gap", []),
    ]
    assert append_together(backend, appends) == ([True, False, True, False], ["a", "b"])
    assert backend.find("a", "k", 9) == b"first"


def test_those_that_a_failed_write_carried_are_written_again(backend, tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as db:
        db.execute(
            "CREATE TRIGGER t BEFORE INSERT ON logs WHEN new.name = 'bad' BEGIN SELECT RAISE(ABORT, ''); END"
        )
    (first, *others), landed = append_together(
        backend, [("bad", 0, b"x", []), ("a", 0, b"y", []), ("b", 0, b"z", [])]
    )
    assert (first.code, landed) == ("store-corrupted", [])
    assert (others, backend.logs()) == ([True, True], ["a", "b"])
