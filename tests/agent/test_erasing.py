"""`delete` and `prune`: what goes, what stays, and what is left in the files."""

import sqlite3
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psycopg
import pytest

from agent.support import World, call, die, scripted, was_killed
from onceward import Agent, Guard, Reply, Runs, StoreError, ToolError
from onceward.agent.log.transaction import RunTransaction
from onceward.stores.urls import open_backend
from stores.legible import legible
from stores.postgres_server import PASSWORD, execute
from stores.support import refusal

ANN, BOB = "ann@example.com", "bob@example.com"
TABLES_FILES = """
    SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
    WHERE reltablespace = 0 AND (relnamespace = 'onceward'::regnamespace OR relkind = 't' AND oid > 16383
        OR relname = 'pg_statistic')"""


def stored_bytes(url):
    """Of every file, and every file's name."""
    if url.startswith("postgresql"):
        execute(url, "CHECKPOINT")
        return b"".join(legible(data) for (data,) in execute(url, TABLES_FILES))
    paths = list(Path("/", url.partition("://")[2].lstrip("/")).parent.rglob("*"))
    return b"".join(bytes(it) + (legible(it.read_bytes()) if it.is_file() else b"") for it in paths)


def serve(world, address):
    """The address is in the run's id, prompt, metadata, arguments, results and memory."""

    def email(to: str) -> str:
        return f"Sent to {to}."

    note = [call("remember", name=address, content=f"Write to {address}.")]
    model = scripted(note, [call("email", to=address)])
    with world.agent(model, email, memory="customers") as agent:
        return agent.run(f"I am {address}.", run_id=f"for {address}", metadata={"customer": address})


def recalled(world):
    with world.agent(scripted([call("memory", query="write")]), memory="customers") as agent:
        return " ".join(it.content for it in agent.run("Who is there?").messages)


def keep_it_open(world):
    with Runs(world.url) as runs:
        runs.ids(state="waiting")
        world.open("is open")
        world.wait_at("end")


def test_an_erased_customer_is_in_no_file_while_others_have_the_store_open(each_world, spawn):
    world = each_world
    serve(world, ANN), serve(world, BOB)
    spawn(keep_it_open, world)
    world.wait_at("is open")
    with Runs(world.url) as runs, closing(open_backend(world.url)) as backend:
        backend.append(f"conform/{ANN}", 0, ANN.encode(), [ANN])
        backend.save_checkpoint(f"conform/{ANN}", ANN.encode())
        if world.url.startswith("postgresql"):
            execute(world.url, "ANALYZE onceward.logs, onceward.records, onceward.checkpoints")
        assert b"ann@example" in stored_bytes(world.url)

        backend.erase(f"conform/{ANN}", 1)
        runs.delete(*runs.ids(metadata={"customer": ANN}))

        left = stored_bytes(world.url)
        assert (b"ann@example" in left, b"ann-example" in left, b"bob@example" in left) == (
            False,
            False,
            True,
        )
        assert (runs.ids(), runs.ids(metadata={"customer": ANN})) == ([f"for {BOB}"], [])
    assert BOB in (told := recalled(world)) and ANN not in told
    assert refusal(lambda: serve(world, ANN)) == "erased"
    assert serve(world, "cy@example.com").state == "completed"


@pytest.mark.parametrize("durable_url", ["sqlite", "postgresql"], indirect=True)
def test_a_reader_that_holds_the_bytes_back_is_reported_and_a_second_delete_finishes(each_world):
    world = each_world
    serve(world, ANN)
    if world.url.startswith("sqlite"):
        reader = sqlite3.connect(world.url.removeprefix("sqlite:///"), isolation_level=None)
        statements = "BEGIN", "SELECT * FROM secrets"
    else:
        reader = psycopg.connect(world.url, autocommit=True)
        statements = "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1"
    with closing(reader), Runs(world.url, lock_timeout=0.1) as hasty, Runs(world.url) as runs:
        for statement in statements:
            reader.execute(statement).close()
        with pytest.raises(StoreError, match="it is erased, but its bytes may stay"):
            hasty.delete(f"for {ANN}")
        assert refusal(lambda: runs.status(f"for {ANN}")) == "erased"
        reader.execute("ROLLBACK")
        runs.delete(f"for {ANN}")
        assert b"ann@example" not in stored_bytes(world.url)


def test_a_scrub_that_is_put_off_is_made_by_the_next_prune(each_world):
    serve(each_world, ANN)
    with Runs(each_world.url) as runs:
        runs.delete(f"for {ANN}", scrub=False)
        assert runs.prune(3600).ids == runs.ids() == [] and b"ann@example" in stored_bytes(each_world.url)
        runs.prune(3600, dry_run=False)
        assert b"ann@example" not in stored_bytes(each_world.url)


def test_a_role_that_cannot_rewrite_the_tables_is_told_so(postgres, tmp_path):
    serve(World(url := postgres.empty_database(), tmp_path), ANN)
    role = f"clerk_{postgres.database}"
    execute(
        url,
        f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA onceward TO {role};"
        f"GRANT ALL ON ALL TABLES IN SCHEMA onceward TO {role}",
    )
    with Runs(url.replace("tester", role)) as runs, pytest.raises(StoreError, match="only the owner of"):
        runs.delete(f"for {ANN}")
    with Runs(url) as runs:
        runs.prune(3600, dry_run=False)
    assert b"ann@example" not in stored_bytes(url)


