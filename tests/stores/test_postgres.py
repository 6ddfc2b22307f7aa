"""PostgreSQL, with its connections cut and its server restarted at chosen moments."""

import logging
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import psycopg
import pytest

from onceward import Effect, Guard, Kernel, Operation, StoreError
from onceward.stores.postgres import watch
from onceward.stores.urls import open_backend
from stores.postgres_server import PASSWORD, advisory_locks, cut_connections, execute, free_port, sessions
from stores.support import PATIENCE, do, echo, perform, refusal, started, wait_until, work

CLAIM, COMMIT = b'"claimed"', b'"commit"'


@pytest.fixture
def url(postgres):
    return postgres.empty_database()


class Tool:
    def __init__(self, meanwhile=lambda: None):
        self.ran, self._meanwhile = [], meanwhile

    def __call__(self, effect):
        self.ran.append(effect.id)
        self._meanwhile()
        return echo(effect)


@pytest.mark.parametrize("lost", ["request", "reply"])
@pytest.mark.parametrize("write", [CLAIM, COMMIT], ids=["claim", "commit"])
def test_a_write_of_unknown_fate_is_read_back(wire, write, lost):
    with started(wire.url, executor=(tool := Tool())) as kernel:
        wire.break_at(write, lost)
        assert perform(kernel, "x").values == {"x": "x"}
        assert (wire.breaks, tool.ran, kernel.status("s").used["commands"]) == (1, ["x"], 1)


def test_a_request_that_arrives_after_its_retry_lands_once(wire, url):
    with closing(open_backend(wire.url)) as store, closing(open_backend(url)) as onlooker:
        wire.break_at(b"late", "delay", lambda: wait_until(lambda: onlooker.read("log", 0, 1), "the retry"))
        assert store.append("log", 0, b"late", [])
        wait_until(lambda: wire.breaks, "the first try")
        assert store.read("log", 0, 9) == [b"late"]


def test_a_rivals_identical_record_is_not_taken_for_our_own(wire, url):
    with closing(open_backend(wire.url)) as store, closing(open_backend(url)) as rival:
        wire.break_at(b"twin", "request", lambda: rival.append("log", 0, b"twin", []))
        assert not store.append("log", 0, b"twin", [])
        assert store.read("log", 0, 9) == [b"twin"]


def test_a_commit_that_cannot_be_read_back_is_reported_as_unknown(wire, url):
    with started(wire.url, executor=(tool := Tool()), lock_timeout=0.2) as kernel:
        permit = kernel.issue_permit("s", operation := work("x"))
        wire.break_at(COMMIT, "reply", lambda: setattr(wire, "is_down", True))
        with pytest.raises(StoreError, match="write-unknown"):
            kernel.run(operation, permit)
        with pytest.raises(StoreError, match="store-unavailable"):
            kernel.status("s")
        wire.is_down = False
        assert (kernel.run(operation, permit).values, tool.ran) == ({"x": "x"}, ["x"])


def test_a_kernel_and_a_guard_close_while_the_server_is_out_of_reach(wire, url):
    with (
        started(wire.url, executor=Tool(), lock_timeout=0.2) as kernel,
        closing(Guard(wire.url, lock_timeout=0.2)) as guard,
    ):
        assert perform(kernel, "x").values == {"x": "x"}
        assert guard.once(lambda order: order, name="pay")("7") == "7"
        wire.sever()
        wait_until(lambda: not advisory_locks(url), "the end of their sessions")


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_crash_of_the_server_in_the_middle_of_a_commit(postgres, wire, lost):
    with started(wire.url, executor=(tool := Tool()), lock_timeout=PATIENCE) as kernel:
        wire.break_at(COMMIT, lost, postgres.restart)
        assert perform(kernel, "x").values == {"x": "x"}
        assert perform(kernel, "y").outcome == "advanced"
        assert (wire.breaks, tool.ran, kernel.status("s").used["commands"]) == (1, ["x", "y"], 2)


