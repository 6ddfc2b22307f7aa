"""What a user of `Kernel` sees that the model leaves out: values, hooks, threads and closing."""

import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import onceward
from onceward import Done, Effect, Failed, Happened, Kernel, NotStored, Operation, Permit, Refused, StoreError
from onceward.stores.authority import AuthorityStore
from onceward.stores.urls import open_backend

CHECKPOINTS = ["before-journal", "after-journal", "after-effect", "before-state-commit", "after-state-commit"]


def raising(error):
    def executor(effect):
        raise error

    return executor


def test_an_effect_meets_the_five_checkpoints_in_order(on_disk):
    met = []
    on_disk.started().perform(kernel=on_disk.open(on_checkpoint=met.append))
    assert met == CHECKPOINTS


@pytest.mark.parametrize(
    "carry",
    [
        lambda p: pickle.loads(pickle.dumps(p)),
        Permit.to_json,
        lambda p: json.loads(p.to_json()),
        lambda p: Permit.from_json(p.to_json()),
    ],
)
def test_a_permit_travels_to_another_kernel(on_disk, carry):
    operation = Operation("perform", node="a", effects=[Effect("x", "work", {"n": 1})])
    permit = on_disk.started().kernel.issue_permit("s", operation)
    result = on_disk.open().run(pickle.loads(pickle.dumps(operation)), carry(permit))
    assert (result.outcome, result.operation_receipt.revision) == ("advanced", result.revision)
    assert on_disk.kernel.run(operation, permit) == result == pickle.loads(pickle.dumps(result))
    assert on_disk.calls == ["x"]


def test_a_permit_is_no_good_on_another_store(bench):
    stop = Operation("stop")
    permit = bench.started().kernel.issue_permit("s", stop)
    other = Kernel.open("memory://")
    other.create("s", nodes={"a": {}, "b": {}})
    assert other.run(stop, permit).code == "permit-not-runtime-issued"


def test_nothing_public_can_mint(bench):
    names = [name for name in (*dir(onceward), *dir(bench.kernel)) if not name.startswith("_")]
    assert "Kernel" in names
    assert [name for name in names if "mint" in name.lower() or "key" in name.lower()] == []


def test_what_runs_is_what_was_permitted(bench):
    payload = {"cents": [900]}
    effect = Effect("x", "charge", payload)
    payload["cents"].append(1)
    effect.payload["cents"].append(2)
    bench.started().answer = lambda effect: Done(effect.payload, usage={})
    assert bench.do("perform", node="a", effects=[effect]).values == {"x": {"cents": [900]}}


@pytest.mark.parametrize(
    "value", ["\0", "\\u0000", 10**400, -(2**63) - 1, 1e308, 5e-324, [[], {}], {"": None}, "\U0001f4a9"]
)
def test_an_odd_result_comes_back_exactly(on_disk, value):
    on_disk.started().answer = lambda effect: Done(value, usage={})
    assert on_disk.perform().values["x"] == value
    assert on_disk.open().status("s").effects["x"].value == value


@pytest.mark.parametrize(
    "value", [float("nan"), "\ud800", 10**5000, {1}, b"x", object(), {1: 2}], ids=range(7)
)
def test_a_result_that_cannot_be_stored_still_counts_as_run(on_disk, value):
    on_disk.started().answer = lambda effect: Done({"v": value}, usage={"commands": 2})
    first, again = on_disk.perform(), on_disk.perform(kernel=on_disk.open())
    assert first.values["x"]["v"] is value
    assert isinstance(again.values["x"], NotStored) and "value" in again.values["x"].reason
    assert (on_disk.calls, on_disk.status.effects["x"].status) == (["x"], "completed")
    assert on_disk.status.nodes["a"].used["commands"] == 2


def test_an_exception_leaves_the_effect_unknown_with_its_text_and_payload(bench):
    bench.started().answer = raising(TimeoutError("gateway \ud800"))
    result = bench.perform(payload={"cents": 900})
    assert (result.code, result.operation_receipt) == ("irreversible-ambiguous", None)
    assert "TimeoutError: gateway" in result.detail
    effect = bench.status.effects["x"]
    assert (effect.status, effect.payload, bench.status.nodes["a"].phase) == (
        "unknown",
        {"cents": 900},
        "interrupted",
    )
    bench.do("decide", node="a", effect_id="x", happened=True, value="ch_1")
    assert bench.perform(payload={"cents": 900}).values == {"x": "ch_1"}
    assert bench.calls == ["x"]


