"""A signal is read by a model or refused, and disposes of no call."""

import pytest

from agent.support import call, die, finish, scripted, was_killed
from onceward import Agent, ModelError, Node, Reply, Runs, Workflow
from stores.support import refusal

DELEGATE = call("start_workflow", nodes=[{"node_id": "pay", "task": {"goal": "go"}}])


def read(outcome):
    return "\n".join(it.content for it in outcome.messages)


def test_a_workflow_takes_no_signal(world):
    flow = Workflow({"a": Node(world.refunder("7", tool_options={"approval": True}))}, store=world.url)
    flow.run("go", run_id="r")
    for urgent in (False, True):
        assert refusal(lambda urgent=urgent: flow.runs.signal("r", "stop", urgent=urgent)) == "signal-refused"
    assert flow.runs.status("r").state == "waiting"


@pytest.mark.parametrize("during", ["the reply", "the milestone"])
def test_a_signal_that_meets_the_last_answer_is_read(world, during):
    unsent = {during}

    def send(now):
        if now in unsent:
            unsent.remove(now)
            agent.runs.signal("r", "in French")
        return True

    def model(request):
        send("the reply")
        return Reply("oui" if any("in French" in it.content for it in request.messages) else "yes")

    agent = world.agent(model, milestones={"fine": lambda answer: send("the milestone")})
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, outcome.text) == ("completed", "oui")


def test_a_signal_is_refused_once_the_final_answer_has_been_asked_for(world):
    said, script = [], scripted([call("refund", order="7")])

    def model(request):
        if not request.tools:
            said.append(refusal(lambda: agent.runs.signal("r", "wait")))
        return script(request)

    agent = world.agent(model, world.refund(), max_turns=1)
    assert (agent.run("go", run_id="r").code, said) == ("max_turns", ["signal-refused"])


def test_a_signal_to_a_blocked_run_comes_before_its_next_reply(world):
    def unavailable(request):
        raise ModelError("overloaded")

    def model(request):
        is_stopped = any("do not pay" in it.content for it in request.messages)
        return Reply("stopped") if is_stopped else Reply("", [call("refund", order="7")])

    world.agent(unavailable, world.refund()).run("go", run_id="r")
    Runs(world.url).signal("r", "do not pay")
    assert (world.agent(model, world.refund()).run(run_id="r").text, world.effects) == ("stopped", [])


def test_a_signal_is_not_taken_for_part_of_an_answer_that_was_cut_off(world):
    parts = iter([Reply("The answer", truncated=True), Reply(" is 42.")])

    def model(request):
        if len(request.messages) == 1:
            agent.runs.signal("r", "hurry")
        return next(parts)

    agent = world.agent(model)
    assert agent.run("go", run_id="r").text == "The answer is 42."


def boss(world, then=lambda: None, **options):
    turns = [call("refund", order="1")], [call("refund", order="2")], [call("refund", order="3")]
    clerk = Agent(scripted(*turns), [world.refund(lambda: world.effects[-1] == "2" and then(), **options)])
    manager = Agent(scripted([DELEGATE]), agents={"clerk": clerk})
    return world.agent(scripted([DELEGATE]), agents={"manager": manager})


def die_in_the_second(world, effect_class):
    boss(world, die, effect_class=effect_class).run("go", run_id="r")


@pytest.mark.parametrize("effect_class", ["irreversible", "idempotent-keyed"])
@pytest.mark.parametrize("happened", [True, False])
def test_an_urgent_signal_waits_for_an_unknown_call_and_the_parent_hears(
    world, spawn, effect_class, happened
):
    assert was_killed(spawn(die_in_the_second, world, effect_class))
    agent = boss(world, effect_class=effect_class)
    for text in ("hurry", "hurry more"):
        agent.runs.signal("r", text, urgent=True)
    outcome = agent.run(run_id="r")
    assert (outcome.code, outcome.unknown[0].arguments) == ("reconciliation-required", {"order": "2"})
    agent.runs.resolve("r", happened=happened, value="on the statement" if happened else None)
    outcome = agent.run(run_id="r")
    assert (outcome.state, world.effects) == ("completed", ["1", "2"])
    assert "hurry more" in read(outcome) and "refunded 1" in read(outcome)
    assert ("on the statement" in read(outcome)) == happened


def linger_in_the_second(world):
    boss(world, lambda: world.wait_at("go")).run("go", run_id="r")


def test_an_urgent_signal_lets_a_running_call_finish_and_starts_no_other(world, spawn):
    worker = spawn(linger_in_the_second, world)
    world.wait_for("2")
    Runs(world.url).signal("r", "hurry", urgent=True)
    world.open("go")
    assert finish(worker) == 0
    outcome = Runs(world.url).status("r")
    assert (outcome.state, world.effects) == ("completed", ["1", "2"])
    assert "refunded 2" in read(outcome)


def test_a_child_that_is_being_stopped_takes_no_approval(world):
    agent = boss(world, approval=True)
    (waiting,) = agent.run("go", run_id="r").waiting
    agent.runs.signal("r", "never mind", urgent=True)
    assert refusal(lambda: agent.runs.approve("r", waiting.id)) == "not-waiting"


@pytest.mark.parametrize("effect_class", ["irreversible", "idempotent-keyed"])
@pytest.mark.parametrize("happened", [True, False])
def test_a_ruling_after_a_cancel_is_recorded(world, spawn, effect_class, happened):
    assert was_killed(spawn(die_in_the_second, world, effect_class))
    runs = Runs(world.url)
    (unknown,) = runs.cancel("r").unknown
    assert unknown.needs_ruling
    ruled = runs.resolve("r", happened=happened, value="No. 5" if happened else None)
    assert (ruled.state, ruled.result) == (("completed", "No. 5") if happened else ("not-started", None))
    assert refusal(lambda: runs.resolve("r", unknown.id, happened=not happened)) == "not-unknown"
    outcome = boss(world).run(run_id="r")
    assert (outcome.state, outcome.unknown, world.effects) == ("cancelled", [], ["1", "2"])
    assert [it.data["happened"] for it in runs.log("r") if it.kind == "resolved"] == [happened]
