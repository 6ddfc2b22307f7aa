"""A real primary and its synchronous standby: nothing is acted on that a failover would undo."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from onceward import Kernel, StoreError
from onceward.stores.urls import open_backend
from stores.conftest import IN_MEMORY
from stores.postgres_groups import as_a_group, fate
from stores.postgres_server import PASSWORD, Postgres, cut_connections, execute, programs, sessions
from stores.support import echo, need, perform, started, wait_until


class Pair:
    def __init__(self, primary, standby):
        self.primary, self.standby, self.url = primary, standby, primary.url()
        self.both = (
            f"postgresql://tester:{PASSWORD}@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/postgres"
        )

    def start_standby(self):
        if not (self.standby.folder / "data/postmaster.pid").exists():
            self.standby.start()
        synchronous = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
        wait_until(lambda: execute(self.url, synchronous), "the standby")

    def waiter(self):
        return wait_until(lambda: sessions(self.url, "wait_event = 'SyncRep'"), "a wait for the standby")[0]


@pytest.fixture(scope="module")
def servers():
    need(programs(), "PostgreSQL's server programs")
    with Postgres(IN_MEMORY) as primary, Postgres(IN_MEMORY, standby_of=primary) as standby:
        execute(primary.url(), "ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.restart("fast")
        yield Pair(primary, standby)


@pytest.fixture
def pair(servers):
    servers.start_standby()
    cut_connections(servers.url)
    execute(servers.url, "DROP SCHEMA IF EXISTS onceward CASCADE; ALTER DATABASE postgres RESET ALL")
    # Neither may hide a wait that was cut short.
    execute(servers.url, "ALTER DATABASE postgres SET client_min_messages = error")
    execute(servers.url, "ALTER DATABASE postgres SET synchronous_commit = local")
    return servers


def test_a_url_with_several_hosts_finds_the_primary(pair):
    started(pair.url).close()
    with started(pair.both) as kernel:
        assert perform(kernel, "x").outcome == "advanced"
    with pytest.raises(StoreError, match="hot standby"):
        Kernel.open(pair.standby.url())


@pytest.mark.parametrize("how", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_write_whose_wait_is_cut_short_is_neither_acknowledged_nor_read(pair, how):
    with (
        closing(open_backend(pair.url, lock_timeout=0.1)) as store,
        closing(open_backend(pair.url, lock_timeout=0.1)) as peer,
        ThreadPoolExecutor(2) as pool,
    ):
        assert store.append("log", 0, b"first", []) and peer.read("log", 0, 9) == [b"first"]
        pair.standby.stop("immediate")
        try:
            append = pool.submit(store.append, "log", 1, b"second", [])
            execute(pair.url, f"SELECT {how}({pair.waiter()})")
            wait_until(lambda: len(execute(pair.url, "TABLE onceward.records")) == 2, "the record to show")
            with pytest.raises(StoreError, match=r"store-unavailable.*standby did not confirm"):
                peer.read("log", 0, 9)
            with pytest.raises(StoreError, match=r"write-unknown.*standby did not confirm"):
                append.result()
            wait_until(lambda: not sessions(pair.url, "wait_event = 'SyncRep'"), "no session to be left")
        finally:
            pair.start_standby()
        assert wait_until(lambda: _read(peer), "the standby's word") == [b"first", b"second"]


@pytest.mark.parametrize("how", ["pg_cancel_backend", "pg_terminate_backend"])
def test_no_append_of_a_shared_commit_whose_wait_is_cut_short_is_acknowledged(pair, how):
    with closing(open_backend(pair.url, lock_timeout=0.1)) as store, ThreadPoolExecutor(2) as pool:
        pair.standby.stop("immediate")
        try:
            appends = as_a_group(pool, store._appender, store.append, [(it, 0, b"record", []) for it in "ab"])
            execute(pair.url, f"SELECT {how}({pair.waiter()})")
            assert [fate(it) for it in appends] == ["write-unknown"] * 2
            assert len(execute(pair.url, "TABLE onceward.records")) == 2
        finally:
            pair.start_standby()


def _read(store):
    try:
        return store.read("log", 0, 9)
    except StoreError:
        return None


def test_an_onlooker_that_may_not_write_can_still_read(pair):
    started(pair.url).close()
    with Kernel.open(f"{pair.url}?options=-c%20default_transaction_read_only%3Don") as onlooker:
        assert onlooker.status("s").nodes["a"].phase == "started"


def test_a_restart_during_the_wait_and_then_a_failover_repeat_nothing(pair):
    """It comes last, since it uses the pair up."""
    ran = []

    def pay(effect):
        ran.append(effect.id)
        return echo(effect)

    with started(pair.url, executor=pay, lock_timeout=2) as kernel, ThreadPoolExecutor(1) as pool:
        pair.standby.stop("fast")
        first = pool.submit(perform, kernel, "x")
        pair.waiter()
        pair.primary.restart("fast")
        wait_until(lambda: ran or first.done(), "the first worker")
        pair.primary.stop("immediate")
    pair.standby.start()
    pair.standby.promote()
    with Kernel.open(pair.both, executor=pay) as kernel:
        assert (perform(kernel, "x").outcome, ran) == ("advanced", ["x"])
    assert first.exception().code == "write-unknown"
