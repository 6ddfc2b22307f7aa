"""A spent run goes on once a person raises its limit."""

from contextlib import closing
from decimal import Decimal

import pytest

from agent.support import call, scripted
from onceward import InvalidInput, Refused, Runs, ToolContext, tool
from onceward.stores.urls import open_backend


def spender(world, dimension, amount, limit, **options):
    @tool(**options)
    def pay(order: str, context: ToolContext) -> str:
        world.do(order)
        context.report_usage(**{dimension: amount})
        return "paid"

    model = scripted(*([call("pay", order=it)] for it in "abc"), tokens=0)
    return world.agent(model, pay, limits={dimension: limit})


def records(world):
    with closing(open_backend(world.url)) as backend:
        return len(backend.read("run/r", 0, 1000))


@pytest.mark.parametrize(
    ("dimension", "amount"),
    [("tokens", 5), ("commands", 5), ("usd", Decimal("0.07")), ("wall_time_minutes", 9)],
)
def test_a_spent_run_goes_on_up_to_each_new_limit(world, dimension, amount):
    agent = spender(world, dimension, amount, amount)
    assert (agent.run("Pay.", run_id="r").code, world.effects) == ("budget-exhausted", ["a"])
    raised = agent.runs.raise_limit("r", by="maria", **{dimension: 2 * amount})
    assert (raised.state, raised.limits) == ("ready", {dimension: 2 * amount})
    assert (agent.run(run_id="r").code, world.effects) == ("budget-exhausted", ["a", "b"])
    agent.runs.raise_limit("r", **{dimension: None})
    assert (agent.run(run_id="r").state, world.effects) == ("completed", ["a", "b", "c"])
    assert [it.data for it in agent.runs.log("r") if it.kind == "raised"] == [
        {"limits": {dimension: 2 * amount}, "by": "maria"},
        {"limits": {dimension: None}, "by": None},
    ]


def test_a_repeat_and_a_refusal_write_nothing(world):
    agent = spender(world, "tokens", 5, 5)
    agent.run("Pay.", run_id="r")
    agent.runs.raise_limit("r", tokens=100)
    written = records(world)
    assert agent.runs.raise_limit("r", tokens=100, by="bob").limits == {"tokens": 100}
    for lower in ({"tokens": 99}, {"tokens": 200, "usd": 5}):
        with pytest.raises(Refused, match="would lower it"):
            agent.runs.raise_limit("r", **lower)
    for bad in ({}, {"gold": 1}, {"tokens": -1}, {"tokens": "9"}, {"tokens": 200, "by": 7}):
        with pytest.raises(InvalidInput):
            agent.runs.raise_limit("r", **bad)
    assert records(world) == written
    agent.run(run_id="r")
    assert agent.runs.raise_limit("r", tokens=100).state == "completed"
    with pytest.raises(Refused, match="has ended"):
        agent.runs.raise_limit("r", tokens=200)


def test_a_raise_while_a_call_is_under_way_repeats_and_loses_nothing(each_world):
    def grant():
        with Runs(each_world.url) as runs:
            runs.raise_limit("r", tokens=1000, commands=9)

    outcome = each_world.refunder("7", then=grant, limits={"tokens": 11, "commands": 1}).run(
        "Go.", run_id="r"
    )
    assert (outcome.text, outcome.used["tokens"], each_world.effects) == ("refunded 7", 20, ["7"])
