"""Runs that a release left at every kind of halt go on to their ends, and no effect is repeated."""

import tarfile
from contextlib import closing

import pytest
from typer.testing import CliRunner

from agent.support import World
from onceward import Runs
from onceward.cli.app import app
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from stores.postgres_server import execute
from stores.released_runs import ARCHIVES, DUMP, program

# By run: its state in the archive, its effects by then, and those that are still to come.
RUNS = {
    "approved": ("ready", [], ["email ann", "refund 7 EUR"]),
    "cancelled": ("cancelled", ["email crash"], []),
    "finished": ("completed", ["email ann"], []),
    "parent": ("ready", ["email ann"], []),
    "unknown": ("blocked", ["email crash"], ["email bob"]),
    "waiting": ("waiting", [], ["email ann", "refund 7 EUR"]),
    "workflow": ("ready", ["email ann", "email bob"], ["email cy"]),
}


@pytest.fixture(params=sorted(path.name for path in ARCHIVES.iterdir()))
def world(request, durable_url, tmp_path):
    kind = durable_url.partition(":")[0]
    with tarfile.open(ARCHIVES / request.param / f"{kind}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    if kind == "postgresql":
        execute(durable_url, (tmp_path / DUMP).read_text())
    return World(durable_url, tmp_path)


def effects(world, run_id):
    return sorted(it.removeprefix(f"{run_id}: ") for it in world.effects if it.startswith(run_id))


def check_audit(world):
    with closing(open_backend(world.url, create=False)) as backend:
        found = audit(backend)
    assert (found.disagreement, found.skipped) == (None, [])


def test_the_commands_show_each_run_as_it_was_left(world):
    def say(*words):
        done = CliRunner().invoke(app, [*words, "--store", world.url])
        assert done.exit_code == 0, done.output
        return done.output

    for run_id, (state, done, _) in RUNS.items():
        assert say("status", run_id).startswith(f"{run_id}: {state}")
        story = say("log", run_id)
        assert all(it.split()[1] in story for it in done) and (done or "refund" in story)


def test_each_run_goes_on_to_its_end_with_each_effect_once(world):
    def resume(run_id):
        return program(world, run_id).run("Help Ann.", run_id=run_id)

    check_audit(world)
    with Runs(world.url) as runs:
        assert {it: runs.status(it).state for it in runs.ids()} == {it: RUNS[it][0] for it in RUNS}
        assert [resume(it).state for it in ("waiting", "unknown")] == ["waiting", "blocked"]
        assert {it: effects(world, it) for it in RUNS} == {it: RUNS[it][1] for it in RUNS}

        (gated,), (unknown,) = runs.status("waiting").waiting, runs.status("unknown").unknown
        assert (gated.tool, gated.arguments["order"], unknown.arguments) == ("refund", "7", {"to": "crash"})
        runs.approve("waiting", gated.id)
        runs.resolve("unknown", unknown.id, happened=True, value="Sent late.")
        ends = {it: resume(it) for it in RUNS}

        assert {it: end.state for it, end in ends.items()} == dict.fromkeys(RUNS, "completed") | {
            "cancelled": "cancelled"
        }
        assert {it: effects(world, it) for it in RUNS} == {
            it: sorted(RUNS[it][1] + RUNS[it][2]) for it in RUNS
        }
        assert [ends[it].text for it in ("finished", "waiting", "approved", "unknown")] == [
            *("Sent.", "Refunded.|Sent.", "Refunded.|Sent.", "Sent late.|Sent.")
        ]
        assert ends["workflow"].outputs == dict.fromkeys(("first", "second", "third"), "Sent.")
        told = "\n".join(message.content for message in ends["parent"].messages)
        assert "Sent." in told and "Ann prefers email." in told
        assert [call.arguments for call in ends["cancelled"].unknown] == [{"to": "crash"}]
        assert "approved" in [event.kind for event in runs.log("approved")]
    check_audit(world)
