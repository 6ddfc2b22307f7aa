"""`completed` means finished, and `status` tells what a worker would."""

import os
import time

import pytest

from agent.support import call, results, scripted
from onceward import Agent, InvalidInput, ModelError, Node, Reply, Workflow, tool
from stores.support import refusal


def replying(*replies):
    left = iter(replies)
    return lambda request: next(left)


def test_an_empty_reply_is_asked_for_again(world):
    assert world.agent(replying(Reply(" \n"), Reply("Yes."))).run("go").text.strip() == "Yes."


def test_empty_replies_block_the_run_and_are_charged(world):
    outcome = world.agent(lambda _: Reply("", tokens=5)).run("go", run_id="r")
    assert (outcome.state, outcome.used["tokens"]) == ("blocked", 10) and "empty reply" in outcome.detail
    assert world.agent(lambda _: Reply("Yes.")).run(run_id="r").text == "Yes."


@pytest.mark.parametrize("rest", [Reply(" is 4", truncated=True), Reply("")])
@pytest.mark.parametrize("milestones", [None, {"any": lambda answer: True}])
def test_an_answer_that_is_cut_off_twice_has_not_completed(world, rest, milestones):
    outcome = world.agent(replying(Reply("It", truncated=True), rest), milestones=milestones).run("go")
    assert (outcome.state, outcome.code, outcome.text) == ("failed", "truncated", "It" + rest.text)


def test_the_last_call_of_a_reply_that_was_cut_off_never_runs(world):
    calls = [call("refund", "a", order="1"), call("refund", "b", order="2")]
    outcome = world.agent(replying(Reply("", calls, truncated=True), Reply("done")), world.refund()).run("go")
    assert (outcome.state, world.effects, results(outcome)[1][2]) == ("completed", ["1"], True)


@pytest.mark.parametrize("code", ["max_turns", "truncated"])
def test_a_node_that_was_cut_short_fails_and_what_follows_it_does_not_run(world, code):
    busy = scripted(*([call("unknown", n=it)] for it in range(9)))
    model = busy if code == "max_turns" else lambda _: Reply("Half", truncated=True)
    inner = Workflow({"send": Node(Agent(model, [world.refund()], max_turns=2))})
    nodes = {"all": Node(inner), "close": Node(world.refunder("7"), after=["all"])}
    outcome = Workflow(nodes, store=world.url).run("go")
    assert (outcome.state, outcome.code, outcome.outputs, world.effects) == ("failed", "nodes-failed", {}, [])
    assert f"send failed: {code}" in outcome.detail


def test_a_parent_hears_that_its_child_was_cut_short(world):
    start = call("start_workflow", nodes=[{"node_id": "n", "task": {"goal": "go"}}])
    agent = world.agent(scripted([start]), agents={"a": Agent(lambda _: Reply("Half", truncated=True))})
    assert "n (failed): truncated" in agent.run("go").messages[-2].content


def refuse_the_key(request):
    raise ModelError("401: invalid key", tokens=0)


def break_down(*arguments):
    raise OSError


@pytest.mark.parametrize(
    ("build", "code", "said"),
    [
        (lambda world: world.agent(refuse_the_key), "model-error", "401: invalid key; mend"),
        (lambda world: world.agent(break_down), "model-error", "OSError; mend"),
        (
            lambda world: world.agent(scripted(), milestones={"m": break_down}),
            "effect-in-doubt",
            "run it again",
        ),
        (
            lambda world: world.refunder(
                "7", tool_options={"reserve": {"tokens": 500}}, limits={"tokens": 99}
            ),
            "budget-exhausted",
            "lower the reserve",
        ),
        (
            lambda world: world.agent(scripted(), reserve_tokens=500, limits={"tokens": 99}),
            "budget-exhausted",
            "lower the reserve",
        ),
    ],
)
def test_status_gives_what_stopped_the_worker_until_one_gets_further(world, build, code, said):
    agent = build(world)
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, outcome.code, agent.runs.status("r")) == ("blocked", code, outcome)
    assert said in outcome.detail
    agent.runs.signal("r", "any news?")
    assert agent.runs.status("r").code == code
    world.agent(scripted(), world.refund(), milestones={"m": lambda answer: True}).run(run_id="r")
    assert agent.runs.status("r").state == "completed"


def test_a_run_that_stays_blocked_is_not_written_to_again(world):
    agent = world.refunder("7", tool_options={"reserve": {"tokens": 500}}, limits={"tokens": 99})
    agent.run("go", run_id="r")
    story = list(agent.runs.log("r"))
    agent.run(run_id="r")
    assert (list(agent.runs.log("r")), story[-1].kind) == (story, "blocked")


@pytest.mark.parametrize("slow", ["model", "tool"])
def test_wall_time_is_measured_and_binds(world, slow):
    script = scripted(*([call("refund", order=str(it))] for it in range(20)))

    def take_time(who):
        time.sleep(0.1 * (who == slow))

    agent = world.agent(
        lambda request: take_time("model") or script(request),
        world.refund(lambda: take_time("tool")),
        limits={"wall_time_minutes": 0.25 / 60},
    )
    outcome = agent.run("go")
    assert (outcome.code, len(world.effects) <= 3) == ("budget-exhausted", True)
    assert outcome.used["wall_time_minutes"] >= 0.25 / 60


def test_finished_work_shows_in_every_state(world):
    nodes = {"a": Node(Agent(lambda _: Reply("A", tokens=9))), "b": Node(Agent(scripted()), after=["a"])}
    flow = Workflow(nodes, store=world.url, limits={"tokens": 5})
    seen = [flow.run("go", run_id="r"), flow.runs.status("r"), flow.runs.cancel("r")]
    assert [(it.state, it.outputs) for it in seen] == [
        (state, {"a": "A"}) for state in ("blocked", "blocked", "cancelled")
    ]


def test_a_run_id_alone_never_starts_a_workflow(world):
    flow = Workflow({"pay": Node(world.refunder("7"), "Pay.")}, store=world.url)
    assert refusal(lambda: flow.run(run_id="mistyped")) == "run-not-found"
    assert (flow.runs.ids(), flow.run("", run_id="r").state, world.effects) == ([], "completed", ["7"])


@pytest.mark.parametrize("run_id", ["\ufeffticket-1", "ticket\u200b1", "ticket-1 ", "ticket\xa01"])
def test_a_run_id_that_would_not_paste_is_refused(world, run_id):
    with pytest.raises(InvalidInput, match=r"run_id .*U\+"):
        world.refunder("7").run("go", run_id=run_id)
    assert world.effects == []


def test_a_relative_store_is_fixed_when_the_agent_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paid = []
    first, second = (Agent(scripted([call("pay")]), [tool(lambda: paid.append(1), name="pay")]) for _ in "12")
    first.run("go", run_id="r")
    (tmp_path / "job").mkdir()
    os.chdir("job")
    assert (second.run("go", run_id="r").state, paid) == ("completed", [1])
    assert list((tmp_path / "job").iterdir()) == []