def test_a_worker_that_stays_cut_off_looks_dead_and_its_late_result_is_kept(wire, url):
    seen = []

    def meanwhile():
        wire.sever()
        wait_until(lambda: peer.status("s").effects["x"].status == "unknown", "the owner's death")
        seen.append(refusal(lambda: perform(peer, "x")))
        wire.is_down = False

    with started(wire.url, executor=(tool := Tool(meanwhile))) as kernel, started(url, executor=tool) as peer:
        perform(kernel, "x")
        assert seen == ["reconciliation-required"]
        assert perform(peer, "x").values == {"x": "x"}
        assert (tool.ran, peer.status("s").used["commands"]) == (["x"], 1)


@pytest.mark.parametrize("outage", ["cut", "restart"])
def test_an_outage_does_not_let_a_probe_repeat_an_effect_that_is_running(
    postgres, wire, url, outage, monkeypatch
):
    monkeypatch.setattr(watch, "GRACE_SECONDS", PATIENCE)  # However loaded the machine is.
    operation = Operation("perform", node="a", effects=[Effect("x", "pay", effect_class="probeable")])
    rivals = []

    def attempt(kernel):
        return kernel.run(operation, kernel.issue_permit("s", operation))

    def meanwhile():
        wire.sever()
        cut_connections(url) if outage == "cut" else postgres.restart()
        rivals.append(pool.submit(refusal, lambda: attempt(peer)))
        wait_until(lambda: rivals[0].done() or sessions(url, "query LIKE '%pg_try%'"), "the peer's look")
        wire.is_down = False
        wait(rivals)

    with (
        started(wire.url, executor=(tool := Tool(meanwhile))) as kernel,
        started(url, executor=(again := Tool()), probe=lambda effect: False) as peer,
        ThreadPoolExecutor(1) as pool,
    ):
        result = attempt(kernel)
        assert (tool.ran, again.ran, result.outcome) == (["x"], [], "advanced")
        assert rivals[0].result() == "effect-in-flight"


def test_only_owners_that_were_not_released_get_their_locks_back(wire, url, monkeypatch):
    monkeypatch.setattr(watch, "GRACE_SECONDS", PATIENCE)
    with closing(open_backend(wire.url)) as store, closing(open_backend(url)) as onlooker:
        kept, released = store.acquire_owner(), store.acquire_owner()
        wire.sever()
        store.release_owner(released)
        cut_connections(url)
        wire.is_down = False
        assert (onlooker.is_alive(released), onlooker.is_alive(kept)) == (False, True)
        store.release_owner(kept)


def test_nothing_starts_in_the_name_of_an_owner_that_is_cut_off(wire):
    with closing(open_backend(wire.url, lock_timeout=0.1)) as store:
        owner = store.acquire_owner()
        wire.sever()
        with pytest.raises(StoreError, match="store-unavailable"):
            wait_until(lambda: not store.is_alive(owner), "the hang-up")
        store.release_owner(owner)


def test_a_restart_lengthens_the_wait_for_a_missing_owner(postgres, wire, url, monkeypatch):
    monkeypatch.setattr(watch, "GRACE_SECONDS", 0)
    monkeypatch.setattr(watch, "GRACE_AFTER_OUTAGE_SECONDS", PATIENCE)
    with closing(open_backend(wire.url)) as store, ThreadPoolExecutor(1) as pool:
        owner = store.acquire_owner()
        wire.sever()
        postgres.restart()
        with closing(open_backend(f"{url}?connect_timeout=60")) as newcomer:  # It saw no connection break.
            verdict = pool.submit(newcomer.is_alive, owner)
            wait_until(lambda: sessions(url, "query LIKE '%pg_try%'"), "the newcomer's look")
            wire.is_down = False
            assert verdict.result()
        store.release_owner(owner)


def test_an_append_is_one_round_trip(wire):
    with closing(open_backend(wire.url)) as store:
        for position in range(2):  # The statements are prepared on first use.
            store.append("log", position, b"record", ["a", "b"])
        before = wire.requests
        assert store.append("log", 2, b"record", ["a", "b"])
        assert wire.requests - before == 1


