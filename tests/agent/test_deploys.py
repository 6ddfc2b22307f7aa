"""A run goes on under a program that has changed."""

import pytest

from agent.support import call, die, results, scripted, was_killed
from onceward import Agent, ModelError, Node, Refused, Reply, Workflow, tool
from stores.support import refusal

SEVEN = call("refund", order="7")


def unavailable(request):
    raise ModelError("overloaded", tokens=0)


def test_a_run_takes_todays_tools(world):
    world.agent(unavailable, world.refund(name="old")).run("go", run_id="r")
    offered, script = [], scripted([SEVEN, call("old", order="1")])

    def model(request):
        offered.append([it.name for it in request.tools])
        return script(request)

    outcome = world.agent(model, world.refund()).run(run_id="r")
    assert (outcome.state, world.effects, offered) == ("completed", ["7"], [["refund"]] * 2)
    assert (outcome.messages[1].tool_calls[0], results(outcome)[1][2]) == (SEVEN, True)


@pytest.mark.parametrize("before", ["absent", "ungated", "gated"])
@pytest.mark.parametrize("approved", [True, False])
def test_the_stricter_approval_holds(world, before, approved):
    tools = [] if before == "absent" else [world.refund(approval=before == "gated")]
    world.agent(unavailable, *tools).run("go", run_id="r")
    script = scripted([SEVEN, call("email", order="sent")])
    agent = world.agent(script, world.refund(approval=before != "gated"), world.refund(name="email"))
    (waiting,) = agent.run(run_id="r").waiting
    assert (waiting.arguments, agent.runs.status("r").state, world.effects) == ({"order": "7"}, "waiting", [])
    (agent.runs.approve if approved else agent.runs.deny)("r")
    assert agent.run(run_id="r").state == "completed"
    assert sorted(world.effects) == (["7", "sent"] if approved else [])


def test_an_approval_that_is_added_covers_a_call_that_was_already_held(world):
    script = scripted([SEVEN, call("email", order="sent")])
    agent = world.agent(script, world.refund(approval=True), world.refund(name="email"))
    agent.runs.approve("r", agent.run("go", run_id="r").waiting[0].id)
    agent = world.agent(script, world.refund(approval=True), world.refund(name="email", approval=True))
    (waiting,) = agent.run(run_id="r").waiting
    assert (waiting.tool, world.effects) == ("email", [])
    agent.runs.approve("r", waiting.id)
    assert (agent.run(run_id="r").state, sorted(world.effects)) == ("completed", ["7", "sent"])


def test_the_defaults_that_were_approved_are_the_ones_that_run(world):
    def deployed(default):
        @tool(approval=True)
        def refund(order: str, cents: int = default) -> None:
            world.do(cents)

        return world.agent(scripted([SEVEN]), refund)

    assert deployed(900).run("go", run_id="r").waiting[0].arguments == {"order": "7", "cents": 900}
    deployed(1).runs.approve("r")
    outcome = deployed(900_000).run(run_id="r")
    assert (outcome.messages[1].tool_calls[0], world.effects) == (SEVEN, ["900"])


def test_a_parameter_that_nobody_has_seen_is_asked_about(world):
    @tool(approval=True)
    def refund(order: str, bonus: int = 500) -> None:
        world.do(bonus)

    first = world.agent(scripted([SEVEN]), world.refund(approval=True))
    first.runs.approve("r", first.run("go", run_id="r").waiting[0].id)
    agent = world.agent(scripted([SEVEN]), refund)
    (waiting,) = agent.run(run_id="r").waiting
    assert (waiting.arguments, waiting.repeats, world.effects) == ({"order": "7", "bonus": 500}, None, [])
    agent.runs.approve("r", waiting.id)
    assert (agent.run(run_id="r").state, world.effects) == ("completed", ["500"])


def test_a_call_in_doubt_is_probed_with_the_defaults_that_it_ran_with(world):
    def deployed(default):
        @tool(probe=lambda order, reference: reference in world.effects)
        def refund(order: str, reference: str = default) -> None:
            world.do(reference)
            raise TimeoutError

        return world.agent(scripted([SEVEN]), refund)

    assert deployed("a").run("go", run_id="r").unknown[0].arguments == {"order": "7", "reference": "a"}
    assert (deployed("b").run(run_id="r").state, world.effects) == ("completed", ["a"])


def test_limits_stay_the_runs_own(world):
    script = scripted(*([call("refund", order=str(it))] for it in range(9)))
    world.agent(unavailable, world.refund(), limits={"tokens": 500}, max_turns=2).run("go", run_id="r")
    outcome = world.agent(script, world.refund(), limits={"tokens": 5, "commands": 0}).run(run_id="r")
    assert (outcome.code, outcome.limits, world.effects) == ("max_turns", {"tokens": 500}, ["0", "1"])


