"""Threads that append to PostgreSQL at the same time share one commit, and each learns its own fate."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import psycopg
import pytest

from onceward.stores.index import IndexEntry, Query
from onceward.stores.postgres import appending, glancing, groups, watch
from onceward.stores.postgres.session import Session
from onceward.stores.urls import open_backend
from stores.postgres_groups import as_a_group, fates
from stores.postgres_server import cut_connections, elsewhere, execute, sessions
from stores.support import PATIENCE, wait_until

THREE = [("a", 1, b"marked", ["k"]), ("b", 1, b"second", []), ("c", 0, b"third", ["k"])]
LANDED = {"a": [b"first", b"marked"], "b": [b"first", b"second"], "c": [b"third"]}


@pytest.fixture
def url(postgres):
    with closing(open_backend(url := postgres.empty_database())) as store:
        assert store.append("a", 0, b"first", []) and store.append("b", 0, b"first", [])
    return url


@pytest.fixture
def rival(url):
    with closing(open_backend(elsewhere(url))) as rival:
        yield rival


@pytest.fixture
def store(wire):
    with closing(open_backend(wire.url, lock_timeout=PATIENCE)) as store:
        yield store


def contents(store):
    return {log: store.read(log, 0, 9) for log in store.logs()}


def commits(url):
    """Of the records other than the fixture's."""
    return execute(url, "SELECT count(DISTINCT xmin::text) FROM onceward.records WHERE record <> 'first'")[0][
        0
    ]


def test_a_group_is_one_round_trip_and_one_commit(wire, url, store):
    assert fates(store, THREE) == [True] * 3
    assert (contents(store), commits(url)) == (LANDED, 1)
    assert [store.find(log, "k", 9) for log in "abc"] == [b"marked", None, b"third"]
    before = wire.requests
    assert fates(store, [(str(it), 0, b"record", []) for it in range(20)]) == [True] * 20
    assert (wire.requests - before, commits(url)) == (1, 2)


def test_each_append_of_a_group_is_held_to_its_own_position(store):
    assert store.append("erased", 0, b"first", []) and store.erase("erased", 1)
    refused = [("a", 1), ("b", 0), ("gap", 1), ("erased", 0)]
    appends = [THREE[0], *((*it, b"no", ["no"]) for it in refused), THREE[2]]
    assert fates(store, appends) == [True, False, False, False, False, True]
    assert fates(store, [("a", 1, b"no", ["no"]), ("b", 2, b"no", ["no"])]) == [False, False]
    assert contents(store) == LANDED | {"b": [b"first"]}
    assert store.has_nothing_new("a", 2, ["no"]) and store.has_nothing_new("b", 1, ["no"])


def test_a_group_keeps_the_index_and_its_keys_go_with_an_erasure(store, url):
    def indexed(*labels):
        return store.search(Query("run/", ["old", "new"], labels))

    old, new = IndexEntry("old", 1, "me"), IndexEntry("new", 2)
    labelled = IndexEntry("old", 1, "me", ("x", "y"))
    assert fates(store, [("run/1", 0, b"r", ["k", "l"], labelled), ("run/2", 0, b"r", [], old)]) == [True] * 2
    assert fates(store, [("run/1", 1, b"r", ["k"]), ("run/2", 1, b"r", ["k"], new)]) == [True] * 2
    assert (indexed(), indexed("y")) == ({"run/1": old, "run/2": new}, {"run/1": old})
    assert store.erase("run/1", 2) and len(execute(url, "TABLE onceward.keys")) == 1


def test_threads_beyond_the_largest_group_make_the_next(store, url, monkeypatch):
    monkeypatch.setattr(groups, "LARGEST_GROUP", 2)
    assert fates(store, THREE) == [True] * 3
    assert (contents(store), commits(url)) == (LANDED, 2)