@pytest.mark.parametrize("weak", ["off", "local", "remote_write"])
def test_a_databases_own_settings_cannot_weaken_the_store(postgres, url, weak):
    for setting in (
        f"synchronous_commit = {weak}",
        "idle_session_timeout = '1h'",
        "default_transaction_isolation = serializable",
    ):
        execute(url, f"ALTER DATABASE {postgres.database} SET {setting}")
    with closing(open_backend(url)) as store:
        names = ("synchronous_commit", "idle_session_timeout", "transaction_isolation")
        assert [store._server.run(f"SHOW {name}")[0][0] for name in names] == ["on", "0", "read committed"]


def test_a_held_lock_and_a_read_only_database_are_named(url):
    with started(url, executor=(tool := Tool()), lock_timeout=0.1) as kernel, psycopg.connect(url) as other:
        other.execute("SELECT FROM onceward.logs FOR UPDATE")
        with pytest.raises(StoreError, match="store-busy"):
            perform(kernel, "x")
    read_only = Kernel.open(f"{url}?options=-c%20default_transaction_read_only%3Don", executor=tool)
    with read_only, pytest.raises(StoreError, match="store-read-only"):
        perform(read_only, "x")
    assert tool.ran == []


@pytest.mark.parametrize(
    ("which", "code"),
    [("= 5", "authority-head-not-found"), ("= 3", "record-corrupted"), (">= 0", "authority-head-not-found")],
)
def test_a_missing_record_is_refused(url, which, code):
    with started(url) as kernel:
        perform(kernel, "x"), perform(kernel, "y")
    execute(url, f"DELETE FROM onceward.records WHERE position {which}")
    with Kernel.open(url) as kernel, pytest.raises(StoreError, match=code):
        kernel.status("s")


def test_more_threads_than_connections_can_all_be_in_an_effect_at_once(url):
    everyone = threading.Barrier(24, timeout=PATIENCE)
    with started(url, executor=Tool(everyone.wait), lock_timeout=PATIENCE) as kernel:

        def run(subject):
            kernel.create(subject, nodes={"a": {}})
            return do(kernel, "start", subject, node="a", effects=work("x").effects).outcome

        with ThreadPoolExecutor(24) as pool:
            assert list(pool.map(run, map(str, range(24)))) == ["advanced"] * 24
        assert cut_connections(url) <= 9


def test_a_role_needs_only_a_schema_of_its_own_and_others_cannot_read_it(url):
    mine, theirs = "mine", "theirs"
    for role in (mine, theirs):
        execute(url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    execute(url, f"CREATE SCHEMA onceward AUTHORIZATION {mine}")
    with started(url.replace("tester", mine)) as kernel:
        assert perform(kernel, "x").outcome == "advanced"
    with pytest.raises(StoreError, match="permission denied"):
        Kernel.open(url.replace("tester", theirs))


@pytest.mark.parametrize(
    ("form", "named"),
    [
        ("postgresql://tester:{secret}@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://tester@127.0.0.1:{port}/postgres?password={secret}", "password authentication failed"),
        ("postgresql://tester:{secret}@127.0.0.1:{closed}/postgres", "refused"),
        ("postgresql://tester:{secret}%zz@127.0.0.1:{port}/postgres", "invalid-store-url"),
        ("postgresql://tester:a@{secret}@127.0.0.1:{port}/postgres", "invalid-store-url"),
        ("postgresql://tester:{secret}/b@127.0.0.1:{port}/postgres", "invalid-store-url"),
        ("postgresql://tester:{secret}@[::1/postgres", "invalid-store-url"),
        ("postgresql://tester@127.0.0.1:{port}/postgres?password=a&{secret}", "invalid-store-url"),
        ("postgresql://tester:{secret}@127.0.0.1:{port}/postgres?connect_timeout=soon", "connect_timeout"),
        ("postgresql+psycopg://tester:{secret}@127.0.0.1:{port}/postgres", "invalid-store-url"),
    ],
)
def test_a_password_reaches_no_message_and_no_log(postgres, form, named, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "psycopg")
    secret = "sw0rdfish"
    with pytest.raises(StoreError, match=named) as error:
        Kernel.open(form.format(secret=secret, port=postgres.port, closed=free_port()))
    assert secret not in "".join(traceback.format_exception(error.value)) + caplog.text
