"""The index and the tombstones, after a power cut and after damage."""

import shutil
from contextlib import closing
from random import Random

import pytest

from agent.support import scripted
from onceward import Agent
from onceward.stores import disk as file_disk
from onceward.stores.errors import Erased
from onceward.stores.index import IndexEntry, Query
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from stores.power import Disk
from stores.test_formats import kind_of, path_of, sql

LOG, STATES = "run/r", ("active", "waiting", "active", "completed")


def test_a_power_cut_at_any_moment_leaves_a_log_under_its_state_or_erased(tmp_path, monkeypatch):
    (life := tmp_path / "life").mkdir()
    (store := open_backend(f"file://{life}/store")).migrate()
    acknowledged = []
    with monkeypatch.context() as patches, closing(Disk(life, patches, lambda: len(acknowledged))) as disk:
        for position, state in enumerate(STATES):
            entry = IndexEntry(state, position * 2**22, labels=() if position else ("x",))
            acknowledged.append(store.append(LOG, position, b"secret", [], entry))
        acknowledged.append(store.erase(LOG, len(STATES)))
        store.scrub()
        disk.take_note("the end")
    monkeypatch.setattr(file_disk, "sync", lambda descriptor: None)  # The copies are thrown away.
    random, cut = Random(0), tmp_path / "cut"
    for _, synced, now, least in disk.moments:
        for fate in (lambda: False, lambda: True, lambda: random.random() < 0.5):
            disk.leave(synced, now, fate, cut)
            store = open_backend(f"file://{cut}/store")
            found = [
                [it.state for it in store.search(Query("run/", {*STATES}, by)).values()] for by in ([], ["x"])
            ]
            try:
                length = len(store.read(LOG, 0, 9) or ())
                assert length >= least and found == [[*STATES[:length][-1:]]] * 2
            except Erased:
                assert least >= len(STATES) and found == [[], []] and not store.append(LOG, 0, b"again", [])
                store.scrub()
                assert not any(b"secret" in it.read_bytes() for it in cut.rglob("log"))
            shutil.rmtree(cut)


@pytest.fixture
def agent(durable_url):
    with Agent(scripted(), store=durable_url) as made:
        made.run("Go.", run_id="r", metadata={"customer": "7"})
        yield made


def test_audit_finds_an_index_that_is_wrong(agent, durable_url):
    if kind_of(durable_url) == "file":
        shutil.rmtree(*path_of(durable_url).glob("catalog/completed.*"))
    else:
        sql(
            durable_url,
            f"UPDATE {'onceward.' * (kind_of(durable_url) != 'sqlite')}logs SET state = 'waiting'",
        )
    with closing(open_backend(durable_url)) as store:
        found = audit(store).disagreement
    assert (found.log, found.rules) == ("run/r", ["FIND-1"])


@pytest.mark.parametrize("durable_url", ["file"], indirect=True)
def test_a_catalog_that_is_lost_hides_nothing_and_is_made_again(agent, durable_url):
    shutil.rmtree(path_of(durable_url) / "catalog")
    for name in ("scanned", "indexed"):
        assert agent.runs.ids(state="completed", metadata={"customer": "7"}) == ["r"]
        agent.run("Go.", run_id=name)
    with closing(open_backend(durable_url)) as store:
        assert len(store.search(Query("run/", ["completed"]))) == 3 and audit(store).disagreement is None
