"""The connections that a process's objects share: many objects, many runs, and exceptions at any moment."""

import asyncio
import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from inspect import CO_GENERATOR
from itertools import count

import psycopg
import pytest

from onceward import Agent, Kernel, Reply, StoreError, ToolCall, tool
from onceward.stores.postgres.keeper import SWEEP_AT
from onceward.stores.urls import open_backend
from stores.postgres_server import advisory_locks, elsewhere, execute, sessions
from stores.support import PATIENCE, perform, started, wait_until


@pytest.fixture
def url(postgres):
    return postgres.empty_database()


def answer(request):
    return Reply("Done.", tokens=1)


def test_an_agent_for_each_request_needs_no_more_connections_than_one(url):
    agents = [Agent(answer, store=url, lock_timeout=10 + number % 3) for number in range(120)]
    assert {agent.run("Go").state for agent in agents} == {"completed"}
    assert len(sessions(url)) <= 2


def test_kernels_that_are_never_closed_leave_a_bounded_number_of_locks(url):
    gc.freeze()
    try:
        for number in range(3 * SWEEP_AT):
            assert perform(started(url, str(number)), "x", str(number)).outcome == "advanced"
            gc.collect()
    finally:
        gc.unfreeze()
    assert len(sessions(url)) <= 2 and advisory_locks(url) <= SWEEP_AT + 1


def test_closing_one_object_harms_no_other_and_the_last_closes_all(url):
    first, second = open_backend(url), open_backend(url)
    owner, before = second.acquire_owner(), sessions(url)
    first.close()
    first.close()
    with closing(open_backend(elsewhere(url))) as onlooker:
        assert onlooker.is_alive(owner) and second.append("log", 0, b"record", [])
    assert set(sessions(url)) == set(before)
    second.release_owner(owner)
    second.close()
    wait_until(lambda: not sessions(url), "the last connection to close")


def test_a_kernel_that_was_collected_unclosed_keeps_no_connection_open_after_the_last_object(url):
    with closing(open_backend(url)):
        assert perform(started(url), "x").outcome == "advanced"
        gc.collect()
    wait_until(lambda: not sessions(url), "the last connection to close")


def test_each_object_keeps_its_own_lock_timeout(url):
    with (
        closing(open_backend(url, lock_timeout=10 * PATIENCE)) as patient,
        closing(open_backend(url, lock_timeout=0.01)) as hasty,
        closing(open_backend(elsewhere(url))) as rival,
        ThreadPoolExecutor(1) as pool,
    ):
        patient.append("log", 0, b"first", [])
        with rival.turn("log"):
            with pytest.raises(StoreError, match="store-busy"):
                hasty.append("log", 1, b"hasty", [])
            hasty.logs()
            append = pool.submit(patient.append, "log", 1, b"patient", [])
            wait_until(
                lambda: sessions(url, "wait_event = 'advisory' AND now() - query_start > '0.1s'"), "it"
            )
        assert append.result()


def test_a_database_that_is_dropped_and_made_again_is_another_store(postgres, url):
    execute(url, "CREATE DATABASE passing")
    with started(passing := postgres.url("passing")) as old, closing(open_backend(passing)) as backend:
        execute(url, "DROP DATABASE passing WITH (FORCE)")
        execute(url, "CREATE DATABASE passing")
        with pytest.raises(StoreError, match="store-not-found"):
            Kernel.open(passing, create=False)
        with started(passing) as new:
            with pytest.raises(StoreError, match=r"store-not-found.*replaced"):
                perform(old, "x")
            assert not backend.append("log", 0, b"stray", [])
            assert perform(new, "x").outcome == "advanced"
    execute(url, "DROP DATABASE passing WITH (FORCE)")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_object_made_in_a_forked_child_has_connections_of_its_own(url):
    with closing(open_backend(url)) as store, closing(open_backend(elsewhere(url))) as onlooker:
        owner, before = store.acquire_owner(), sessions(url)
        with store.turn("other"):
            if not (child := os.fork()):
                try:
                    signal.alarm(PATIENCE)
                    with closing(open_backend(url)) as own:
                        own.append("log", 0, own.acquire_owner().encode(), [])
                finally:
                    os._exit(0)
        os.waitpid(child, 0)
        wait_until(lambda: not onlooker.is_alive(store.read("log", 0, 1)[0].decode()), "the child's death")
        assert onlooker.is_alive(owner) and set(before) <= set(sessions(url))
        store.release_owner(owner)


