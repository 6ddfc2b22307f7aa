"""Memory, page-out, large results and milestones, all on the run's own store."""

import re
from itertools import count
from typing import get_args

import pytest

from agent.support import call, results, scripted
from onceward import Agent, ContextOverflow, Reply, ToolCall, tool
from onceward.agent.session import HOSTS
from onceward.kernel.driver.wire.steps import EffectBody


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


def test_only_remember_writes_to_memory(world):
    world.agent(scripted([call("remember", name="north", content="a hill")]), memory="m").run("go")
    nodes = [{"node_id": name, "task": {"goal": "look"}} for name in ("north", "south")]
    scouts = {"scout": Agent(lambda _: Reply("a river", tokens=1))}
    world.agent(scripted([call("start_workflow", nodes=nodes)]), agents=scouts, memory="m").run("go")
    recalled = told(world.agent(scripted([call("memory", query="")]), memory="m").run("go"))
    assert recalled == "go\n[Memory north (project)]\na hill"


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


def numbered(size: int, page: int = 0) -> str:
    return "".join(f"{page}:{it:07} " for it in range(size // 10))


def reader(first_calls, window):
    """Reads on wherever it is invited to, once for each invitation. Its window is in tokens."""
    seen, followed = [], set()

    def model(request):
        texts = [it.content for it in request.messages]
        if sum(map(len, texts)) > 4 * window:
            raise ContextOverflow
        seen.extend(texts)
        if len(texts) == 1:
            return Reply("", first_calls)
        last = [it.content for it in request.messages if it.role == "tool"][-1]
        offers = re.findall(r'call_id "([^"]*)"(?: and offset (\d+))?', last)
        for call_id, offset in (it for it in offers if it not in followed):
            followed.add((call_id, offset))
            return Reply("", [call("read_result", "c0", call_id=call_id, offset=int(offset or 0))])
        return Reply("done")

    return model, seen


def test_a_result_larger_than_the_window_is_read_a_page_at_a_time(world):
    model, seen = reader([call("numbered", "c0", size=600_000)], 128_000)
    assert world.agent(model, numbered).run("go").state == "completed"
    pages = [it.rpartition("\n[")[0] for it in dict.fromkeys(seen) if len(it) > 10_000]
    assert "".join(pages) == numbered(600_000)


@pytest.mark.parametrize(("calls", "window"), [(12, 128_000), (3, 16_000)])
def test_results_that_overflow_together_are_cut_and_can_be_read_on(world, calls, window):
    model, seen = reader(
        [call("numbered", f"n{it}", size=45_000, page=it % 10) for it in range(calls)], window
    )
    outcome = world.agent(model, tool(numbered, effect_class="pure")).run("go")
    assert (outcome.state, outcome.code) == ("completed", None)
    assert any(f"{(calls - 1) % 10}:0004499" in it and "end of it" in it for it in seen[-3:])


def test_a_signal_too_long_for_the_window_is_cut_and_can_be_read_on(world):
    seen = []

    def model(request):
        seen.extend(it.content for it in request.messages)
        if len(request.messages) == 1:
            agent.runs.signal("r", notice)
            return Reply("", [call("numbered", size=10)])
        if offer := re.search(r'call_id "([^"]*)" and offset (\d+)', request.messages[-1].content):
            return Reply("", [call("read_result", call_id=offer[1], offset=int(offer[2]))])
        return Reply("done")

    notice = f'"{numbered(9_000)}"'
    agent = world.agent(model, numbered, max_context_tokens=2_000)
    assert agent.run("go", run_id="r").text == "done"
    shown = next(it for it in seen if it.startswith("[Notice]")).rpartition("\n[Cut at")[0]
    assert shown + seen[-1].removesuffix("\n[That is the end of it.]") == f"[Notice] {notice}"