def test_an_open_call_whose_tool_is_gone_blocks_until_it_is_back_or_denied(world):
    gated = world.refunder("7", tool_options={"approval": True})
    gated.run("go", run_id="r")
    for way_on, state in ((gated.run, "waiting"), (gated.runs.deny, "ready")):
        with pytest.raises(Refused, match=r"run-mismatch: .*tool refund.*put that back"):
            world.agent(scripted()).run(run_id="r")
        seen = gated.runs.status("r")
        assert (seen.state, seen.code) == ("blocked", "run-mismatch") and "put that back" in seen.detail
        way_on(run_id="r")
        assert gated.runs.status("r").state == state
    assert (world.agent(scripted()).run(run_id="r").state, world.effects) == ("completed", [])


@pytest.mark.parametrize("approval", [True, lambda order: order == "7"], ids=["always", "predicate"])
@pytest.mark.parametrize("answer", ["none", "deny", "edit"])
def test_a_question_holds_the_rest_of_its_reply_though_its_tool_is_gone(world, approval, answer):
    def notify() -> None:
        world.do("notified")

    model = scripted([call("refund", "a", order="7"), call("notify"), call("refund", "b", order="8")])
    before, after = world.agent(model, world.refund(approval=approval), notify), world.agent(model, notify)
    for waiting in before.run("go", run_id="r").waiting:
        if answer == "deny":
            before.runs.deny("r", waiting.id)
        elif answer == "edit":
            before.runs.approve("r", waiting.id, arguments={"order": "9"})
    if answer == "deny":
        assert after.run(run_id="r").state == "completed"
    else:
        assert refusal(lambda: after.run(run_id="r")) == "run-mismatch"
    assert world.effects == []


def refund_and_die(world, effect_class):
    world.refunder("7", then=die, tool_options={"effect_class": effect_class}).run("go", run_id="r")


def test_a_call_in_doubt_is_not_repeated_under_another_class(world, spawn):
    assert was_killed(spawn(refund_and_die, world, "idempotent-keyed"))
    assert refusal(lambda: world.refunder("7").run(run_id="r")) == "run-mismatch"
    world.agent(scripted()).runs.resolve("r", happened=True)
    assert (world.agent(scripted()).run(run_id="r").state, world.effects) == ("completed", ["7"])


def test_an_unknown_call_stays_unknown_though_its_tool_is_now_pure(world, spawn):
    assert was_killed(spawn(refund_and_die, world, "irreversible"))
    outcome = world.refunder("7", tool_options={"effect_class": "pure"}).run(run_id="r")
    assert (outcome.code, world.effects) == ("reconciliation-required", ["7"])


def test_a_workflow_needs_only_the_agents_that_are_still_to_run(world):
    done = Agent(lambda _: Reply("done"))

    def workflow(**agents):
        return Workflow({name: Node(it) for name, it in agents.items()}, store=world.url)

    workflow(a=done, b=Agent(unavailable)).run("go", run_id="r")
    assert refusal(lambda: workflow(a=done).run(run_id="r")) == "run-mismatch"
    assert refusal(lambda: world.agent(scripted()).run(run_id="r")) == "run-mismatch"
    assert workflow(b=done).run(run_id="r").outputs == {"a": "done", "b": "done"}


def test_a_run_keeps_to_the_memory_that_it_began_with(world):
    world.agent(unavailable, memory="ann").run("go", run_id="r")
    world.agent(scripted([call("remember", name="iban", content="DE02")]), memory="bob").run(run_id="r")
    recalled = {
        name: "DE02" in repr(world.agent(scripted([call("memory")]), memory=name).run("go").messages)
        for name in ("ann", "bob")
    }
    assert recalled == {"ann": True, "bob": False}


def test_a_call_that_was_skipped_is_not_asked_about_when_a_deploy_gates_its_tool(world):
    def time_out():
        raise TimeoutError

    script = scripted([SEVEN, call("refund", "again", order="7"), call("email", order="sent")])
    email = world.refund(time_out, name="email")
    assert world.agent(script, world.refund(), email).run("go", run_id="r").state == "blocked"
    agent = world.agent(script, world.refund(approval=True), email)
    agent.runs.resolve("r", happened=True)
    assert (agent.run(run_id="r").state, sorted(world.effects)) == ("completed", ["7", "sent"])


def test_a_person_is_told_which_new_parameter_they_are_asked_about(world):
    @tool(approval=True)
    def refund(order: str, fee: int = 5) -> None: ...

    before = world.refunder("7", tool_options={"approval": True})
    before.run("go", run_id="r")
    before.runs.approve("r")
    (waiting,) = world.agent(scripted(), refund).run(run_id="r").waiting
    assert waiting.error == "The approval did not cover fee."
