"""No reply of a model can wedge a run."""

from functools import reduce
from itertools import count

import pytest

from agent.support import call, results, scripted
from onceward import Agent, Reply, ToolCall
from onceward.kernel.driver import SYSCALL_TOOL_NAMES


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), [])


def node(name, *after, **more):
    return {"node_id": name, "task": {"goal": name}, "depends_on": list(after), **more}


BAD_CALLS = {
    "broken JSON": ToolCall("c", "refund", '{"order": "7"'),
    "a list": ToolCall("c", "refund", ["7"]),
    "JSON of a string": ToolCall("c", "refund", '"7"'),
    "a wrong type": call("refund", order=7),
    "a missing argument": call("refund"),
    "an extra argument": call("refund", order="7", approved=True),
    "NaN": call("refund", order=float("nan")),
    "a lone surrogate": call("refund", order="\ud800"),
    "an escaped lone surrogate": ToolCall("c", "refund", r'{"order": "\ud800"}'),
    "an enormous integer": call("refund", order=10**5000),
    "not JSON at all": call("refund", order={object()}),
    "too deep for the driver": call("refund", order=nested(70)),
    "too deep to store": call("refund", order=nested(500)),
    "text too deep to parse": ToolCall("c", "refund", "[" * 100_000),
    "too wide": call("refund", order=[0] * 70_000),
    "an unknown tool": call("rm"),
    "no name and no id": ToolCall(None, None, None),
    "an id of control characters": ToolCall("\0\n" * 300, "rm"),
    "the runner's own name": call("!invalid", problem=1),
    "a cycle": call("start_workflow", nodes=[node("a", "b"), node("b", "a")]),
    "a repeated node": call("start_workflow", nodes=[node("a"), node("a")]),
    "a node with no id": call("start_workflow", nodes=[node("")]),
    "an unknown agent": call("start_workflow", nodes=[node("a", agent="nobody")]),
    "no nodes": call("start_workflow", nodes=[]),
    "a bad query": call("memory", top_k=-1),
    **{f"a bare {name}": call(name) for name in SYSCALL_TOOL_NAMES if name != "memory"},
}


def equipped(world, model):
    return world.agent(model, world.refund(approval=True), agents={"helper": Agent(scripted())}, memory="m")


@pytest.mark.parametrize("bad", BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_bad_call_runs_nothing_and_gets_an_error_result(world, bad):
    outcome = equipped(world, scripted([bad])).run("go")
    ((call_id, _, is_error),) = results(outcome)
    assert (outcome.state, is_error, world.effects) == ("completed", True, [])
    assert outcome.messages[1].tool_calls[0].id == call_id


def test_the_model_is_told_what_was_wrong_and_shown_its_own_call(world):
    asked = ToolCall("c", "refund", '{"order": 7}')
    outcome = equipped(world, scripted([asked, call("rm")])).run("go")
    assert list(outcome.messages[1].tool_calls) == [asked, call("rm")]
    assert "order: Input should be a valid string" in outcome.text
    assert "Unknown tool 'rm'. The tools are: refund, remember, start_workflow, memory." in outcome.text


def test_syscalls_that_would_collide_are_refused_and_their_ids_may_repeat(world):
    query, start = call("memory"), call("start_workflow", nodes=[node("a")])
    outcome = equipped(world, scripted([query, query], [start, start], [query], [query])).run("go")
    assert [is_error for _, _, is_error in results(outcome)] == [True] * 4 + [False] * 2


def test_a_tool_may_have_the_name_of_a_syscall(world):
    outcome = world.agent(scripted([call("send_message", order="7")]), world.refund(name="send_message")).run(
        "go"
    )
    assert (outcome.text, outcome.messages[1].tool_calls[0].name) == ("refunded 7", "send_message")


@pytest.mark.parametrize(
    ("asks", "state", "code"),
    [
        (lambda turn: call("refund", order=str(turn)), "completed", "max_turns"),
        (lambda turn: call("memory"), "completed", "max_turns"),
        (lambda turn: call("start_workflow", nodes=[node("a"), node("b")]), "completed", "max_turns"),
        (lambda turn: call("refund", order="7"), "failed", "no_progress"),
    ],
)
def test_a_model_that_never_stops_is_stopped(world, asks, state, code):
    turns = count()
    agent = world.agent(
        lambda _: Reply("more", [asks(next(turns))], tokens=1),
        world.refund(),
        agents={"helper": Agent(scripted())},
        memory="m",
        max_turns=9,
    )
    outcome = agent.run("go")
    assert (outcome.state, outcome.code) == (state, code)
    assert next(turns) <= 11


def test_a_reply_that_is_not_a_reply_blocks_the_run_and_says_so(world):
    outcome = world.agent(lambda _: "hello").run("go", run_id="r")
    assert (outcome.state, outcome.unmetered) == ("blocked", 1)
    assert "must be a Reply" in outcome.detail
    assert world.agent(lambda _: Reply("hello")).run("go", run_id="r").text == "hello"


def test_a_reply_that_was_cut_off_is_continued_and_joined(world):
    parts = iter([Reply("The answer", truncated=True), Reply(" is 42.")])
    assert world.agent(lambda _: next(parts)).run("go").text == "The answer is 42."
