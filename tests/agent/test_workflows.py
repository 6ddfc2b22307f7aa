"""Workflows, parallel calls and `arun`."""

import asyncio
import subprocess
import sys
import threading
from contextvars import ContextVar

import pytest

from agent.support import call, die, scripted, was_killed
from onceward import Agent, InvalidInput, ModelError, Node, Reply, Runs, Workflow, tool
from stores.support import PATIENCE


def saying(text):
    return Agent(lambda request: Reply(text or request.messages[0].content, tokens=1))


def test_a_node_is_sent_the_prompt_its_goal_and_the_answers_before_it(world):
    nodes = {
        "write": Node(saying(None), "Write it up.", after=["left", "right"]),
        "left": Node(saying("L")),
        "right": Node(Workflow({"inner": Node(saying("R"))})),
    }
    outcome = Workflow(nodes, store=world.url).run("Compare.")
    assert outcome.text == "Compare.\n\nWrite it up.\n\n[Result of left]\nL\n\n[Result of right]\nR"
    assert (outcome.outputs["right"], outcome.used["tokens"]) == ("R", 3)


def test_the_cap_is_reached_and_never_passed(world):
    three, slots = threading.Barrier(3), threading.Semaphore(3)

    def model(request):
        assert slots.acquire(blocking=False)
        three.wait(PATIENCE)
        slots.release()
        return Reply("done", tokens=1)

    outcome = Workflow({str(it): Node(Agent(model)) for it in range(9)}, store=world.url, concurrency=3).run()
    assert (outcome.state, len(outcome.outputs), outcome.used["tokens"]) == ("completed", 9, 9)


def test_a_failed_node_skips_what_comes_after_it_and_no_more(world):
    def refuse(request):
        raise ModelError("refused", tokens=2, final=True)

    nodes = {"bad": Node(Agent(refuse)), "next": Node(saying("N"), after=["bad"]), "other": Node(saying("O"))}
    outcome = Workflow(nodes, store=world.url).run()
    assert (outcome.state, outcome.outputs, outcome.used["tokens"]) == ("failed", {"other": "O"}, 3)
    assert outcome.detail.endswith("bad, next")


def chain(world, then):
    nodes = {
        "first": Node(world.refunder("1")),
        "second": Node(world.refunder("2", then=then), after=["first"]),
        "third": Node(world.refunder("3"), after=["second"]),
    }
    return Workflow(nodes, store=world.url)


def die_in_the_second(world):
    chain(world, die).run("go", run_id="r")


def test_a_workflow_resumes_where_it_died(world, spawn):
    assert was_killed(spawn(die_in_the_second, world))
    workflow = chain(world, lambda: None)
    assert [it.agent for it in workflow.run(run_id="r").unknown] == ["main/second"]
    workflow.runs.resolve("r", "2", happened=True)
    assert (workflow.run(run_id="r").text, world.effects) == ("refunded 3", ["1", "2", "3"])


def test_an_agent_starts_one_workflow_after_another(world):
    def start(agent):
        return [call("start_workflow", nodes=[{"node_id": "n", "agent": agent, "task": {"goal": "go"}}])]

    agents = {"one": saying("first answer"), "two": saying("second answer")}
    outcome = world.agent(scripted(start("one"), start("two")), agents=agents).run("go")
    reports = [it.content for it in outcome.messages if it.content.startswith("[Workflow completed]")]
    assert [it.rpartition(": ")[2] for it in reports] == ["first answer", "second answer"]
    assert outcome.messages[1].tool_calls[0].arguments["nodes"][0]["agent"] == "one"


def test_an_urgent_signal_ends_the_children_and_the_agent_goes_on(world):
    start = call("start_workflow", nodes=[{"node_id": "pay", "task": {"goal": "go"}}])
    agent = world.agent(
        scripted([start]), agents={"clerk": world.refunder("7", tool_options={"approval": True})}
    )
    assert agent.run("go", run_id="r").state == "waiting"
    Runs(world.url).signal("r", "the customer has withdrawn", urgent=True)
    outcome = agent.run("go", run_id="r")
    assert (outcome.state, world.effects) == ("completed", [])
    assert any("withdrawn" in it.content for it in outcome.messages)


@pytest.mark.parametrize(("after", "named"), [(["a"], "cycle"), (["b"], "depends on 'b'"), ("a", "a list")])
def test_a_bad_graph_is_refused_at_once(after, named):
    with pytest.raises(InvalidInput, match=named):
        Workflow({"a": Node(saying("A"), after=after)})


def test_the_calls_of_a_turn_run_side_by_side_and_keep_their_order(world):
    together = threading.Barrier(3)
    outcome = world.refunder("a", "b", "c", then=lambda: together.wait(PATIENCE)).run("go")
    assert outcome.text == "refunded a|refunded b|refunded c"


@pytest.mark.parametrize("asynchronously", [False, True])
def test_plain_and_async_functions_mix_under_run_and_arun(world, asynchronously):
    user, loops = ContextVar("user"), set()
    script = scripted([call("plain"), call("waits")], [call("waits")])

    def plain() -> str:
        return user.get()

    @tool(repeatable=True)
    async def waits() -> str:
        loops.add(asyncio.get_running_loop())
        return user.get()

    async def model(request):
        loops.add(asyncio.get_running_loop())
        return script(request)

    async def main():
        loops.add(asyncio.get_running_loop())
        return await agent.arun("go")

    user.set("ann")
    agent = world.agent(model, plain, waits)
    outcome = asyncio.run(main()) if asynchronously else agent.run("go")
    assert (outcome.text, len(loops)) == ("ann|ann|ann", 1)


def test_many_runs_share_one_agent(world):
    async def main():
        return await asyncio.gather(*(agent.arun("go", run_id=str(it // 2)) for it in range(16)))

    agent = world.refunder("7", patience=PATIENCE)
    assert {outcome.text for outcome in asyncio.run(main())} == {"refunded 7"}
    assert (len(world.effects), agent.runs.ids()) == (8, list("01234567"))


def test_an_async_tool_may_run_another_agent(world):
    async def inner_model(request):
        return Reply("from within")

    async def delegate() -> str:
        return world.agent(inner_model).run("go").text

    assert world.agent(scripted([call("delegate")]), delegate).run("go").text == "from within"


def test_a_kernel_alone_loads_nothing_that_only_agents_need():
    code = "import sys, onceward; onceward.Kernel.open('memory://'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"asyncio", "pydantic", "onceward.kernel.driver"} & set(loaded.split())
