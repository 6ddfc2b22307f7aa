"""Cancel and compaction."""

from itertools import count

import pytest

from agent.support import call, finish, results, scripted
from onceward import Agent, ContextOverflow, Node, Reply, Runs, Workflow
from stores.support import refusal


def refund_three(world):
    def linger():
        if world.effects[-1] == "b":
            world.wait_at("go")

    world.do(world.refunder("a", "b", "c", then=linger, parallel_calls=1).run("go", run_id="r").state)


@pytest.mark.parametrize("killed", [False, True])
def test_cancel_gives_each_call_of_a_batch_one_result(world, spawn, killed):
    worker = spawn(refund_three, world)
    world.wait_for("b")
    runs = Runs(world.url)
    outcome = runs.cancel("r")
    assert [it.state for it in outcome.calls] == ["completed", "running", "not-started"]
    told = [(call_id, text.split(":")[0]) for call_id, text, _ in results(outcome)]
    assert told == [("a", "refunded a"), ("b", "Outcome unknown"), ("c", "Not started")]

    worker.kill() if killed else world.open("go")
    finish(worker)
    later = world.refunder("a", "b", "c", parallel_calls=1).run("go", run_id="r")
    assert (later.state, later.calls[1].state) == ("cancelled", "unknown" if killed else "completed")
    assert world.effects == ["a", "b", *["cancelled"] * (not killed)]
    assert runs.cancel("r") == later


def family(world):
    def start_slowly(request):
        world.do("child starts")
        world.wait_at("go")
        return Reply(tool_calls=[call("refund", order="7")], tokens=5)

    child = Agent(start_slowly, [world.refund()])
    return Workflow({"first": Node(child), "second": Node(child, after=["first"])}, store=world.url)


def run_family(world):
    family(world).run("go", run_id="r")


@pytest.mark.parametrize("killed", [False, True])
def test_cancel_while_a_child_starts_stops_both_for_good(world, spawn, killed):
    worker = spawn(run_family, world)
    world.wait_for("child starts")
    Runs(world.url).cancel("r")
    worker.kill() if killed else world.open("go")
    finish(worker)
    outcome = family(world).run("go", run_id="r")
    assert (outcome.state, world.effects) == ("cancelled", ["child starts"])
    assert (outcome.used["tokens"], outcome.unmetered) == ((0, 1) if killed else (5, 0))
    ended = {it.id: it.data["reason"] for it in Runs(world.url).log("r") if it.kind == "ended"}
    assert ended == {"main": "cancelled", "main.0": "cancelled"}


def test_a_cancelled_run_takes_no_approval_and_a_finished_one_no_cancel(world):
    agent = world.refunder("7", tool_options={"approval": True})
    agent.run("go", run_id="r")
    assert [it.state for it in agent.runs.cancel("r").calls] == ["not-started"]
    assert refusal(lambda: agent.runs.approve("r")) == "run-ended"
    world.agent(scripted()).run("go", run_id="finished")
    assert refusal(lambda: agent.runs.cancel("finished")) == "run-ended"


@pytest.mark.parametrize("by", ["overflow", "pressure"])
def test_compaction_keeps_calls_and_results_together(world, by):
    turns, lengths = count(), []

    def fetch(page: str) -> str:
        return page * 30

    def model(request):
        if by == "overflow" and len(request.messages) > 20:
            raise ContextOverflow
        asked = [it.id for message in request.messages for it in message.tool_calls]
        assert asked == [it.tool_call_id for it in request.messages if it.role == "tool"]
        assert request.messages[0].content == "read it all"
        lengths.append(len(request.messages))
        turn = next(turns)
        calls = [call("fetch", it + str(turn), page=it + str(turn)) for it in "abc" if turn < 15]
        return Reply("" if calls else "done", calls, 1)

    window = {"max_context_tokens": 600} if by == "pressure" else {}
    outcome = world.agent(model, fetch, **window).run("read it all")
    assert (outcome.state, outcome.turns) == ("completed", 15)
    assert max(lengths) < 30


@pytest.mark.parametrize(("turns", "overflows"), [(0, 1), (5, 2)])
def test_compaction_that_frees_too_little_blocks_until_a_model_has_room(world, turns, overflows):
    calls = count()

    def model(request):
        if (turn := next(calls)) >= turns:
            raise ContextOverflow("prompt is too long", tokens=100)
        return Reply(tool_calls=[call("refund", order=str(turn))], tokens=1)

    outcome = world.agent(model, world.refund()).run("go", run_id="r")
    assert (outcome.state, outcome.code) == ("blocked", "model-error")
    assert "prompt is too long" in outcome.detail
    assert (next(calls), outcome.used["tokens"]) == (turns + overflows, turns + 100 * overflows)
    assert world.agent(scripted()).run(run_id="r").state == "completed"