@pytest.mark.parametrize("lost", ["request", "reply"])
@pytest.mark.parametrize("outage", ["cut", "crash"])
def test_each_reads_back_a_commit_of_unknown_fate(postgres, wire, url, store, lost, outage):
    wire.break_at(b"marked", lost, postgres.restart if outage == "crash" else lambda: None)
    assert fates(store, [*THREE, ("gap", 1, b"no", [])]) == [True, True, True, False]
    assert (wire.breaks, contents(store), commits(url)) == (1, LANDED, 1 if lost == "reply" else 3)


def test_a_group_that_arrives_after_its_retries_lands_once(wire, store, rival):
    wire.break_at(b"marked", "delay", lambda: wait_until(lambda: contents(rival) == LANDED, "the retries"))
    assert fates(store, THREE) == [True] * 3
    wait_until(lambda: wire.breaks, "the first try")
    assert contents(store) == LANDED


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_rivals_identical_record_is_taken_by_none_for_its_own(wire, store, rival, lost):
    assert rival.append(*THREE[1])
    wire.break_at(b"marked", lost)
    assert fates(store, THREE) == [True, False, True]
    assert (wire.breaks, contents(store)) == (1, LANDED)


def test_each_is_told_of_a_commit_that_cannot_be_read_back(wire, rival):
    with closing(open_backend(wire.url, lock_timeout=0.1)) as store:
        wire.break_at(b"marked", "reply", lambda: setattr(wire, "is_down", True))
        assert fates(store, THREE) == ["write-unknown"] * 3
        assert fates(store, [("d", 0, b"unsent", []), ("e", 0, b"unsent", [])]) == ["store-unavailable"] * 2
    assert contents(rival) == LANDED


def test_an_append_that_fails_takes_no_other_with_it(store, url):
    execute(url, "ALTER TABLE onceward.records ADD CHECK (record <> 'bad')")
    assert fates(store, [("d", 0, b"bad", []), *THREE]) == ["store-unavailable", True, True, True]
    assert contents(store) == LANDED


@pytest.mark.parametrize("held", ["turn", "row"])
def test_a_lock_on_one_log_holds_up_only_its_own_append(url, store, rival, held):
    with psycopg.connect(url) as other, ThreadPoolExecutor(3) as pool:
        with rival.turn("a") if held == "turn" else other.transaction():
            if held == "row":
                other.execute("SELECT FROM onceward.logs WHERE name = 'a' FOR UPDATE")
            first, *others = as_a_group(pool, store._appender, store.append, THREE)
            assert [it.result(PATIENCE / 2) for it in others] == [True, True]
            assert pool.submit(store.append, "c", 1, b"later", []).result(PATIENCE / 2) and not first.done()
        assert first.result()


def test_only_the_one_whose_log_stays_locked_is_busy(url, rival):
    with closing(open_backend(url, lock_timeout=0.1)) as store, rival.turn("b"):
        assert fates(store, THREE) == [True, "store-busy", True]
    assert (contents(rival), commits(url)) == (LANDED | {"b": [b"first"]}, 1)


def test_a_group_leaves_its_session_as_patient_as_it_was(store):
    assert fates(store, THREE) == [True] * 3
    assert store._server.run("SHOW lock_timeout") == [("2min",)]


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_exception_in_the_thread_that_sends_is_no_concern_of_the_others(store, when, monkeypatch):
    def run(session, sql, *values, **options):
        if "begun" not in sql:
            return real(session, sql, *values, **options)
        if when == "after":
            real(session, sql, *values)
        raise SystemExit

    real = Session.run
    monkeypatch.setattr(Session, "run", run)
    first, *others = fates(store, THREE)
    assert (type(first), others) == (SystemExit, [True, True])
    assert contents(store) == (LANDED if when == "after" else LANDED | {"a": [b"first"]})


def test_a_signal_handler_may_wait_for_threads_that_append(url, store, rival):
    def shut_down(number, frame):
        assert fates(store, THREE[1:]) == [True, True]
        raise KeyboardInterrupt

    def send():
        wait_until(lambda: sessions(url, "wait_event = 'advisory'"), "the append")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, shut_down)
    try:
        with rival.turn("a"), pytest.raises(KeyboardInterrupt):
            threading.Thread(target=send).start()
            store.append(*THREE[0])
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert [rival.read(log, 0, 9) for log in "bc"] == [LANDED["b"], LANDED["c"]]


