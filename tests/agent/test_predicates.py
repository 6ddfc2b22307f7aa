"""Approval by a function of the call's arguments."""

from functools import partial

import pytest

from agent.support import call, results, scripted
from onceward import InvalidInput, ToolContext, tool


def payer(world, approval, **options):
    @tool(approval=approval, **options)
    def pay(order: str, context: ToolContext, cents: int = 9_000) -> str:
        world.do(f"{order} {cents}")
        return "paid"

    return pay


def test_only_the_calls_above_the_threshold_wait(world):
    model = scripted([call("pay", order="7", cents=900)], [call("pay", order="8")])
    agent = world.agent(model, payer(world, lambda cents: cents > 5_000))
    (waiting,) = agent.run("Go", run_id="r").waiting
    assert (waiting.arguments, world.effects) == ({"order": "8", "cents": 9_000}, ["7 900"])
    agent.runs.approve("r")
    assert (agent.run(run_id="r").state, world.effects) == ("completed", ["7 900", "8 9000"])


@pytest.mark.parametrize(
    "predicate",
    [lambda cents: 1 / 0, lambda cents: None, lambda: 0, lambda **all: "", lambda context: context],
)
def test_only_a_plain_false_lets_a_call_through(world, predicate):
    agent = world.agent(scripted([call("pay", order="7")]), payer(world, predicate))
    assert (agent.run("Go", run_id="r").state, world.effects) == ("waiting", [])


def test_a_question_stands_when_the_predicate_changes_its_mind(world):
    model = scripted([call("pay", order="7")])
    world.agent(model, payer(world, lambda: True)).run("Go", run_id="r")
    for approval in (lambda: False, False):
        assert world.agent(model, payer(world, approval)).run(run_id="r").state == "waiting"
    assert world.effects == []


def test_one_round_asks_about_all_and_a_denial_skips_the_rest(world):
    calls = [call("pay", "a", order="7", cents=1), call("refund", order="9"), call("pay", "b", order="8")]
    tools = payer(world, lambda cents: cents > 5_000), world.refund(approval=True)
    agent = world.agent(scripted(calls), *tools)
    refund, pay = agent.run("Go", run_id="r").waiting
    agent.runs.approve("r", refund.id)
    assert [it.id for it in agent.run(run_id="r").waiting] == [pay.id] and world.effects == []
    agent.runs.deny("r", pay.id, reason="Too much.")
    told = {call_id: text for call_id, text, _ in results(agent.run(run_id="r"))}
    assert world.effects == ["9"] and "Too much." in told["b"] and "was denied" in told["a"]


def test_a_predicate_sees_what_is_bound(world):
    large = partial(payer(world, lambda cents: cents > 5_000), cents=6_000)
    assert world.agent(scripted([call("pay", order="7")]), large).run("Go").state == "waiting"


def test_no_tool_enters_one_that_has_a_predicate(world):
    pay = payer(world, lambda cents: cents > 5_000)

    @tool(approval=lambda: False, name="pay")
    def namesake() -> str:
        return pay("7", None)

    assert world.agent(scripted([call("pay")]), namesake).run("Go").state == "blocked"
    assert world.effects == []


async def awaited(cents): ...


@pytest.mark.parametrize(("predicate", "problem"), [(lambda cnets: True, "order, cents"), (awaited, "async")])
def test_a_predicate_that_cannot_work_is_refused_where_it_is_declared(world, predicate, problem):
    with pytest.raises(InvalidInput, match=problem):
        payer(world, predicate)
