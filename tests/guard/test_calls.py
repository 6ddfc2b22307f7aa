"""A call runs once for each key, and says what came of it."""

import functools
import inspect
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from guard.support import pay_and_die, refusal, scripted
from onceward import Guard, Happened, InDoubt, InvalidInput, StoreError, ToolContext, ToolError
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from stores.postgres_server import cut_connections, elsewhere


def test_a_key_runs_once_on_every_store(durable_url, paid):
    for _ in range(2):
        with Guard(durable_url) as guard:
            refund = guard.once(key=lambda order, cents: order)(scripted(paid))
            assert refund("7", 900) == refund(cents=900, order="7") == refund("7") == "900 for 7"
            assert refusal(refund, "7", 950).code == "key-reused"
            assert refund("8", 950) == "950 for 8"
    assert paid == [("7", 900), ("8", 950)]


def test_after_a_kill_it_is_in_doubt_until_resolved(durable_url, spawn, tmp_path, paid):
    spawn(pay_and_die, durable_url, tmp_path / "bank").join()
    assert (tmp_path / "bank").read_text() == "paid"
    with Guard(durable_url) as guard:
        refund = guard.once(key=lambda order: order)(scripted(paid))
        doubt = refusal(refund, "7")
        assert isinstance(doubt, InDoubt) and refusal(refund, "7").id == doubt.id
        assert refusal(refund, "7", 1).code == "key-reused"
        guard.resolve(doubt.id, happened=True, result="found at the bank")
        assert (refund("7"), paid) == ("found at the bank", [])
    found = audit(backend := open_backend(durable_url))
    backend.close()
    assert (found.disagreement, found.skipped) == (None, []) and found.records


@pytest.mark.parametrize(
    "error", [TimeoutError("hunter2"), StopIteration(), KeyboardInterrupt(), SystemExit(3)], ids=repr
)
def test_any_other_exception_reaches_its_caller_and_leaves_doubt(guard, paid, error):
    refund = guard.once(scripted(paid, error))
    with pytest.raises(type(error)) as raised:
        refund("7")
    assert raised.value is error
    doubt = refusal(refund, "7")
    assert (guard.status(doubt.id).error, len(paid)) == (type(error).__name__, 1)
    guard.resolve(doubt.id, happened=False)
    assert (refund("7"), refund("7"), len(paid)) == ("900 for 7", "900 for 7", 2)


def test_a_tool_error_frees_the_key_however_often_it_comes(guard, paid):
    refund = guard.once(key=lambda order: order)(scripted(paid, *[ToolError("declined")] * 70))
    for cents in range(70):
        with pytest.raises(ToolError, match="declined"):
            refund("7", cents // 2)
    assert refund("7", 5) == refund("7", 5) == "5 for 7"
    assert (len(paid), refusal(refund, "7", 34).code) == (71, "key-reused")
    assert audit(open_backend("sqlite:///onceward.db")).disagreement is None


def test_a_ruling_on_one_run_does_not_clear_the_next(guard, paid):
    refund = guard.once(scripted(paid, OSError(), OSError()))
    ids = []
    for _ in range(2):
        if ids:
            guard.resolve(ids[0], happened=False)
        with pytest.raises(OSError):
            refund("7")
        ids.append(refusal(refund, "7").id)
    stale = refusal(guard.resolve, ids[0], happened=False)
    assert stale.code == "stale-ruling" and ids[1] in stale.detail
    guard.resolve(ids[1], happened=True)
    assert (refund("7"), len(paid)) == (None, 2)
    assert refusal(guard.resolve, ids[1], happened=False).code == "not-unknown"


@pytest.mark.parametrize("effect_class", ["pure", "idempotent-keyed"])
def test_a_repeatable_class_runs_again_with_the_same_idempotency_key(guard, effect_class):
    keys = []

    @guard.once(effect_class=effect_class)
    def charge(order: str, context: ToolContext) -> int:
        keys.append(context.idempotency_key)
        return 10 // (len(keys) - 1)

    with pytest.raises(ZeroDivisionError):
        charge("7")
    assert (charge("7"), charge("7"), charge("8")) == (10, 10, 5)
    assert keys[0] == keys[1] != keys[2]
    assert list(inspect.signature(charge).parameters) == ["order"] and "context" not in charge.__annotations__


def test_a_tool_error_does_not_speak_for_an_earlier_keyed_attempt(guard, paid):
    once = guard.once(key=lambda order: order, effect_class="idempotent-keyed")
    refund = once(scripted(paid, TimeoutError(), ToolError("declined")))
    with pytest.raises(TimeoutError):
        refund("7")
    assert isinstance(refusal(refund, "7"), InDoubt)
    assert (refusal(refund, "7", 1).code, refund("7")) == ("key-reused", "900 for 7")


def test_a_deploy_cannot_make_an_irreversible_call_repeatable(guard, paid):
    with pytest.raises(OSError):
        guard.once(scripted(paid, OSError()))("7")
    assert isinstance(refusal(guard.once(effect_class="pure")(scripted(paid)), "7"), InDoubt)


@pytest.mark.parametrize(
    ("found", "result", "runs"),
    [
        (Happened("seen"), "seen", 1),
        (True, None, 1),
        (False, "900 for 7", 2),
        (None, InDoubt, 1),
        (OSError(), InDoubt, 1),
    ],
    ids=repr,
)
def test_a_probe_settles_a_doubt(guard, paid, found, result, runs):
    def probe(order, cents):
        assert (order, cents) == ("7", 900)
        if isinstance(found, Exception):
            raise found
        return found

    refund = guard.once(probe=probe)(scripted(paid, TimeoutError()))
    with pytest.raises(TimeoutError):
        refund("7")
    assert (type(refusal(refund, "7")) if result is InDoubt else refund("7"), len(paid)) == (result, runs)


def test_a_second_caller_waits_for_the_first_and_another_key_does_not(guard, paid):
    entered, go_on = threading.Event(), threading.Event()

    @guard.once
    def refund(order: str) -> int:
        paid.append(order)
        if order == "slow":
            entered.set()
            go_on.wait()
        return len(paid)

    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(refund, "slow") for _ in range(4)]
        entered.wait()
        assert refund("quick") == 2
        (running,) = guard.calls("running")
        assert refusal(guard.resolve, running.id, happened=False).code == "effect-in-flight"
        go_on.set()
        assert [it.result() for it in waiting] == [2] * 4
    assert paid == ["slow", "quick"]


