"""Who answered and when, and an approver's own arguments."""

import time

import pytest
from pydantic import BaseModel

from agent.support import call, results, scripted
from onceward import InvalidInput, Refused, tool


def payer(world, **options):
    @tool(**{"approval": True, **options})
    def pay(order: str, cents: int, currency: str = "USD") -> str:
        world.do(f"{order} {cents} {currency}")
        return "paid"

    return pay


def paying(call_id="pay", cents=9_000, **more):
    return call("pay", call_id, order="7", cents=cents, **more)


def edit(agent, which=0, **arguments):
    waiting = agent.run("Go", run_id="r").waiting[which]
    return agent.runs.approve("r", waiting.id, by="maria", arguments={"order": "7", **arguments})


def test_each_answer_has_its_name_and_its_time(world):
    def lose_the_line():
        raise TimeoutError

    began = time.time() * 1000 - 1
    agent = world.refunder("7", "8", "9", then=lose_the_line, tool_options={"approval": True})
    runs, (first, second, third) = agent.runs, agent.run("Go", run_id="r").waiting
    given = runs.approve("r", first.id, by="maria")
    again = runs.approve("r", first.id, by="omar")
    assert (again.by, again.at_ms, again.repeated) == ("maria", given.at_ms, True) and given.at_ms >= began
    with pytest.raises(Refused, match="already approved by maria"):
        runs.deny("r", first.id, by="omar")
    runs.deny("r", second.id, by="omar"), runs.approve("r", third.id)
    early, late = agent.run(run_id="r").unknown
    runs.resolve("r", early.id, happened=True, by="li")
    runs.cancel("r", by="noor")
    runs.resolve("r", late.id, happened=False, by="ada")
    signed = [it for it in runs.log("r") if "by" in it.data]
    assert [(it.kind, it.data["by"]) for it in signed] == [
        *[
            ("approved", "maria"),
            ("denied", "omar"),
            ("resolved", "li"),
            ("ended", "noor"),
            ("resolved", "ada"),
        ]
    ]
    assert all(it.at_ms >= began for it in signed)


@pytest.mark.parametrize("approval", [True, lambda cents: cents > 5_000])
def test_the_edit_runs_and_the_model_and_the_log_are_told(each_world, approval):
    agent = each_world.agent(scripted([paying()]), payer(each_world, approval=approval))
    assert edit(agent, cents=500).arguments == {"order": "7", "cents": 500}
    assert agent.runs.status("r").calls[0].arguments["cents"] == 500
    outcome = agent.run(run_id="r")
    assert each_world.effects == ["7 500 USD"] and '"cents": 500' in outcome.text and "paid" in outcome.text
    shown = {it.kind: it.data["arguments"]["cents"] for it in agent.runs.log("r") if it.data.get("arguments")}
    assert shown == {"asked": 9_000, "approved": 500, "called": 500}


@pytest.mark.parametrize("wrong", [{"cents": "500"}, {"cents": True}, {}, {"cents": 5, "force": True}])
def test_an_edit_that_fails_its_checks_runs_nothing_and_the_call_waits_again(world, wrong):
    agent = world.agent(scripted([paying()]), payer(world))
    first = edit(agent, **wrong)
    (waiting,) = agent.run(run_id="r").waiting
    assert waiting.id != first.id and "Invalid arguments" in waiting.error and not waiting.repeats
    assert world.effects == []
    edit(agent, cents=500)
    assert (agent.run(run_id="r").state, world.effects) == ("completed", ["7 500 USD"])


def test_a_default_that_the_approver_did_not_see_is_asked_about(world):
    agent = world.agent(scripted([paying(currency="EUR")]), payer(world))
    edit(agent, cents=500)
    (waiting,) = agent.run(run_id="r").waiting
    assert (waiting.arguments, world.effects) == ({"order": "7", "cents": 500, "currency": "USD"}, [])
    agent.runs.approve("r", waiting.id)
    assert '"cents": 500' in agent.run(run_id="r").text and world.effects == ["7 500 USD"]


def test_repeats_go_by_what_ran(world):
    model = scripted([paying("a")], [paying("b", 500)], [paying("c")])
    agent = world.agent(model, payer(world, approval=lambda cents: cents > 5_000))
    edit(agent, cents=500, currency="USD")
    outcome = agent.run(run_id="r")
    assert "Not run again" in results(outcome)[1][1] and world.effects == ["7 500 USD"]
    assert outcome.waiting[0].repeats is None
    edit(agent, cents=500)
    assert "Not run again" in results(agent.run(run_id="r"))[2][1] and world.effects == ["7 500 USD"]


@pytest.mark.parametrize("edited", [0, 1])
@pytest.mark.parametrize("width", [1, 8])
def test_an_edit_that_makes_two_calls_one_pays_once(world, edited, width):
    agent = world.agent(scripted([paying("a", 0), paying("b", 1)]), payer(world), parallel_calls=width)
    edit(agent, edited, cents=1 - edited)
    agent.runs.approve("r", agent.runs.status("r").waiting[0].id)
    assert (agent.run(run_id="r").state, world.effects) == ("completed", [f"7 {1 - edited} USD"])


def test_a_call_that_counted_on_the_old_arguments_is_skipped(world):
    agent = world.agent(scripted([paying(), call("refund", order="mail")]), payer(world), world.refund())
    edit(agent, cents=500)
    assert "changed by a person" in agent.run(run_id="r").text and world.effects == ["7 500 USD"]


def test_a_second_approval_must_name_the_same_arguments(world):
    agent = world.agent(scripted([paying("a"), paying("b", 1)]), payer(world))
    runs, first = agent.runs, edit(agent, cents=500)
    second = edit(agent, cents=1, currency="USD")
    assert second.arguments is None
    for answer, arguments in (
        (first, first.arguments),
        (second, {"order": "7", "cents": 1, "currency": "USD"}),
    ):
        assert runs.approve("r", answer.id, arguments=arguments).repeated
    for answer, arguments in ((first, None), (first, {"cents": 1}), (second, first.arguments)):
        with pytest.raises(Refused, match="with other arguments"):
            runs.approve("r", answer.id, arguments=arguments)


class Patch(BaseModel):
    name: str | None = None
    email: str | None = None
    phone: str | None = None


def test_a_field_that_nobody_stated_stays_unset(world):
    @tool(approval=True)
    def update(order: str, patch: Patch) -> None:
        world.do(patch.model_dump(exclude_unset=True))

    agent = world.agent(scripted([call("update", order="7", patch={"name": "Al"})]), update)
    edit(agent, patch={"name": "Al", "email": None, "phone": "5"})
    agent.run(run_id="r")
    assert world.effects == ["{'name': 'Al', 'phone': '5'}"]


def test_a_call_that_has_been_sent_cannot_be_edited(world):
    world.refunder("7", then=lambda: 1 / 0).run("Go", run_id="r")
    agent = world.refunder("7", tool_options={"approval": True})
    agent.runs.resolve("r", happened=False)
    with pytest.raises(Refused, match="already-started"):
        edit(agent, order="8")


@pytest.mark.parametrize("options", [{"by": 7}, {"arguments": [1]}, {"arguments": {"a": {1}}}])
def test_bad_input_writes_nothing(world, options):
    agent = world.agent(scripted([paying()]), payer(world))
    agent.run("Go", run_id="r")
    with pytest.raises(InvalidInput):
        agent.runs.approve("r", **options)
    assert agent.runs.status("r").state == "waiting"
