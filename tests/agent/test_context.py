"""Memory, page-out, large results and milestones, all on the run's own store."""

import re
from itertools import count
from typing import get_args

import pytest

from agent.support import call, results, scripted
from onceward import Agent, ContextOverflow, Reply, ToolCall
from onceward.kernel.driver.wire.steps import EffectBody
from onceward.runner.agent.session import HOSTS


def told(outcome):
    return "\n".join(it.content for it in outcome.messages if it.role == "user")


def test_every_effect_kind_has_a_host():
    assert set(HOSTS) == set(get_args(EffectBody))


def test_a_later_run_recalls_what_an_earlier_one_remembered(each_world):
    def run(name, *turns):
        with each_world.agent(scripted(*turns), memory=name) as agent:
            return agent.run("go")

    notes = [("colour", "Ann likes red"), ("pet", "Bob has a cat"), ("colour", "Ann likes green")]
    run("team", *([call("remember", name=name, content=content)] for name, content in notes))
    ask = [call("memory", query="What does Ann like?")]
    assert told(run("team", ask)) == "go\n[Memory colour (project)]\nAnn likes green"
    assert told(run("others", ask)) == "go"


def test_the_answers_of_sub_agents_are_remembered(world):
    nodes = [{"node_id": name, "task": {"goal": "look"}} for name in ("north", "south", "east")]
    scouts = {"scout": Agent(lambda _: Reply("a river", tokens=1))}
    world.agent(scripted([call("start_workflow", nodes=nodes)]), agents=scouts, memory="m").run("go")
    assert (
        told(world.agent(scripted([call("memory", query="river")]), memory="m").run("go")).count("river") == 3
    )


def test_a_large_result_is_previewed_and_can_be_read_after_a_restart(world):
    body = "é" * 100_000

    def fetch() -> str:
        return body

    script = scripted(
        [call("fetch")], [call("refund", order="7")], [ToolCall("r", "read_result", {"call_id": "fetch"})]
    )
    agent = world.agent(script, fetch, world.refund(approval=True))
    assert len(results(agent.run("go", run_id="r"))[0][1]) < 2000
    agent.runs.approve("r")
    assert told(agent.run("go", run_id="r")).endswith(body)


def test_history_that_was_paged_out_can_be_read_back(world):
    calls = count()

    def model(request):
        if (turn := next(calls)) == 5:
            raise ContextOverflow
        if turn == 6:
            assert all(it.content != "refunded 0" for it in request.messages)
            handle = re.search(r'call_id "(.*)"', request.messages[-1].content)[1]
            return Reply(tool_calls=[ToolCall("r", "read_result", {"call_id": handle})])
        return Reply(request.messages[-1].content, [call("refund", order=str(turn))] * (turn < 5))

    assert "refunded 0" in world.agent(model, world.refund()).run("go").text


@pytest.mark.parametrize(("passes_at", "state"), [(2, "completed"), (99, "failed")])
def test_milestones_judge_each_answer_a_bounded_number_of_times(world, passes_at, state):
    drafts = count()
    milestones = {"begun": lambda answer: True, "good": lambda answer: int(answer) >= passes_at or "too low"}
    outcome = world.agent(lambda _: Reply(str(next(drafts))), milestones=milestones, max_turns=4).run("go")
    assert (outcome.state, outcome.text) == (state, str(min(passes_at, 5)))
    assert "too low" in told(outcome)


def test_results_too_large_for_one_input_are_clipped_and_not_called_failures(world, monkeypatch):
    def fetch(page: int) -> str:
        return "x" * 50_000

    monkeypatch.setattr("onceward.kernel.driver.wire.normalize.MAX_ENVELOPE_BYTES", 100_000)
    outcome = world.agent(scripted([call("fetch", str(it), page=it) for it in range(3)]), fetch).run("go")
    assert [("left out" in text, is_error) for _, text, is_error in results(outcome)] == [(True, False)] * 3
