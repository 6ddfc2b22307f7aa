"""Approvals."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from types import SimpleNamespace

import pytest

from agent.support import call, finish, results, scripted
from onceward import Agent, Node, Refused, Runs, StoreError, ToolCall, Workflow, tool
from stores.support import refusal

GATED = {"tool_options": {"approval": True}}


def resume(world):
    world.do(world.refunder("a", "b", "c", **GATED).run("go", run_id="r").state)


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_three_calls_are_answered_in_any_order_across_restarts(world, spawn, order):
    finish(spawn(resume, world))
    waiting = Runs(world.url).status("r").waiting
    assert len({it.id for it in waiting}) == 3
    assert refusal(lambda: Runs(world.url).approve("r")) == "call-ambiguous"
    for at in order:
        assert set(world.effects) == {"waiting"}
        with Runs(world.url) as runs:
            (runs.deny if at == 1 else runs.approve)("r", waiting[at].id)
        finish(spawn(resume, world))
    assert sorted(world.effects[3:]) == ["a", "c", "completed"]


def test_an_answer_may_be_repeated_but_not_contradicted_or_reused(world):
    twice = scripted([call("refund", order="1")], [call("refund", order="2")])
    agent = world.agent(twice, world.refund(approval=True))
    runs, (first,) = agent.runs, agent.run("go", run_id="r").waiting
    assert not runs.approve("r", "refund").repeated
    story = list(runs.log("r"))
    for name in (first.id, "refund", None):
        assert runs.approve("r", name).repeated
        assert refusal(lambda name=name: runs.deny("r", name)) == "already-answered"
    assert list(runs.log("r")) == story

    assert agent.run("go", run_id="r").waiting[0].arguments == {"order": "2"}
    assert runs.approve("r", first.id).repeated
    assert (agent.run("go", run_id="r").state, world.effects) == ("waiting", ["1"])


def test_an_answer_before_its_request_is_refused(world):
    refused = []
    script = scripted([call("refund", order="7")])

    def model(request):
        refused.append(refusal(lambda: agent.runs.approve("r", "refund")))
        return script(request)

    agent = world.agent(model, world.refund(approval=True))
    assert refusal(lambda: agent.runs.approve("r")) == "run-not-found"
    assert (agent.run("go", run_id="r").state, refused, world.effects) == ("waiting", ["not-waiting"], [])


def test_a_denial_reaches_the_model_with_its_reason(world):
    agent = world.refunder("7", **GATED)
    agent.run("go", run_id="r")
    agent.runs.deny("r", reason="already refunded by hand")
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, results(outcome)[0][2], world.effects) == ("completed", True, [])
    assert "already refunded by hand" in outcome.messages[-2].content


def test_a_sub_agent_two_levels_down_is_approved_from_the_root(world):
    def workflow():
        delegate = call("start_workflow", nodes=[{"node_id": "pay", "task": {"goal": "refund it"}}])
        manager = Agent(scripted([delegate]), agents={"clerk": world.refunder("7", **GATED)})
        return Workflow({"manage": Node(manager, "see to it")}, store=world.url)

    assert workflow().run("go", run_id="r").state == "waiting"
    (waiting,) = Runs(world.url).status("r").waiting
    assert (waiting.agent, waiting.arguments, world.effects) == ("main/manage/pay", {"order": "7"}, [])
    Runs(world.url).approve("r", "7")
    assert [workflow().run(run_id="r").state for _ in range(2)] == ["completed"] * 2
    assert world.effects == ["7"]


def test_one_approval_never_covers_two_calls_with_one_id(world):
    twins = [call("refund", "same", order="1"), call("refund", "same", order="2")]
    agent = world.agent(scripted(twins), world.refund(approval=True))
    first, second = agent.run("go", run_id="r").waiting
    agent.runs.approve("r", "same")
    assert agent.run("go", run_id="r").waiting == [second]
    agent.runs.deny("r", second.id)
    outcome = agent.run("go", run_id="r")
    assert world.effects == ["1"]
    assert {it: is_error for it, _, is_error in results(outcome)} == {
        first.call_id: False,
        second.call_id: True,
    }


def test_a_mistyped_store_is_an_error_and_not_a_new_store(tmp_path):
    with pytest.raises(StoreError, match="store-not-found"):
        Runs(f"sqlite:///{tmp_path}/mistyped.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", [None, "refund"])
@pytest.mark.parametrize("verb", ["approve", "deny"])
def test_a_short_form_that_is_typed_again_never_falls_on_a_later_call(world, name, verb):
    twice = scripted([call("refund", order="1")], [call("refund", order="2")])
    agent = world.agent(twice, world.refund(approval=True))
    agent.run("go", run_id="r")
    getattr(agent.runs, verb)("r", name)
    (later,) = agent.run(run_id="r").waiting
    with pytest.raises(Refused, match=rf'call-ambiguous(.|\n)*"order": "2"}}\s+onceward {verb} r {later.id}'):
        getattr(agent.runs, verb)("r", name)
    assert (agent.run(run_id="r").waiting, "2" in world.effects) == ([later], False)


def test_a_short_form_is_not_taken_for_a_call_that_replaced_an_unanswered_one(world):
    def start(agent):
        return [call("start_workflow", nodes=[{"node_id": "n", "agent": agent, "task": {"goal": "go"}}])]

    agents = {it: world.refunder(it, **GATED) for it in ("small", "large")}
    agent = world.agent(scripted(start("small"), start("large")), agents=agents)
    agent.run("go", run_id="r")
    agent.runs.signal("r", "think again", urgent=True)
    assert agent.run(run_id="r").waiting[0].arguments == {"order": "large"}
    assert refusal(lambda: agent.runs.approve("r")) == "call-ambiguous"


@pytest.mark.parametrize("approved", [True, False])
def test_the_calls_beside_a_gated_one_are_shown_and_fall_with_it(world, approved):
    classes = ("irreversible", "idempotent-keyed", "pure")
    tools = [world.refund(name=it, effect_class=it) for it in classes]
    calls = [call("refund", it, order=it) for it in "ab"] + [call(it, order=it) for it in classes]
    agent = world.agent(scripted(calls), world.refund(approval=True), *tools)
    seen = agent.run("go", run_id="r")
    assert [(it.tool, it.state) for it in seen.calls[2:]] == [(it, "not-started") for it in classes]
    agent.runs.approve("r", "a")
    (agent.runs.approve if approved else agent.runs.deny)("r", "b")
    told = {call_id: text for call_id, text, _ in results(agent.run(run_id="r"))}
    assert sorted(world.effects) == (sorted(["a", "b", *classes]) if approved else ["a", "pure"])
    assert ("was denied" in told["irreversible"]) != approved


@pytest.mark.parametrize("approval", [False, True])
@pytest.mark.parametrize("form", [dict, json.dumps])
def test_an_object_among_the_arguments_keeps_its_order(world, approval, form):
    @tool(approval=approval)
    def export(sheets: list[dict[str, int]]) -> None:
        world.do(",".join(sheets[0]))

    arguments = {"sheets": [{"name": 1, "amount": 2}]}
    agent = world.agent(scripted([ToolCall("c", "export", form(arguments))]), export)
    for waiting in agent.run("go", run_id="r").waiting:
        assert json.dumps(waiting.arguments) == json.dumps(arguments)
        agent.runs.approve("r")
    sent = agent.run(run_id="r").messages[1].tool_calls[0].arguments
    logged = [it.data["arguments"] for it in agent.runs.log("r") if it.kind in ("asked", "called")][1:-1]
    assert world.effects == ["name,amount"]
    assert [json.dumps(it) for it in (sent, *logged)] == [json.dumps(arguments)] * (2 + approval)


@pytest.mark.parametrize("way", ["by_attribute", "by_registry"])
def test_a_gated_tool_is_not_entered_from_a_pool_of_threads(world, way):
    def each(function, orders):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(function, orders))

    shop = SimpleNamespace(bank=SimpleNamespace(refund=world.refund(approval=True)))
    registry = {"pay": shop.bank.refund}

    def by_attribute(orders: list[str]):
        return each(shop.bank.refund, orders)

    def by_registry(orders: list[str]):
        return each(registry["pay"], orders)

    outcome = world.agent(scripted([call(way, orders=["7", "8"])]), by_attribute, by_registry).run("go")
    assert (outcome.unknown[0].error, world.effects) == ("UnapprovedCall", [])


def test_a_default_that_is_named_as_a_secret_is_used_and_never_shown(world):
    @tool(approval=True)
    def refund(order: str, api_key: str = "hunter2", currency: str = "EUR") -> None:
        world.do(api_key)

    agent = world.agent(scripted([call("refund", order="7")]), refund)
    assert agent.run("go", run_id="r").waiting[0].arguments == {"order": "7", "currency": "EUR"}
    agent.runs.approve("r")
    agent.run(run_id="r")
    assert world.effects == ["hunter2"] and "hunter2" not in repr(
        (refund.parameters, list(agent.runs.log("r")))
    )
