"""SQLite's files after a scrub: no byte of what was erased, and every byte of what was not."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

from onceward.kernel.sizes import SIZES
from onceward.stores.sqlite import scrubbing
from onceward.stores.urls import open_backend


def churn(path, seed):
    """Logs grow side by side and some are erased, which rebuilds pages. Returns those that left a trace."""
    random, logs, traces = Random(seed), {}, set()
    with closing(open_backend(f"sqlite:///{path}")) as store, closing(sqlite3.connect(path)) as other:
        for round_ in range(3):
            logs |= {f"customer-{round_}{it:02}-": [] for it in range(40)}
            for name in random.choices(list(logs), k=250):
                record = name.encode() * random.choice((2, 9, 40, 90, 700))
                assert store.append(name, len(logs[name]), record, [name])
                logs[name].append(record)
                if random.random() < 0.1:
                    store.save_checkpoint(name, record)
            other.execute("SELECT sum(length(hex(record))) FROM records").fetchall()  # Into its cache.
            for name in (erased := random.sample(list(logs), 30)):
                store.erase(name, len(logs.pop(name)))
            store.scrub()
            left = b"".join(it.read_bytes() for it in path.parent.iterdir() if it.is_file())
            traces |= {it for it in erased if it.encode() in left}
            assert other.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert {it: store.read(it, 0, 99) or [] for it in logs} == logs
    return traces


@pytest.mark.parametrize("seed", range(3))
def test_no_page_keeps_a_copy_of_an_erased_row(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(SIZES, "pages_to_zero", 7)
    assert churn(tmp_path / "store", seed) == set()


def test_secure_delete_alone_would_not_do(tmp_path, monkeypatch):
    monkeypatch.setattr(scrubbing, "_pages_to_zero", lambda file, page_size: [])
    assert any(churn(tmp_path / f"store{seed}", seed) for seed in range(9))


@pytest.mark.parametrize("change", ["auto_vacuum = FULL", "page_size = 65536", "page_size = 512"])
def test_a_database_that_its_owner_has_tuned_is_scrubbed_too(tmp_path, change):
    open_backend(f"sqlite:///{tmp_path}/store").close()
    with closing(sqlite3.connect(tmp_path / "store")) as db:
        db.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA {change}; VACUUM")
    assert churn(tmp_path / "store", 0) == set()