def test_five_hundred_runs_at_once_queue_for_connections(url):
    paid = []

    @tool
    def pay(order: str) -> str:
        """Pay."""
        paid.append(order)
        return "Paid."

    def model(request):
        last = request.messages[-1]
        if last.role == "tool":
            return answer(request)
        return Reply(tool_calls=[ToolCall("c1", "pay", {"order": last.content})], tokens=1)

    async def everyone(agent):
        return await asyncio.gather(*(agent.arun(str(number)) for number in range(500)))

    outcomes = asyncio.run(everyone(Agent(model, tools=[pay], store=url, lock_timeout=1)))
    assert {outcome.state for outcome in outcomes} == {"completed"}
    assert len(paid) == len(set(paid)) == 500


def test_a_slow_turn_fails_no_thread_of_its_own_process(url):
    def take_turn():
        with store.turn("log"):
            return False

    with closing(open_backend(url, lock_timeout=0.2)) as store, ThreadPoolExecutor(24) as pool:
        store.append("log", 0, b"first", [])
        with store.turn("log"):
            rivals = [pool.submit(store.append, "log", 1, b"rival", []) for _ in range(12)]
            rivals += [pool.submit(take_turn) for _ in range(12)]
            wait_until(lambda: sessions(url, "wait_event = 'advisory'"), "the rivals")
            wait_until(lambda: not sessions(url, "wait_event = 'advisory'"), "their time to run out")
            assert store.append("log", 1, b"slow", [])
        assert [rival.result() for rival in rivals] == [False] * 24


def test_a_lock_of_another_process_still_fails_all_who_queue_for_it(url):
    with (
        closing(open_backend(url, lock_timeout=0.2)) as store,
        closing(open_backend(elsewhere(url))) as rival,
        rival.turn("log"),
        ThreadPoolExecutor(40) as pool,
    ):
        appends = [pool.submit(store.append, "log", 0, b"record", []) for _ in range(40)]
        assert {append.exception().code for append in appends} == {"store-busy"}


class TimeLimit(BaseException):
    pass


@pytest.mark.parametrize("kind", [RuntimeError, TimeoutError, KeyboardInterrupt, TimeLimit])
def test_a_signal_in_the_middle_of_a_query_leaves_no_lock(url, kind):
    def interrupt(number, frame):
        raise kind("time is up")

    def send():
        wait_until(lambda: sessions(url, "wait_event_type = 'Lock'"), "the query")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    with (
        closing(open_backend(url, lock_timeout=PATIENCE)) as store,
        closing(open_backend(elsewhere(url))) as rival,
    ):
        previous = signal.signal(signal.SIGUSR1, interrupt)
        try:
            with rival.turn("log"):
                threading.Thread(target=send).start()
                with pytest.raises(kind, match="time is up"), store.turn("log"):
                    pass
        finally:
            signal.signal(signal.SIGUSR1, previous)
        wait_until(lambda: not advisory_locks(url), "the turn to end")
        assert store.append("log", 0, b"first", [])


def interrupted_at(point, work):
    """Raises where a signal handler can: as a function starts or a built-in returns. None if it ran out."""
    points = count()

    def watch(frame, event, argument):
        is_ours = "stores/postgres/" in frame.f_code.co_filename and not frame.f_code.co_flags & CO_GENERATOR
        if is_ours and event in ("call", "c_return") and next(points) == point:
            raise TimeLimit

    try:
        sys.setprofile(watch)
        work()
    except TimeLimit as error:
        return error  # Its traceback keeps every frame alive, so nothing is left to the collector.
    finally:
        sys.setprofile(None)
    return None


def test_an_exception_at_any_point_costs_no_lock_no_connection_and_no_other_runs_owner(url):
    owners = []

    def work():
        owners.append(store.acquire_owner())
        store.append("log", 0, b"record", [])
        with store.turn("log"):
            store.is_alive(bystander)
        store.release_owner(owners[-1])

    def others_can_work():
        with store.turn("log"):
            return store.logs()

    with closing(open_backend(url)) as store, ThreadPoolExecutor(1) as pool:
        bystander = store.acquire_owner()
        work()
        holders = "SELECT pid, objid FROM pg_locks WHERE locktype = 'advisory' ORDER BY objid"
        with psycopg.connect(url, autocommit=True) as onlooker:
            before = onlooker.execute(holders).fetchall()
            for point in count():
                if (error := interrupted_at(point, work)) is None:
                    break
                store.release_owner(owners[-1])  # As a run does when it unwinds.
                wait_until(lambda: onlooker.execute(holders).fetchall() == before, f"the locks, at {point}")
                assert pool.submit(others_can_work).result(PATIENCE) == ["log"], error
                assert not store._pool.loans, error
                work()  # So that the next try finds its statements prepared.
        assert point > 100
        store.release_owner(bystander)
