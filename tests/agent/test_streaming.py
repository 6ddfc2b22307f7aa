"""`astream` tells a run as it happens, and a client that leaves harms nothing."""

import asyncio
import json
import subprocess
import sys
import threading
from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel

from agent.support import call, scripted
from onceward import Agent, ModelError, Node, Refused, Reply, StoreError, ToolContext, Workflow, tool
from onceward.agent.operating import status
from stores.legible import legible
from stores.support import wait_until


def stream(agent, *arguments, **options):
    async def collect():
        return [it async for it in agent.astream(*arguments, **options)]

    return asyncio.run(collect())


def told(events):
    return [
        (
            it.kind,
            it.text or (it.call and (it.call.call_id, it.call.state, it.call.result)) or it.outcome.state,
        )
        for it in events
    ]


def test_each_event_comes_while_the_run_is_at_that_point(world):
    heard = asyncio.Queue()

    async def model(request):
        for piece in ("One ", "moment.") if request.messages[-1].role == "user" else ():
            request.on_text(piece)
            assert (await heard.get()).text == piece
        return Reply("Paid.") if request.messages[-1].role == "tool" else Reply("One moment.", [call("pay")])

    async def pay(context: ToolContext) -> str:
        assert (await heard.get()).kind == "call"
        return context.deps

    async def main():
        events = []
        async for event in world.agent(model, pay).astream("go", deps="receipt"):
            heard.put_nowait(event)
            events.append(event)
        return events

    assert told(asyncio.run(main())) == [
        ("text", "One "),
        ("text", "moment."),
        ("call", ("pay", "running", None)),
        ("result", ("pay", "completed", "receipt")),
        ("text", "Paid."),
        ("outcome", "completed"),
    ]


def saying(*steps):
    """A text is sent, None starts again, and the last is returned or raised."""

    def model(request):
        for step in steps[:-1]:
            request.on_retry() if step is None else request.on_text(step)
        if isinstance(steps[-1], Exception):
            raise steps[-1]
        return Reply(steps[-1])

    return model


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (("No", "pe", None, "Yes", "Yes"), ["+No", "+pe", "-Nope", "+Yes"]),
        ((None, "Y", "Yes"), ["+Y", "+es"]),
        (("No", "Yes"), ["+No", "-No", "+Yes"]),
        (("No", ModelError("down")), ["+No", "-No"]),
        (("No", ModelError("never", final=True)), ["+No", "-No"]),
    ],
)
def test_the_client_is_left_with_the_text_that_was_stored(world, steps, expected):
    *events, last = stream(world.agent(saying(*steps)), "go")
    assert ([{"text": "+", "discard": "-"}[it.kind] + it.text for it in events], last.kind) == (
        expected,
        "outcome",
    )


def test_a_wait_is_told_and_a_stream_resumes_it(world):
    agent = world.refunder("7", tool_options={"approval": True})
    assert told(stream(agent, "go", run_id="r")) == [
        ("waiting", ("7", "waiting", None)),
        ("outcome", "waiting"),
    ]
    agent.runs.approve("r")
    assert [it.kind for it in stream(agent, run_id="r")] == ["call", "result", "text", "outcome"]
    assert told(stream(agent, run_id="r")) == [("text", "refunded 7"), ("outcome", "completed")]


def test_a_call_that_times_out_is_told_as_unknown(world):
    agent = world.refunder("7", then=lambda: world.wait_at("bank"), tool_options={"timeout": 0.01})
    assert told(stream(agent, "go", run_id="r"))[1:] == [
        ("result", ("7", "unknown", None)),
        ("outcome", "blocked"),
    ]
    world.open("bank")
    wait_until(lambda: agent.runs.status("r").state == "ready", "the late result")


@pytest.mark.parametrize("subagents", [False, True])
def test_the_text_of_a_node_comes_only_if_it_is_asked_for(world, subagents):
    workflow = Workflow({"draft": Node(Agent(lambda request: Reply("A draft.")))}, store=world.url)
    *events, last = stream(workflow, "go", subagents=subagents)
    assert [(it.agent, it.text) for it in events] == [("main/draft", "A draft.")] * subagents + [
        ("main", last.outcome.text)
    ]


