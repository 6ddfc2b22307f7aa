"""Crashes and workers, on real processes."""

import os
import signal
import sqlite3
import threading
from contextlib import closing
from itertools import count

import pytest

from agent.support import call, die, finish, results, scripted, was_killed
from onceward import Agent, Happened, Reply, Runs, StoreError, ToolContext, ToolError, tool
from onceward.kernel.log.wrapped import seal
from onceward.stores.urls import open_backend
from stores.support import refusal, wait_until


def refund_and_die(world, options=None):
    world.refunder("7", then=die, tool_options=options).run("go", run_id="r")


@pytest.mark.parametrize("happened", [True, False])
def test_a_tool_that_dies_after_acting_waits_for_resolve(each_world, spawn, happened):
    world = each_world
    assert was_killed(spawn(refund_and_die, world))
    with Runs(world.url) as runs, world.refunder("7") as agent:
        (unknown,) = wait_until(lambda: runs.status("r").unknown, "the lock to be released")
        assert (unknown.tool, unknown.arguments) == ("refund", {"order": "7"})
        for _ in range(2):
            outcome = agent.run("go", run_id="r")
            assert (outcome.state, outcome.code, world.effects) == (
                "blocked",
                "reconciliation-required",
                ["7"],
            )
        runs.resolve("r", happened=happened, value="seen on the statement" if happened else None)
        assert refusal(lambda: runs.resolve("r", unknown.id, happened=not happened)) == "not-unknown"
        outcome = agent.run("go", run_id="r")
        assert outcome.text == ("seen on the statement" if happened else "refunded 7")
        assert world.effects == ["7"] * (1 if happened else 2)
        told = [event.kind for event in runs.log("r") if event.id == unknown.id]
        assert told == ["called", "unknown", "resolved", *["called", "returned"] * (not happened)]


def refund_with_a_probe_and_die(world):
    refund_and_die(world, {"probe": lambda order: None})


def keyed_agent(world, then):
    @tool(effect_class="idempotent-keyed", repeatable=True)
    def charge(context: ToolContext) -> None:
        world.do(context.idempotency_key)
        then()

    return world.agent(scripted([call("charge")], [call("charge")]), charge)


def charge_and_die(world):
    keyed_agent(world, die).run("go", run_id="r")


def test_a_keyed_tool_is_repeated_under_its_own_key(world, spawn):
    assert was_killed(spawn(charge_and_die, world))
    assert keyed_agent(world, lambda: None).run("go", run_id="r").state == "completed"
    first, again, second = world.effects
    assert first == again != second


@pytest.mark.parametrize(
    ("found", "state", "effects"),
    [(Happened("found"), "completed", 1), (False, "completed", 2), (None, "blocked", 1)],
)
def test_a_probe_settles_a_call_in_doubt(world, spawn, found, state, effects):
    assert was_killed(spawn(refund_with_a_probe_and_die, world))
    outcome = world.refunder("7", tool_options={"probe": lambda order: found}).run("go", run_id="r")
    assert (outcome.state, len(world.effects)) == (state, effects)


@pytest.mark.parametrize(
    ("effect_class", "error", "state"),
    [
        ("irreversible", ToolError, "completed"),
        ("compensatable", ToolError, "completed"),
        ("irreversible", TimeoutError, "blocked"),
        ("compensatable", TimeoutError, "blocked"),
        ("idempotent-keyed", ToolError, "completed"),
        ("pure", TimeoutError, "completed"),
    ],
)
def test_an_exception_is_an_error_result_unless_it_leaves_doubt(world, effect_class, error, state):
    def fail():
        raise error("no answer")

    agent = world.refunder("7", then=fail, tool_options={"effect_class": effect_class})
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, agent.run("go", run_id="r"), world.effects) == (state, outcome, ["7"])
    assert ("no answer" if error is ToolError else "TimeoutError") in (
        outcome.text or outcome.unknown[0].error
    )
    assert [is_error for _, _, is_error in results(outcome)] == [True] * (state == "completed")


def refund_slowly(world):
    world.refunder("7", then=lambda: world.wait_at("go")).run("go", run_id="r")


def test_a_suspended_worker_is_not_taken_for_dead(world, spawn):
    worker = spawn(refund_slowly, world)
    world.wait_for("7")
    os.kill(worker.pid, signal.SIGSTOP)
    agent = world.refunder("7", patience=0.05)
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, outcome.code, len(outcome.in_flight)) == ("blocked", "effect-in-flight", 1)
    assert refusal(lambda: agent.runs.resolve("r", happened=False)) == "effect-in-flight"
    world.open("go")
    os.kill(worker.pid, signal.SIGCONT)
    assert finish(worker) == 0
    assert (agent.run("go", run_id="r").text, world.effects) == ("refunded 7", ["7"])


@pytest.mark.parametrize("happened", [True, False])
def test_a_late_result_is_kept_without_overwriting_a_decision(world, monkeypatch, happened):
    backend, owners = open_backend(world.url), []
    acquire = backend.acquire_owner
    monkeypatch.setattr(backend, "acquire_owner", lambda: owners.append(acquire()) or owners[-1])

    def look_dead():
        backend.release_owner(owners[0])  # As when a database connection drops.
        Runs(world.url).resolve("r", happened=happened, value="the operator's" if happened else None)

    agent = Agent(scripted([call("refund", order="7")]), [world.refund(look_dead)], store=backend)
    outcome = agent.run("go", run_id="r")
    assert (outcome.text, world.effects) == ("the operator's" if happened else "refunded 7", ["7"])
    assert any(event.data.get("flagged") for event in agent.runs.log("r")) == (not happened)


