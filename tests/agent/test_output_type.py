import asyncio
import threading
import uuid
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from agent.support import call
from onceward import Agent, InvalidInput, Node, Refused, Reply, Workflow


class Verdict(BaseModel):
    cents: int = Field(gt=0)
    ticket: uuid.UUID = Field(default_factory=uuid.uuid4)


def saying(*replies, seen=None):
    def model(request):
        if seen is not None:
            seen.append([it.content for it in request.messages])
        reply = replies[min(sum(it.role == "assistant" for it in request.messages), len(replies) - 1)]
        return reply if isinstance(reply, Reply) else Reply(reply, tokens=10)

    return model


def test_a_wrong_answer_is_sent_back_and_the_same_value_comes_back_each_time(each_world):
    seen = []
    model = saying("Sure!", '{"cents": true, "x": 1}', '```json\n{"cents": 900}\n```', seen=seen)
    first = each_world.agent(model, output_type=Verdict, instructions="Judge.").run("Go", run_id="r")
    assert isinstance(first.output, Verdict) and first.output.cents == 900
    assert seen[0][0].startswith("Judge.") and '"exclusiveMinimum": 0' in seen[0][0]
    assert "Invalid JSON" in seen[1][-1] and "cents: Input should be a valid integer" in seen[2][-1]
    later = each_world.agent(model, output_type=Verdict)
    assert asyncio.run(later.arun(run_id="r")).output == first.output and len(seen) == 3
    assert later.runs.status("r").output == first.output.model_dump(mode="json")


@pytest.mark.parametrize("milestones", [None, {"never asked": lambda answer: 1 / 0}])
def test_a_model_that_stays_wrong_fails_the_run(world, milestones):
    seen = []
    agent = world.agent(saying('{"cents": 0}', seen=seen), output_type=Verdict, milestones=milestones)
    outcome = agent.run("Go", run_id="r")
    assert (outcome.state, outcome.code, outcome.output, len(seen)) == ("failed", "invalid-output", None, 4)
    assert outcome.text == '{"cents": 0}' and "greater than 0" in outcome.detail
    assert agent.runs.status("r") == outcome and outcome.used["tokens"] == 40


@pytest.mark.parametrize(("last", "ends"), [("7", ("completed", 7)), ("Out of time.", ("failed", None))])
def test_the_answer_at_max_turns_is_checked_too(world, last, ends):
    model = saying(Reply(tool_calls=[call("refund", order="7")], tokens=1), last)
    outcome = world.agent(model, world.refund(), output_type=int, max_turns=1).run("Go")
    assert (outcome.state, outcome.output) == ends


@pytest.mark.parametrize(
    ("hint", "replies", "output"),
    [
        (list[int], [Reply("[1, ", tokens=1, truncated=True), "2.0]"], [1, 2]),
        (Literal["yes", "no"], ["yes", '"yes"'], "yes"),
        (str, ["As it is."], "As it is."),
        (int | None, ["null"], None),
        (dict[str, int], ['{"b": 1, "a": 2}'], {"b": 1, "a": 2}),
    ],
)
def test_any_type_that_a_tool_could_take(world, hint, replies, output):
    outcome = world.agent(saying(*replies), output_type=hint).run("Go")
    assert (outcome.state, repr(outcome.output)) == ("completed", repr(output))


def test_a_node_whose_answer_is_wrong_skips_those_after_it(world):
    nodes = {"a": Node(Agent(saying("Many."), output_type=int)), "b": Node(Agent(saying("B")), after=["a"])}
    outcome = Workflow(nodes, store=world.url).run("Go")
    assert (outcome.state, outcome.outputs) == ("failed", {}) and "invalid-output" in outcome.detail


def test_an_answer_that_does_not_fit_todays_type_is_a_mismatch(world):
    world.agent(saying("7")).run("Go", run_id="r")
    assert world.agent(saying(), output_type=int).run(run_id="r").output == 7
    with pytest.raises(Refused, match=r"run-mismatch.*output_type"):
        world.agent(saying(), output_type=Verdict).run(run_id="r")


@pytest.mark.parametrize("hint", [threading.Thread, 7])
def test_a_type_with_no_json_is_refused(hint):
    with pytest.raises(InvalidInput, match="cannot be an output_type"):
        Agent(saying(), output_type=hint)