def glances(store, questions):
    with ThreadPoolExecutor(len(questions)) as pool:
        return [it.result() for it in as_a_group(pool, store._glancer, store.has_nothing_new, questions)]


def test_glances_are_one_query_and_each_has_its_own_answer(wire, store, rival):
    assert glances(store, [("a", 1, ["k"]), ("b", 1, [])]) == [True, True]
    assert rival.append("a", 1, b"record", ["k"])
    questions = [
        ("a", 1, []),
        ("a", 2, ["l"]),
        ("a", 2, ["l", "k"]),
        ("b", 1, ["k"]),
        ("b", 2, []),
        ("c", 0, []),
    ]
    before = wire.requests
    assert glances(store, questions) == [False, True, False, True, False, False]
    assert wire.requests - before == 1


def test_a_group_neither_writes_to_nor_trusts_a_store_that_was_made_again(url, store):
    execute(url, "DROP SCHEMA onceward CASCADE")
    with closing(open_backend(url)) as new:
        assert new.append("a", 0, b"first", [])
        assert fates(store, THREE) == [False] * 3
        assert glances(store, [("a", 1, [])] * 2) == [False] * 2
        assert contents(new) == {"a": [b"first"]}


def test_an_owner_that_follows_another_costs_one_round_trip_to_take_and_one_to_release(
    wire, store, rival, monkeypatch
):
    monkeypatch.setattr(watch, "LATELY_SECONDS", PATIENCE)
    store.release_owner(store.acquire_owner())
    before, owner = wire.requests, store.acquire_owner()
    assert rival.is_alive(owner)
    store.release_owner(owner)
    assert (wire.requests - before, rival.is_alive(owner)) == (2, False)


def test_two_processes_of_racing_threads_are_told_the_truth_through_cuts(url):
    logs, done = [f"race/{it}" for it in range(12)], threading.Event()

    def race(store, seed):
        random, kept = Random(seed), []
        while not done.is_set():
            position = len(store.read(log := random.choice(logs), 0, 9999) or ())
            if store.append(log, position, record := random.randbytes(8), [record.hex()]):
                kept.append((log, position, record))
        return kept

    def shared_commits():
        return len(execute(url, "SELECT token FROM onceward.records GROUP BY token HAVING count(*) > 1"))

    with (
        closing(open_backend(url, lock_timeout=PATIENCE)) as one,
        closing(open_backend(f"{url}?connect_timeout=60", lock_timeout=PATIENCE)) as other,
        ThreadPoolExecutor(16) as pool,
    ):
        racers = [pool.submit(race, store, seed) for seed, store in enumerate([one, other] * 8)]
        try:
            for enough in (5, 10, 15):
                wait_until(lambda enough=enough: shared_commits() >= enough, "shared commits")
                cut_connections(url)
        finally:
            done.set()
        told = [it for racer in racers for it in racer.result()]
        stored = [(log, *it) for log in logs for it in enumerate(one.read(log, 0, 9999) or ())]
    assert sorted(told) == sorted(stored)


def test_no_statement_for_a_group_reads_a_whole_table_that_was_small_when_it_was_planned(url, store):
    execute(url, "ANALYZE")
    for name, statement, count in (("a", appending._TOGETHER, 12), ("b", glancing._WHAT_THERE_IS, 2)):
        store._server.run(f"PREPARE {name} AS {statement}", None)
        plan = str(store._server.run(f"EXPLAIN EXECUTE {name} ({', '.join(['NULL'] * count)})", None))
        scans = len(re.findall(r"(?<!Heap )Scan (using \w+ )?on (logs|keys|records)", plan))
        assert 0 < scans == plan.count("Index Cond"), plan
