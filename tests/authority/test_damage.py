"""A log that has been damaged is refused, never guessed at. A damaged checkpoint costs only time."""

import sqlite3
from contextlib import closing

import pytest

from onceward import StoreError


def tamper(bench, statement):
    bench.kernel.close()
    with closing(sqlite3.connect(bench.url.removeprefix("sqlite:///"))) as db, db:
        assert db.execute(statement).rowcount
    return bench.open()


def with_history(bench, operations):
    bench.started(commands=None)
    for number in range(operations):
        bench.perform(f"e{number}")
    return bench


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("DELETE FROM records", "authority-head-not-found"),
        ("DELETE FROM records WHERE id % 1024 = 0", "authority-head-not-found"),
        ("DELETE FROM records WHERE id % 1024 = 3", "record-corrupted: record 3"),
        (
            "UPDATE records SET record = CAST(replace(CAST(record AS TEXT), '\"e1\"', '\"e9\"') AS BLOB)",
            "record-corrupted: record 4",
        ),
        ("UPDATE records SET record = x'ff00' WHERE id % 1024 = 2", "record-corrupted: record 2"),
    ],
)
def test_a_damaged_log_is_refused(on_disk, statement, code):
    kernel = tamper(with_history(on_disk, 3), statement)
    with pytest.raises(StoreError, match=code):
        kernel.status("s")
    with pytest.raises(StoreError, match=code):
        kernel.create("s", nodes={"a": {"commands": None}, "b": {}})


def test_a_log_cut_short_of_its_checkpoint_is_refused(on_disk):
    kernel = tamper(with_history(on_disk, 130), "DELETE FROM records WHERE id % 1024 > 100")
    with pytest.raises(StoreError, match="authority-head-not-found"):
        kernel.status("s")


def test_a_lost_old_result_is_never_run_again(on_disk):
    kernel = tamper(with_history(on_disk, 130), "DELETE FROM records WHERE id % 1024 = 3")
    with pytest.raises(StoreError, match="record-corrupted"):
        on_disk.perform("e0", kernel)
    assert on_disk.calls.count("e0") == 1


def test_a_damaged_checkpoint_is_passed_over(on_disk, caplog):
    before = with_history(on_disk, 130).status
    assert tamper(on_disk, "UPDATE checkpoints SET checkpoint = x'7b7d'").status("s") == before
    assert "reading the whole log" in caplog.text