def test_a_caller_that_loses_twice_does_not_run_unclaimed(postgres, paid):
    """Its turn holds the others off only for as long as its connection lasts."""

    def lose_to_a_failure(*arguments):
        with pytest.raises(ToolError):
            theirs("7")
        store.append = lose_to_a_payment
        return append(*arguments)

    def lose_to_a_payment(*arguments):
        cut_connections(url)
        theirs("7")
        store.append = append
        return append(*arguments)

    url = postgres.empty_database()
    with Guard(store := open_backend(url)) as guard, Guard(elsewhere(url)) as rival:
        ours, theirs = guard.once(scripted(paid)), rival.once(scripted([], ToolError("declined")))
        append, store.append = store.append, lose_to_a_failure
        assert (ours("7"), paid) == ("900 for 7", [])


def test_a_call_that_would_wait_for_itself_is_refused(guard):
    @guard.once
    def again(depth: int) -> str:
        return again(depth - 1) if depth else refusal(again, 0).code

    assert again(2) == "effect-in-flight"


def test_a_result_that_the_store_turns_away_is_kept(paid):
    backend = open_backend("memory://")
    append, outages = backend.append, [False, True, True]

    def flaky(*arguments, **named):
        if outages and outages.pop(0):
            raise StoreError("store-busy", "locked")
        return append(*arguments, **named)

    backend.append = flaky
    refund = Guard(backend).once(scripted(paid))
    with pytest.raises(StoreError):
        refund("7")
    assert (refund("7"), len(paid)) == ("900 for 7", 1)


def test_methods_share_their_keys_unless_the_key_tells_them_apart(guard, paid):
    class Bank:
        def __init__(self, account):
            self.account = account

        @guard.once
        def refund(self, order: str) -> str:
            paid.append(order)
            return self.account

        @guard.once(key=lambda self, order: (self.account, order))
        def wire(self, order: str) -> str:
            return self.account

        @guard.once(key=lambda it: it)
        @classmethod
        def notify(cls, order: str) -> str:
            return cls.__name__

    assert [Bank(it).refund("7") for it in "ab"] == ["a", "a"] and paid == ["7"]
    assert [Bank(it).wire("7") for it in "ab"] == ["a", "b"]
    assert Bank.notify("7") == "Bank"


def test_two_functions_do_not_share_a_name_by_accident(guard, paid):
    guard.once(scripted(paid))("7")

    def refund(order: str, cents: int = 900) -> str:
        return "another"

    assert "name=" in refusal(guard.once, refund).detail
    assert guard.once(name="other")(refund)("7") == "another"
    assert guard.once(name="refund")(refund)("7") == "900 for 7"


def test_the_errors_survive_a_task_queue(guard, paid):
    asked = refusal(guard.once(approval=True)(scripted(paid)), "7")
    for again in (pickle.loads(pickle.dumps(asked)), type(asked)(*asked.args)):
        assert (again.id, str(again)) == (asked.id, str(asked))


def generator(order):
    yield order


async def coroutine(order): ...


def plain(order): ...


@pytest.mark.parametrize(
    ("function", "options", "said"),
    [
        (generator, {}, "not yield it"),
        (functools.wraps(coroutine)(lambda order: coroutine(order)), {}, "directly on that"),
        (lambda order: None, {}, "name="),
        ("refund", {}, "a function"),
        (plain, {"key": "order"}, "key must be a plain function"),
        (plain, {"key": coroutine}, "key must be a plain function"),
        (plain, {"key": lambda one, two: one}, "must take its parameters"),
        (plain, {"approval": "yes"}, "True or False"),
        (plain, {"probe": coroutine}, "probe is async"),
        (plain, {"ignore": ["context"]}, "one of order"),
        (plain, {"effect_class": "safe"}, "effect_class"),
        (plain, {"reserve": {"tokens": 1}}, "need `limits`"),
        (plain, {"limits": {"euros": 1}}, "euros"),
        (plain, {"limits": {"commands": 1}}, "nothing would count"),
        (plain, {"limits": {"turns": 1}, "reserve": {"turns": 1}}, "no turns"),
        (lambda cents, order_id: None, {"name": "z", "key": lambda order, cents: order}, "must take"),
        (plain, {"keys": None}, "keys"),
    ],
)
def test_a_mistake_is_named_when_the_function_is_guarded(guard, function, options, said):
    with pytest.raises(InvalidInput, match=said):
        guard.once(function, **options)