def test_ctrl_c_passes_through_and_ends_the_ticket(on_disk):
    on_disk.started().answer = raising(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        on_disk.perform()
    assert on_disk.open().status("s").effects["x"].status == "unknown"


@pytest.mark.parametrize(
    ("probe", "values", "calls"),
    [
        (lambda effect: Happened(7), {"x": 7}, 1),
        (lambda effect: False, {"x": "x"}, 2),
        (None, {}, 1),
        (raising(OSError()), {}, 1),
        (lambda effect: 0, {}, 1),
    ],
)
def test_a_probe_settles_an_effect_only_with_a_clear_answer(on_disk, probe, values, calls):
    works, on_disk.started().answer = on_disk.answer, raising(OSError())
    on_disk.perform(effect_class="probeable")
    on_disk.answer = works
    assert on_disk.perform(kernel=on_disk.open(probe=probe), effect_class="probeable").values == values
    assert len(on_disk.calls) == calls


def test_with_no_compensation_given_a_failure_is_an_ordinary_one(bench):
    bench.started().answer = lambda effect: Failed("no", usage={})
    assert bench.perform(effect_class="compensatable").code == "effect-failed"
    assert bench.status.effects["x"].compensation is None
    assert bench.do("recover", node="a").outcome == "advanced"


def test_effects_started_together_run_at_the_same_time(bench):
    meeting = threading.Barrier(3, timeout=30)
    bench.started().answer = lambda effect: Done(meeting.wait(), usage={})
    result = bench.do("perform", node="a", effects=[Effect(name, "work") for name in "xyz"], together=True)
    assert sorted(result.values.values()) == [0, 1, 2]


def test_wall_time_is_given_and_shown_in_minutes(bench):
    bench.started(wall_time_minutes=1.5).answer = lambda effect: Done(usage={"wall_time_minutes": 0.75})
    bench.perform("x"), bench.perform("y")
    node = bench.status.nodes["a"]
    assert (node.used["wall_time_minutes"], node.exhausted) == (1.5, "wall_time_minutes")


def test_status_needs_no_permit_and_writes_nothing(bench):
    bench.kernel.create(nodes={"a": {}})
    before = bench.kernel.status("lifecycle:default")
    assert bench.kernel.run(Operation("status"), None).revision == before.revision
    assert bench.kernel.status() == before
    assert bench.kernel.subjects() == ["lifecycle:default"]


def test_a_status_stays_as_it_was_even_after_closing(bench):
    bench.started().perform("x")
    status = bench.status
    bench.perform("y")
    bench.kernel.close()
    assert (status.effects["x"].status, "y" in status.effects, list(status.effects)) == (
        "completed",
        False,
        ["x"],
    )
    with pytest.raises(StoreError, match="store-closed"):
        bench.kernel.status("s")


def test_closing_does_not_put_a_running_effect_in_doubt(on_disk):
    onlooker = on_disk.started().open()

    def close_meanwhile(effect):
        on_disk.kernel.close()
        return Done(onlooker.status("s").effects["x"].status, usage={})

    on_disk.answer = close_meanwhile
    assert on_disk.perform().values == {"x": "started"}


def test_threads_sharing_a_kernel_run_each_effect_once(bench):
    bench.started(commands=None)

    def work(_):
        for number in range(25):
            while True:
                with suppress(Refused):
                    if bench.perform(f"e{number}").outcome == "advanced":
                        break

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert bench.calls == [f"e{number}" for number in range(25)]
    assert bench.status.nodes["a"].used["commands"] == 25


def test_busy_writers_do_not_starve_a_cancel(on_disk):
    on_disk.started(commands=None).perform()
    busy = threading.Barrier(5, timeout=30)

    def commit_until_the_end(kernel):
        busy.wait()
        with pytest.raises(Refused, match="subject-ended"):
            while True:
                on_disk.perform(kernel=kernel)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(commit_until_the_end, on_disk.open()) for _ in range(4)]
        busy.wait()
        assert on_disk.kernel.cancel("s").outcome == "terminal"
    assert [writer.result() for writer in writers] == [None] * 4


def test_the_store_gives_a_subjects_budgets_and_a_nodes(on_disk):
    on_disk.started(limits={"tokens": 50}, commands=3).perform()
    store = AuthorityStore(open_backend(on_disk.url))
    subject, node = store.get_budgets("s"), store.get_budgets("s", "a")
    assert (subject.limits["tokens"], subject.used["commands"]) == (50, 1)
    assert (node.limits["commands"], node.used["commands"], store.get_budgets("s", "b").used["commands"]) == (
        3,
        1,
        0,
    )
    with pytest.raises(Refused, match="unknown-node"):
        store.get_budgets("s", "c")
    store.backend.close()