def test_a_client_that_leaves_during_a_call_loses_nothing_and_starts_nothing(world):
    agent = world.agent(
        scripted([call("refund", order="7")], [call("refund", order="8")]),
        world.refund(lambda: world.wait_at("bank")),
    )

    async def leave():
        async for event in agent.astream("go", run_id="r"):
            if event.kind == "call":
                break

    asyncio.run(leave())
    world.open("bank")
    wait_until(lambda: agent.runs.status("r").state == "ready", "the worker to let go")
    assert world.effects == ["7"]
    assert (agent.run(run_id="r").text, world.effects) == ("refunded 7|refunded 8", ["7", "8"])


def test_a_store_that_fails_the_stream_alone_does_not_stop_a_claimed_call(world, monkeypatch):
    outcome = status.outcome

    def failing(run, *why):
        if not why and run.subject.tickets:
            raise StoreError("store-busy", "for the stream")
        return outcome(run, *why)

    monkeypatch.setattr(status, "outcome", failing)
    assert told(stream(world.refunder("7"), "go")) == [("text", "refunded 7"), ("outcome", "completed")]


def test_a_refusal_is_raised(world):
    with pytest.raises(Refused, match="run-not-found"):
        stream(world.refunder("7"), run_id="mistyped")
    with pytest.raises(Refused, match="must be one of run_id, thread"):
        world.refunder("7").astream("go", tread="alice")


def test_deps_reach_every_tool_and_are_never_stored(world, tmp_path):
    @tool
    def look(context: ToolContext) -> str:
        return f"{len(context.deps)} {context!r}"

    workflow = Workflow({"only": Node(Agent(scripted([call("look")]), [look]))}, store=world.url)
    for outcome in (workflow.run("go", deps="hunter2"), asyncio.run(workflow.arun("go", deps="hunter2"))):
        assert outcome.outputs["only"].startswith("7 ")
    assert not any(b"hunter2" in legible(it.read_bytes()) for it in tmp_path.glob("runs.db*") if it.is_file())


def test_plain_functions_under_arun_block_none_of_the_stores_threads(world):
    together = threading.Barrier(40)

    def model(request):
        together.wait(60)
        return Reply("done")

    async def main():
        agent = world.agent(model)
        return await asyncio.gather(*(agent.arun("go") for _ in range(together.parties)))

    assert {it.text for it in asyncio.run(main())} == {"done"}


def test_runs_that_wait_on_their_model_hold_no_thread_and_no_descriptor():
    benchmark = Path(__file__).parents[2] / "benchmarks/bench_waiting.py"
    table = subprocess.run([sys.executable, benchmark, "150"], capture_output=True, text=True).stdout
    completed, threads, descriptors = map(int, table.splitlines()[-1].split("|")[1:4])
    assert (completed, threads < 50, descriptors < 100) == (150, True, True)


@pytest.mark.parametrize(
    ("replies", "left"),
    [
        ([Reply("Sure!"), Reply("[1]")], "[1]"),
        ([Reply("Su", truncated=True), Reply("re!"), Reply("[", truncated=True), Reply("1]")], "[1]"),
        ([Reply("No."), Reply("Wait. ", [call("nothing")]), Reply("[1]")], "Wait. [1]"),
        ([Reply(f"No {it}.") for it in range(4)], "No 3."),
    ],
)
def test_an_answer_that_is_not_of_the_output_type_is_discarded(world, replies, left):
    script, shown = iter(replies), ""
    for event in stream(world.agent(lambda request: next(script), output_type=list[int]), "go"):
        assert event.kind != "discard" or shown.endswith(event.text)
        shown = shown.removesuffix(event.text) if event.kind == "discard" else shown + event.text
    assert shown == left and left.endswith(event.outcome.text)


def test_each_event_can_be_sent_as_json(world):
    class Receipt(BaseModel):
        day: date

    script = iter([Reply("", [call("refund", order="7")], usd=0.25), Reply('{"day": "2020-02-03"}', usd=0)])
    options = {"output_type": Receipt, "instructions": "Secret.", "limits": {"usd": 2}}
    agent = world.agent(lambda request: next(script), world.refund(), **options)
    sent = json.dumps([it.to_dict() for it in stream(agent, "go", run_id="r")])
    started, *_, ended = json.loads(sent)
    assert started["call"]["arguments"] == {"order": "7"} and "Secret." not in sent
    assert (ended["outcome"]["output"], ended["outcome"]["used"]["usd"]) == ({"day": "2020-02-03"}, 0.25)
    assert ended["outcome"] == agent.runs.status("r").to_dict()