def crash(world):
    world.refunder("7", then=die).run("Refund", run_id="crashed")


def test_a_run_is_refused_while_a_call_is_unknown_or_in_flight(world, spawn):
    assert was_killed(spawn(crash, world))
    world.agent(scripted()).run("Hello", run_id="done")
    with Runs(world.url) as runs:
        assert refusal(lambda: runs.delete("done", "crashed")) == "reconciliation-required"
        assert refusal(lambda: runs.delete("done", "mistyped")) == "run-not-found"
        runs.cancel("crashed")
        assert refusal(lambda: runs.delete("crashed")) == "reconciliation-required"
        assert list(runs.prune(0).passed_over) == ["crashed"]
        assert runs.ids() == ["crashed", "done"]

        def meanwhile():
            for _ in range(2):
                world.do(refusal(lambda: runs.delete("live")))
                runs.cancel("live")

        world.refunder("8", then=meanwhile).run("Refund", run_id="live")
        assert world.effects == ["7", "8", "effect-in-flight", "effect-in-flight"]
        runs.resolve("crashed", happened=True)
        runs.delete("crashed", "live", "crashed")
        assert runs.ids() == ["done"]


def test_a_worker_that_comes_back_with_a_stale_view_revives_nothing(each_world):
    """Its locks are lost while its model answers, so its run looks ready, and is erased."""
    world, store = each_world, open_backend(each_world.url)

    def model(request):
        for ticket in RunTransaction(store, "r").subject.tickets.values():
            store.release_owner(ticket.owner)
        with Runs(world.url) as runs:
            runs.delete("r")
        return Reply(tool_calls=[call("refund", order=ANN)])

    with Agent(model, [world.refund()], store=store) as agent:
        for _ in range(2):
            assert refusal(lambda: agent.run(ANN, run_id="r")) == "erased"
        assert (world.effects, store.logs()) == ([], [])
        assert b"ann@example" not in stored_bytes(world.url)


def test_prune_says_what_it_would_erase_and_passes_over_the_rest(world, monkeypatch):
    with monkeypatch.context() as yesterday:
        now = time.time_ns()
        yesterday.setattr(time, "time_ns", lambda: now - 86_400 * 10**9)
        serve(world, ANN)
        for name in ("old", "other"):
            world.agent(scripted()).run("Hello", run_id=name, metadata={"name": name})
        world.refunder("7", tool_options={"approval": True}).run("Refund", run_id="waits")
    world.agent(scripted()).run("Hello", run_id="new")
    with Runs(world.url) as runs:
        said = runs.prune(3600)
        assert (said.ids, [*said.passed_over], len(runs.ids())) == (
            ["old", "other"],
            [f"for {ANN}", "waits"],
            5,
        )
        assert runs.prune(3600, state="failed").ids == []
        assert runs.prune(3600, metadata={"name": "old"}, dry_run=False).ids == ["old"]
        assert runs.prune(3600, with_memory=True, dry_run=False).ids == [f"for {ANN}", "other"]
        assert runs.ids() == ["new", "waits"] and ANN not in recalled(world)
        for age in (None, -1, float("nan"), "90d", True):
            assert refusal(partial(runs.prune, age, dry_run=False)) == "invalid-argument"


def test_a_guarded_call_is_erased_and_its_key_refused_for_ever(each_world):
    world = each_world
    with Guard(world.url) as guard:

        @guard.once(key=lambda to: to, approval=lambda to: to == "waits")
        def pay(to: str) -> str:
            world.do(to[:3])
            if to in ("unknown", "failed"):
                raise TimeoutError if to == "unknown" else ToolError("No.")
            if to == "running":
                world.do(refusal(lambda: guard.delete(ids[to])))
            return to

        ids = {it: guard.id_of(pay, it) for it in (ANN, "running", "waits", "unknown", "failed")}
        for to in ids:
            with suppress(Exception):
                pay(to)
        assert world.effects == ["ann", "run", "effect-in-flight", "unk", "fai"]
        states = {it: [call.id for call in guard.calls(it)] for it in ("waiting", "unknown", "failed")}
        assert states == {"waiting": [ids["waits"]], "unknown": [ids["unknown"]], "failed": [ids["failed"]]}
        assert refusal(lambda: guard.delete(ids[ANN], ids["unknown"])) == "reconciliation-required"

        guard.delete(ids[ANN])
        assert b"ann@example" not in stored_bytes(world.url)
        assert guard.prune(3600).ids == [] and guard.prune(0, dry_run=False).ids == [ids["running"]]
        assert guard.prune(0, state="failed", dry_run=False).ids == [ids["failed"]]
        assert [refusal(partial(pay, it)) for it in (ANN, "running", "failed")] == ["erased"] * 3
        assert (sorted(it.state for it in guard.calls()), len(world.effects)) == (["unknown", "waiting"], 5)
