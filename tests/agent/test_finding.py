"""Runs are found by their state, age and metadata."""

import os
import time
from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

import pytest

from agent.support import call, die, scripted, was_killed
from onceward import Agent, InvalidInput, Reply, Runs
from onceward.agent.log.transaction import RunTransaction
from onceward.kernel.sizes import SIZES
from onceward.stores.urls import open_backend
from stores.support import wait_until


def test_runs_are_listed_by_state(world):
    world.agent(scripted()).run("Hello", run_id="done")
    for name in ("asked", "answered"):
        world.refunder("7", tool_options={"approval": True}).run("Refund", run_id=name)
    with Runs(world.url) as runs:
        runs.approve("answered")
        found = {state: runs.ids(state=state) for state in ("completed", "waiting", "ready", "blocked")}
        assert found == {"completed": ["done"], "waiting": ["asked"], "ready": ["answered"], "blocked": []}
        with pytest.raises(InvalidInput, match="one of"):
            runs.ids(state="stuck")


def test_a_run_keeps_the_metadata_that_it_began_with(world):
    agent = world.agent(scripted())
    agent.run("Hello", run_id="other", metadata={"customer": "8", "plan": "free"})
    first = agent.run("Hello", run_id="mine", metadata={"customer": "7", "plan": "free"})
    assert first.metadata == agent.run(run_id="mine").metadata == {"customer": "7", "plan": "free"}
    assert agent.runs.ids(metadata={"plan": "free"}) == ["mine", "other"]
    assert agent.runs.ids(metadata={"plan": "free", "customer": "7"}) == ["mine"]


def crash(world):
    world.agent(lambda request: die()).run("Hello", run_id="orphan")


def test_a_run_is_ready_once_its_worker_has_died_and_a_live_one_is_not_even_read(each_world, spawn):
    world, store = each_world, open_backend(each_world.url)
    assert was_killed(spawn(crash, world))

    def model(request):
        with patch.object(store, "read", wraps=store.read) as read:
            wait_until(lambda: Runs(store).ids(state="ready") == ["orphan"], "the death to show")
        assert {it.args[0] for it in read.call_args_list} == {"run/orphan"}
        return Reply(" ".join(Runs(store).ids(state="running")))

    with closing(store):
        assert world.agent(model).run("Hello", run_id="live").text == "live"


def test_only_a_write_that_changes_the_state_goes_to_the_index(monkeypatch):
    for name in ("span", "spans_per_checkpoint"):
        monkeypatch.setattr(SIZES, name, 2)

    def step(number: int) -> str:
        return "Done."

    store = open_backend("memory://")
    turns = [[call("step", str(it), number=it)] for it in range(8)]
    with patch.object(store, "append", wraps=store.append) as append:
        Agent(scripted(*turns), [step], store=store).run("Go", run_id="r")
    entries = [it.args[4].state if it.args[4:] else None for it in append.call_args_list]
    assert entries == ["active", *[None] * 16, "completed"]
    reopened = RunTransaction(store, "r").logs
    assert store.load_checkpoint("run/r") and reopened.worker == f"{os.uname().nodename}:{os.getpid()}"


def test_age_is_the_time_in_a_state_whatever_is_written_meanwhile(world, monkeypatch):
    refunder, now = world.refunder("7", tool_options={"approval": True}), time.time_ns()
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time_ns", lambda: now - 7200 * 10**9)
        for name in ("answered", "signalled"):
            refunder.run("Refund", run_id=name)
    with Runs(world.url) as runs:
        runs.approve("answered")
        runs.signal("signalled", "Hurry.")
        assert (
            runs.ids(older_than=timedelta(hours=1))
            == runs.ids(state="waiting", older_than=7000)
            == ["signalled"]
        )
        assert runs.ids(older_than=timedelta(hours=3)) == []
