"""A store of the first release: read as it is, migrated by a write, and then shut to that release."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agent.support import World
from onceward import Runs
from onceward.cli.app import app
from onceward.stores.index import UNSTATED, Query
from onceward.stores.postgres.session import Session
from onceward.stores.urls import open_backend
from stores.postgres_server import execute
from stores.released_runs import ARCHIVES, DUMP, program
from stores.test_formats import everything_in, kind_of
from stores.test_released_runs import RUNS, check_audit

RELEASE = "76e2fe5"
STATES = {name: state for name, (state, _, _) in RUNS.items()}
# It stays connected, and for each line that it is sent, says what came of each of its runs.
OLD_WORKER = """
import sys
from onceward import Agent, Reply, Runs, ToolCall, tool

@tool(approval=True)
def refund() -> str:
    print("PAID", end=" ")
    return "Refunded."

agent = Agent(lambda it: Reply(tool_calls=[ToolCall("c", "refund", {})]), [refund], store=sys.argv[1])
for line in sys.stdin:
    for word in line.split():
        try:
            verb, _, name = word.partition(":")
            if verb == "open":
                Runs(sys.argv[1])
            outcome = agent.run("Go.", run_id=name) if verb == "run" else agent.runs.cancel(name)
            print(outcome.state, end=" ")
        except Exception as error:
            print(f"{type(error).__name__}:{error.code}", end=" ")
    print(flush=True)
"""


def unpack(url, folder):
    for old in folder.glob("store*"):
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    with tarfile.open(ARCHIVES / RELEASE / f"{kind_of(url)}.tar.xz") as archive:
        archive.extractall(folder, filter="tar")
    if kind_of(url) == "postgresql":
        execute(url, "DROP SCHEMA IF EXISTS onceward CASCADE;" + (folder / DUMP).read_text())


@pytest.fixture
def url(durable_url, tmp_path):
    unpack(durable_url, tmp_path)
    return durable_url


def say(url, *words):
    done = CliRunner().invoke(app, [*words, url] if words == ("audit",) else [*words, "--store", url])
    assert done.exit_code == 0, done.output
    return done.output


def found(url):
    with Runs(url) as runs:
        return {name: state for state in {*STATES.values()} for name in runs.ids(state=state)}


def unindexed(url):
    with closing(open_backend(url)) as backend:
        entries = backend.search(Query("run/", [UNSTATED]))
    return None if entries is None else len(entries)


def test_a_reader_leaves_it_as_it_is(url):
    def contents():
        return {name: it for name, it in everything_in(url).items() if not str(name).endswith("-shm")}

    before = contents()
    assert "This read 7 runs of an earlier release" in say(url, "status")
    assert say(url, "status", "--state", "blocked").startswith("unknown: blocked")
    say(url, "log", "parent"), say(url, "audit"), say(url, "prune", "--older-than", "0s")
    assert contents() == before
    assert (found(url), unindexed(url)) == (STATES, None)


def test_the_first_write_migrates_it_and_the_first_search_indexes_its_runs(url, tmp_path):
    with Runs(url) as onlooker:
        ages = say(url, "status", "--json")
        program(World(url, tmp_path), "new").run("Go.", run_id="new")
        assert unindexed(url) == len(RUNS)
        assert onlooker.ids(state="completed") == ["finished", "new"]
        assert unindexed(url) == 0
        onlooker.delete("new")
    assert say(url, "status", "--json") == ages.replace('"unindexed": 7', '"unindexed": 0')
    assert found(url) == STATES
    check_audit(World(url, tmp_path))


def test_a_released_run_is_erased_with_its_note(url):
    say(url, "delete", "parent")
    with closing(open_backend(url)) as backend:
        assert not any(b"".join(backend.read("memory/customers", 0, 9)))


def migrate_and_die_at(url, moment):
    """The moments are before each statement, or each call that changes the disk."""
    moments, connect = count(), sqlite3.connect

    def pass_a_moment(*_):
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect_and_watch(*arguments, **options):
        (db := connect(*arguments, **options)).set_trace_callback(pass_a_moment)
        return db

    def watched(real):
        return lambda *arguments, **options: pass_a_moment() or real(*arguments, **options)

    sqlite3.connect, Session.run = connect_and_watch, watched(Session.run)
    for name in ("mkdir", "rename", "replace", "pwrite", "fsync"):
        setattr(os, name, watched(getattr(os, name)))
    open_backend(url).migrate()


def test_a_kill_at_any_moment_of_the_migration_loses_and_hides_nothing(durable_url, tmp_path):
    for moment in count():
        unpack(durable_url, tmp_path)
        if not (child := os.fork()):
            try:
                migrate_and_die_at(durable_url, moment)
                os._exit(0)
            finally:
                os._exit(1)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with Runs(durable_url) as runs:
            assert (runs.ids(), runs.ids(state="blocked")) == (sorted(RUNS), ["unknown"])
            runs.approve("waiting")
            assert runs.ids(state="ready") == ["approved", "parent", "waiting", "workflow"]
        assert unindexed(durable_url) == 0
        if ending != -signal.SIGKILL:
            break
    assert ending == 0 and moment > 5


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", "--output", folder / "tar", RELEASE, "src", "kernel", "model"]
    if subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode:
        pytest.skip("this clone lacks the first release")
    subprocess.run(["tar", "xf", "tar"], cwd=folder, check=True)
    return folder / "src"


def test_a_worker_of_the_first_release_that_is_still_running_can_write_nothing_more(durable_url, release):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(release)}
    with subprocess.Popen([sys.executable, "-c", OLD_WORKER, durable_url], env=environment, **pipes) as old:

        def ask(line):
            print(line, file=old.stdin, flush=True)
            return old.stdout.readline().split()

        assert ask("run:erased run:approved run:waits") == ["waiting"] * 3
        with Runs(durable_url) as runs:
            runs.approve("approved")
            runs.delete("erased")
            *refusals, opening = ask("run:erased run:approved cancel:waits run:new open")
            assert [it.startswith(("StoreError:", "Refused:")) for it in refusals] == [True] * 4
            assert opening == "StoreError:store-too-new"
            assert {it: runs.status(it).state for it in runs.ids()} == {
                "approved": "ready",
                "waits": "waiting",
            }
