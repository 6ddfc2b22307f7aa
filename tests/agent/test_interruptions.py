"""Where tools run, what their exceptions mean, and what becomes of one whose caller leaves."""

import asyncio
import logging
import os
import signal
import sqlite3
import sys
import threading
from contextlib import closing, suppress

import pytest

from agent.support import call, finish, results, scripted
from onceward import Agent, Node, Runs, StoreError, ToolContext, Workflow, tool
from onceward.agent.hosts import invoking
from onceward.stores.urls import open_backend
from stores.legible import records_of
from stores.support import wait_until

SECRET = "https://ann:hunter2@api.example/v1"


@pytest.mark.parametrize("orders", ["7", "78"])
@pytest.mark.parametrize(("parallel_calls", "is_the_callers"), [(8, False), (1, True)])
def test_where_a_tool_runs_does_not_depend_on_what_the_model_asks(
    world, orders, parallel_calls, is_the_callers
):
    threads = []
    agent = world.refunder(
        *orders, then=lambda: threads.append(threading.get_ident()), parallel_calls=parallel_calls
    )
    agent.run("go")
    Workflow({"only": Node(agent)}, store=world.url).run("go")
    assert [it == threading.get_ident() for it in threads] == [is_the_callers] * len(orders) + [False] * len(
        orders
    )


def leak(*arguments, **more):
    raise OSError(SECRET)


@pytest.mark.parametrize(
    "build",
    [
        *(
            lambda world, it=it: world.refunder("7", then=leak, tool_options={"effect_class": it})
            for it in ("pure", "idempotent-keyed", "irreversible")
        ),
        lambda world: world.refunder("7", then=leak, tool_options={"probe": leak}),
        lambda world: world.agent(leak),
        lambda world: world.agent(scripted(), milestones={"m": leak}),
    ],
    ids=["pure", "keyed", "irreversible", "probe", "model", "milestone"],
)
def test_only_the_logger_gets_an_exceptions_text(world, build, caplog, monkeypatch):
    monkeypatch.setattr(invoking, "RETRY_PAUSES", ())
    with caplog.at_level(logging.WARNING, "onceward.agent"):
        outcomes = [build(world).run("go", run_id="r") for _ in range(2)]
    with closing(open_backend(world.url)) as backend:
        stored = records_of(backend, "run/r").decode()
    assert "OSError" in stored and "hunter2" not in stored + repr(outcomes) and SECRET in caplog.text


def exits() -> None:
    sys.exit(2)


async def awaits_what_was_cancelled() -> None:
    task = asyncio.ensure_future(asyncio.sleep(9))
    task.cancel()
    await task


async def cancels_itself() -> None:
    asyncio.current_task().cancel()
    await asyncio.sleep(9)


async def exits_later() -> None:
    sys.exit(2)


@pytest.mark.parametrize("function", [exits, exits_later, awaits_what_was_cancelled, cancels_itself])
@pytest.mark.parametrize(("effect_class", "state"), [("pure", "completed"), ("irreversible", "blocked")])
def test_a_tools_own_exit_is_an_exception_like_any_other(world, function, effect_class, state):
    agent = world.agent(scripted([call("t")]), tool(function, name="t", effect_class=effect_class))
    for outcome in (agent.run("go"), asyncio.run(agent.arun("go"))):
        assert outcome.state == state
        assert [it[2] for it in results(outcome)] == [True] * (state == "completed")


def be_terminated_in_a_pure_tool(world):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(15))
    options = {"tool_options": {"effect_class": "pure"}, "parallel_calls": 1}
    world.refunder("7", then=lambda: signal.raise_signal(signal.SIGTERM), **options).run("go", run_id="r")


def test_an_exit_from_a_signals_handler_stops_the_worker(world, spawn):
    assert finish(spawn(be_terminated_in_a_pure_tool, world)) == 15
    assert world.refunder("7", tool_options={"effect_class": "pure"}).run(run_id="r").text == "refunded 7"


async def leave_during_the_tool(world, effect_class="irreversible"):
    """Returns what lets the tool finish."""
    entered, answered = asyncio.Event(), asyncio.Event()

    @tool(effect_class=effect_class)
    async def refund() -> str:
        entered.set()
        await answered.wait()
        world.do("paid")
        return "receipt"

    running = asyncio.create_task(world.agent(scripted([call("refund")]), refund).arun("go", run_id="r"))
    await entered.wait()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(running, 0)
    return answered


def once_it_has_let_go(world):
    with Runs(world.url) as runs:
        wait_until(lambda: runs.status("r").state != "running", "the worker to let go")
        return runs.status("r")


@pytest.mark.parametrize(("effect_class", "result"), [("irreversible", "receipt"), ("pure", None)])
def test_a_tool_whose_caller_leaves_finishes_unless_it_is_pure(world, effect_class, result):
    async def main():
        answered = await leave_during_the_tool(world, effect_class)
        await asyncio.sleep(0.01)
        answered.set()
        return await asyncio.to_thread(once_it_has_let_go, world)

    seen = asyncio.run(main())
    assert (seen.state, seen.calls[0].result, world.effects) == ("ready", result, ["paid"] * bool(result))


@pytest.mark.parametrize("tidily", [True, False])
def test_a_tool_whose_loop_ends_is_unknown(world, tidily):
    if tidily:
        asyncio.run(leave_during_the_tool(world))
    else:
        with closing(asyncio.new_event_loop()) as loop:
            loop.set_exception_handler(lambda *_: None)
            loop.run_until_complete(leave_during_the_tool(world))
    assert once_it_has_let_go(world).code == "reconciliation-required"


@pytest.mark.parametrize("landed", [False, True])
def test_a_result_whose_write_is_unknown_is_stored_and_charged_once(world, monkeypatch, landed):
    backend, failures = open_backend(world.url), [StoreError("write-unknown", "the server went away")] * 2
    append = backend.append

    def failing(*arguments):
        if not (world.effects and failures):
            return append(*arguments)
        if landed:
            append(*arguments)
        raise failures.pop()

    def pay(context: ToolContext) -> str:
        world.do("paid")
        context.report_usage(commands=1)
        return "receipt"

    monkeypatch.setattr(backend, "append", failing)
    with pytest.raises(StoreError, match="write-unknown"):
        Agent(scripted([call("pay")]), [pay], store=backend).run("go", run_id="r")
    once_it_has_let_go(world)
    outcome = world.agent(scripted([call("pay")]), pay).run(run_id="r")
    assert (outcome.text, outcome.used["commands"], world.effects) == ("receipt", 1, ["paid"])


def pay_into_a_locked_store_and_end(world):
    with suppress(StoreError):
        world.refunder("7", then=lambda: world.wait_at("locked"), lock_timeout=0.05).run("go", run_id="r")
    world.do("ending")


def test_a_program_that_ends_first_waits_to_store_its_result(world, spawn, tmp_path):
    worker = spawn(pay_into_a_locked_store_and_end, world)
    world.wait_for("7")
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        world.open("locked")
        world.wait_for("ending")
    assert (finish(worker), world.refunder("7").run(run_id="r").text) == (0, "refunded 7")


def fork_in_a_tool(world, parallel_calls):
    def fork():
        if not (child := os.fork()):
            sys.exit(0)
        os.waitpid(child, 0)

    world.do(world.refunder("7", then=fork, parallel_calls=parallel_calls).run("go").state)


@pytest.mark.parametrize("parallel_calls", [1, 8])
def test_a_child_that_a_tool_forks_can_exit(world, spawn, parallel_calls):
    assert (finish(spawn(fork_in_a_tool, world, parallel_calls)), world.effects) == (0, ["7", "completed"])
