"""The threads of one process queue for a store. Only someone else's lock makes it busy."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from onceward import Agent, Reply, StoreError, ToolCall
from onceward.stores import backoff
from onceward.stores.urls import open_backend
from stores.shop import append_through_interruptions, expect_busy, finish
from stores.support import PATIENCE
from stores.test_bad_disks import locked_by_another


@pytest.fixture
def store(local_url):
    with closing(open_backend(local_url, lock_timeout=0)) as store:
        store.append("log", 0, b"first", [])
        yield store


@pytest.mark.parametrize("shares_the_backend", [True, False])
def test_threads_wait_for_each_other_past_the_timeout(store, local_url, shares_the_backend):
    def append(number):
        mine = store if shares_the_backend else open_backend(local_url, lock_timeout=0)
        return mine.append("log", 1, b"second", []), mine.append(str(number), 0, b"own", [])

    with ThreadPoolExecutor(30) as pool:
        with store.turn("log"):
            futures = [pool.submit(append, number) for number in range(30)]
            time.sleep(0.1)
        assert sorted(it.result(PATIENCE) for it in futures) == [(False, True)] * 29 + [(True, True)]


def test_many_agents_in_one_process_do_not_fail_each_other(local_url):
    paid = []

    async def pay() -> str:
        paid.append(1)
        return "paid"

    def model(request):
        if request.messages[-1].role == "tool":
            return Reply("done", tokens=1)
        return Reply(tool_calls=[ToolCall("c", "pay", {})], tokens=1)

    async def serve():
        agents = [Agent(model, [pay], store=local_url, lock_timeout=0) for _ in range(40)]
        return await asyncio.gather(*(agent.arun("Pay") for agent in agents))

    assert ([it.state for it in asyncio.run(serve())], len(paid)) == (["completed"] * 40, 40)


def test_all_who_wait_for_someone_elses_lock_are_told_and_nothing_lands(store, local_url, tmp_path):
    with locked_by_another(local_url, tmp_path / "store"), ThreadPoolExecutor(20) as pool:
        futures = [pool.submit(store.append, "log", 1, b"second", []) for _ in range(20)]
        assert {it.exception(PATIENCE).code for it in futures} == {"store-busy"}
    assert store.read("log", 0, 9) == [b"first"]


def test_a_writer_that_waits_for_someone_else_holds_no_reader_up(store, local_url, tmp_path):
    with closing(open_backend(local_url, lock_timeout=PATIENCE)) as writer, ThreadPoolExecutor(1) as pool:
        with locked_by_another(local_url, tmp_path / "store"):
            waiting = pool.submit(writer.append, "log", 1, b"second", [])
            time.sleep(0.05)
            assert writer.read("log", 0, 9) == [b"first"]
        assert waiting.result(PATIENCE)


def test_a_deadlock_among_threads_ends_in_an_error(store, monkeypatch):
    monkeypatch.setattr(backoff, "DEADLOCK", 0.02)
    with ThreadPoolExecutor(1) as pool, store.turn("log"):
        assert pool.submit(store.append, "log", 1, b"second", []).exception(PATIENCE).code == "store-busy"
    assert store.read("log", 0, 9) == [b"first"]


def test_a_call_from_a_signal_handler_cannot_spoil_the_write_that_it_interrupts(store):
    codes = []

    class Keys(list):
        def __iter__(self):
            with pytest.raises(StoreError) as refused:
                store.append("log", 1, b"the handler's", [])
            codes.append(refused.value.code)
            store.close()
            return super().__iter__()

    assert store.append("log", 1, b"second", Keys("k"))
    assert (set(codes), store.read("log", 0, 9)) == ({"store-busy"}, [b"first", b"second"])


@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
def test_a_signal_handler_that_raises_harms_neither_the_store_nor_other_threads(local_url, kind):
    assert finish(append_through_interruptions, local_url, kind) == 0


def test_no_process_commits_while_another_is_between_its_commit_and_its_checkpoint(tmp_path):
    """The condition of SQLite's WAL-reset bug. SQLite's own write lock is free by then."""
    with closing(open_backend(url := f"sqlite:///{tmp_path}/s.db")) as store, store.turn("log"):
        store.append("log", 0, b"first", [])
        with closing(sqlite3.connect(tmp_path / "s.db", timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")
        assert finish(expect_busy, url) == 0