def join_in(world, number):
    script = scripted(
        *([call("refund", order=f"{turn}a"), call("refund", "b", order=f"{turn}b")] for turn in range(4))
    )

    def model(request):
        world.do(f"model {len(request.messages)}")
        return script(request)

    agent = world.agent(model, world.refund(), patience=100)
    world.do(f"worker {number}")
    world.wait_at("go")
    outcome = agent.run("go", run_id="r")
    world.do(f"outcome {outcome.state} {outcome.used['tokens']} {outcome.text}")


def test_eight_workers_make_each_call_once_and_agree(each_world, spawn):
    world = each_world
    open_backend(world.url).close()
    workers = [spawn(join_in, world, number) for number in range(8)]
    wait_until(lambda: len(world.effects) == 8, "the workers")
    world.open("go")
    assert [finish(worker) for worker in workers] == [0] * 8
    outcomes = [it for it in world.effects if it.startswith("outcome")]
    calls = [it for it in world.effects[8:] if it not in outcomes]
    assert len(calls) == len(set(calls)) == 5 + 8
    assert outcomes == [outcomes[0]] * 8
    assert outcomes[0].startswith("outcome completed 50 refunded 0a|refunded 0b|")


def refund_until_interrupted(world, orders):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        world.refunder(*orders, then=lambda: world.wait_at("never")).run("go", run_id="r")
    except KeyboardInterrupt:
        raise SystemExit(130) from None


@pytest.mark.parametrize("orders", ["7", "78"])
def test_ctrl_c_in_a_tool_exits_at_once_and_leaves_it_unknown(world, spawn, orders):
    worker = spawn(refund_until_interrupted, world, orders)
    wait_until(lambda: len(world.effects) == len(orders), "the tools")
    os.kill(worker.pid, signal.SIGINT)
    assert finish(worker) == 130
    outcome = world.refunder(*orders).run("go", run_id="r")
    assert ([it.call_id for it in outcome.unknown], len(world.effects)) == (list(orders), len(orders))


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.parametrize("write", range(4))
def test_ctrl_c_in_any_write_leaves_a_resumable_store(world, monkeypatch, write, landed):
    backend, writes = open_backend(world.url), count()
    append = backend.append

    def interrupted(*arguments):
        if next(writes) != write:
            return append(*arguments)
        if landed:
            append(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(backend, "append", interrupted)
    agent = Agent(scripted([call("refund", order="7")]), [world.refund()], store=backend)
    with pytest.raises(KeyboardInterrupt):
        agent.run("go", run_id="r")
    is_in_doubt = bool(agent.run("go", run_id="r").unknown)
    assert is_in_doubt == ((write, landed) == (1, True))  # Claimed, and never made.
    if is_in_doubt:
        agent.runs.resolve("r", happened=False)
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, outcome.used["tokens"], world.effects) == ("completed", 20, ["7"])


def test_a_call_that_outlives_an_interruption_keeps_its_ticket_and_is_recorded(world):
    def interrupt_or_linger():
        if not first.acquire(blocking=False):
            raise KeyboardInterrupt
        world.wait_at("go")

    first = threading.Lock()
    agent = world.refunder("7", "8", then=interrupt_or_linger)
    with pytest.raises(KeyboardInterrupt):
        agent.run("go", run_id="r")
    assert agent.runs.status("r").state == "running"
    world.open("go")
    wait_until(lambda: agent.runs.status("r").state == "blocked", "the worker to let go")
    assert sorted(it.state for it in agent.runs.status("r").calls) == ["completed", "unknown"]


def test_harmless_changes_carry_on_but_another_prompt_is_another_run(world):
    agent = world.refunder("7", tool_options={"approval": True})
    agent.run("go", run_id="r")
    agent.runs.approve("r")
    added = world.refund(name="repay")
    changed = world.agent(
        lambda _: Reply("new model"), world.refund(approval=True), added, instructions="Be brief."
    )
    assert (changed.run(run_id="r").text, world.effects) == ("new model", ["7"])
    assert world.agent(scripted()).run("go", run_id="r").text == "new model"
    assert refusal(lambda: changed.run("something else", run_id="r")) == "run-mismatch"
    assert refusal(lambda: changed.run(run_id="mistyped")) == "run-not-found"


def test_a_run_in_a_later_format_asks_for_an_upgrade(tmp_path):
    agent = Agent(scripted(), store=f"sqlite:///{tmp_path}/runs.db")
    agent.run("go", run_id="r")
    with closing(sqlite3.connect(tmp_path / "runs.db")) as db, db:
        db.execute(
            "UPDATE records SET record = ? WHERE record NOT NULL", (seal({"format": 3, "shape": "new"})[1],)
        )
    with pytest.raises(StoreError, match=r"store-too-new.*upgrade onceward"):
        agent.run("go", run_id="r")
