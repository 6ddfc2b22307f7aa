"""A server finds each run of its own agent that can go on, and no other."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
from contextlib import aclosing, contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from agent.support import call, die, finish, scripted, was_killed
from onceward import Agent, ModelError, Node, Refused, Reply, StoreError, ToolContext, Workflow, tool
from onceward.agent.outcomes import Outcome
from onceward.agent.serving import agenda, backoff, looks, server
from onceward.agent.serving.agenda import Agenda
from onceward.agent.serving.looks import Look
from onceward.cli.app import app
from onceward.stores.index import IndexEntry
from onceward.stores.urls import open_backend
from stores.support import PATIENCE, wait_until


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(server, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(server, "REVIEW_SECONDS", 0.02)
    monkeypatch.setattr(backoff, "FIRST_PAUSE", 0.01)


pytestmark = pytest.mark.usefixtures("quick")


@contextmanager
def served(agent, **options):
    thread = threading.Thread(target=agent.serve, kwargs={"stop": (stop := threading.Event()), **options})
    thread.start()
    try:
        yield agent.runs
    finally:
        stop.set()
        thread.join()


def comes_to(runs, run_id, state):
    wait_until(lambda: runs.status(run_id).state == state, f"{run_id} to be {state}")
    return runs.status(run_id)


def die_in_the_tool(world):
    world.refunder("7", then=die, name="shop").run("go", run_id="unknown")


def die_in_the_model(world):
    world.agent(lambda request: die(), world.refund(), name="shop").run("go", run_id="orphan")


def test_it_takes_up_new_orphaned_and_resolved_runs(each_world, spawn):
    world = each_world
    with world.refunder("7", name="shop") as agent:
        assert [agent.submit("go", run_id="new").state for _ in range(2)] == ["ready"] * 2
        assert world.effects == [] and was_killed(spawn(die_in_the_tool, world))
        with served(agent) as runs:
            assert was_killed(spawn(die_in_the_model, world))
            assert [comes_to(runs, it, "completed").text for it in ("new", "orphan")] == ["refunded 7"] * 2
            runs.resolve("unknown", happened=True, value="seen")
            assert comes_to(runs, "unknown", "completed").text == "seen"
    assert world.effects == ["7"] * 3


def test_it_takes_up_a_run_that_is_approved_and_then_given_more_budget(world):
    agent = world.refunder("7", tool_options={"approval": True}, limits={"tokens": 10})
    with served(agent) as runs:
        assert agent.run("go", run_id="r").code == "budget-exhausted"
        runs.raise_limit("r", tokens=100)
        comes_to(runs, "r", "waiting")
        runs.approve("r")
        assert comes_to(runs, "r", "completed").text == "refunded 7"


def test_the_runs_of_a_thread_are_served_in_turn(world):
    agent = world.agent(
        lambda request: Reply("".join(it.content for it in request.messages if it.role == "user"))
    )
    assert [agent.submit(it, run_id=it, thread="t").state for it in "cba"] == ["ready", "queued", "queued"]
    with served(agent) as runs:
        assert comes_to(runs, "a", "completed").text == "cba"


def test_a_branch_that_is_approved_goes_on_while_another_waits(world):
    nodes = {it: Node(world.refunder(it, tool_options={"approval": True})) for it in "78"}
    workflow = Workflow(nodes, store=world.url)
    workflow.submit("go", run_id="r")
    with served(workflow) as runs:
        wait_until(lambda: len(runs.status("r").waiting) == 2, "both questions")
        runs.approve("r", "8")
        wait_until(lambda: runs.status("r").outputs == {"8": "refunded 8"}, "that branch")


def pay_from(account, order: str) -> str:
    return account


def payer(world, account, **options):
    return world.agent(
        scripted([call("pay", order="7")]), tool(partial(pay_from, account), name="pay"), **options
    )


def test_a_server_leaves_the_runs_of_other_agents_alone(world, caplog):
    ours, theirs = payer(world, "ours"), payer(world, "theirs")
    theirs.submit("go", run_id="a")
    with pytest.raises(Refused, match="was started by the agent"):
        ours.submit("go", run_id="a")
    with served(payer(world, "ours")) as runs:
        wait_until(lambda: f"give it name={theirs.name!r}" in caplog.text, "the warning")
        ours.submit("go", run_id="b")
        assert (comes_to(runs, "b", "completed").text, runs.status("a").state) == ("ours", "ready")
    with served(payer(world, "theirs", instructions="Deployed since.", name=theirs.name)) as runs:
        assert comes_to(runs, "a", "completed").text == "theirs"


def test_an_unnamed_server_goes_on_after_a_deploy_that_keeps_its_tools_or_adds_one(world):
    def look() -> None: ...

    model = scripted([call("pay", order="7")])
    pay = tool(partial(pay_from, "ours"), name="pay")
    still_defined = world.agent(model, pay, instructions="Answer in French.")
    still_defined.submit("go", run_id="french")
    for run_id, deployed in (("a", {"instructions": "Be brief."}), ("b", {})):
        world.agent(model, pay).submit("go", run_id=run_id)
        gc.collect()
        with served(world.agent(model, pay, *[look] * (not deployed), **deployed)) as runs:
            assert comes_to(runs, run_id, "completed").text == "ours"
            assert runs.status("french").state == "ready"


class Bank:
    def __init__(self, account, password=""):
        self.account, self.password = account, password

    def pay(self) -> None: ...


def test_agents_that_differ_have_different_names():
    def model(request): ...

    agents = [
        Agent(model),
        Agent(lambda request: Reply("A")),
        Agent(lambda request: Reply("B")),
        Agent(model, instructions="Be brief."),
        Agent(model, memory="notes"),
        *(Agent(model, [Bank(it).pay]) for it in ("ours", "theirs", 7)),
        *(Agent(model, agents={"helper": Agent(model, instructions=it)}) for it in "ab"),
        *(Workflow({"only": Node(Agent(model), it)}) for it in "ab"),
        Agent(model, [tool(Bank("ours").pay, approval=True)]),
        Agent(model, output_type=int),
    ]
    assert len({it.name for it in agents}) == len(agents)
    assert Agent(model, [Bank("ours", "hunter2").pay], max_turns=3).name == agents[5].name


def test_deps_can_come_from_a_runs_metadata_and_a_bad_run_stops_no_other(world, caplog):
    def whose(context: ToolContext) -> str:
        if context.deps == "interrupt":
            raise KeyboardInterrupt
        return context.deps

    async def deps_for(run):
        return run.metadata["customer"]

    agent = world.agent(scripted([call("whose")]), tool(whose, effect_class="pure"))

    async def main():
        async with agent.serving(deps_for=deps_for, concurrency=1):
            await agent.asubmit("go", run_id="a")
            await agent.asubmit("go", run_id="b", metadata={"customer": "interrupt"})
            await asyncio.to_thread(wait_until, lambda: "'b' is tried again in 0.04 s" in caplog.text, "b")
            await agent.asubmit("go", run_id="c", metadata={"customer": "ann"})
            return await asyncio.to_thread(comes_to, agent.runs, "c", "completed")

    assert asyncio.run(main()).text == "ann"
    assert "run 'a' is tried again in 0.01 s: KeyError" in caplog.text


def test_it_outlasts_a_provider_and_a_store_that_fail(world, monkeypatch):
    failures = [ModelError("down", tokens=0), OSError()] * 2

    def model(request):
        if failures:
            raise failures.pop()
        return Reply("done")

    listing, outages = looks.unattended, [StoreError("store-unavailable", "down")] * 2

    def unattended(backend):
        if outages:
            raise outages.pop()
        return listing(backend)

    monkeypatch.setattr(looks, "unattended", unattended)
    agent = world.agent(model)
    agent.submit("go", run_id="r")
    with served(agent) as runs:
        assert comes_to(runs, "r", "completed").text == "done"


def test_an_error_that_is_charged_is_not_paid_for_without_end(world, caplog):
    def model(request):
        raise ModelError("refused", tokens=100)

    agent = world.agent(model)
    agent.submit("go", run_id="r")
    with served(agent) as runs:
        wait_until(lambda: "left for a person" in caplog.text, "it to give up")
    assert runs.status("r").used["tokens"] == 100 * (1 + agenda.PAID_RETRIES)


def tries_in(seconds, arrivals, is_failing):
    """When each run is tried, by an agenda on a clock of the test's own."""
    plan, tries, states = Agenda(lambda agent: agent == "a"), [], {}
    for now in (tick / 4 for tick in range(4 * seconds)):
        states |= dict.fromkeys(arrivals.get(now, ()), ("ready", None))
        plan.add({it: IndexEntry("active") for it in states if states[it][0] == "ready"})
        for run_id in plan.take(8, now):
            outcome = partial(Outcome, run_id, used={"tokens": 0}, agent="a")
            assert plan.should_run(Look(outcome(states[run_id][0], code=states[run_id][1]), 1, {}), now)
            tries.append((run_id, now))
            states[run_id] = ("blocked", "model-error") if is_failing(run_id, now) else ("completed", None)
            plan.finish(run_id, outcome(states[run_id][0], code=states[run_id][1]), now)
    return SimpleNamespace(tries=tries, states={it for it, _ in states.values()})


@pytest.fixture
def real_pauses(monkeypatch, quick):
    monkeypatch.setattr(backoff, "FIRST_PAUSE", 1.0)
    monkeypatch.setattr(agenda.logger, "disabled", True)


@pytest.mark.usefixtures("real_pauses")
def test_a_provider_that_is_down_is_asked_seldom_however_many_runs_wait():
    found = tries_in(700, {0: map(str, range(200))}, lambda run_id, now: now < 600)
    assert (sum(now < 600 for _, now in found.tries) < 70, found.states) == (True, {"completed"})


@pytest.mark.usefixtures("real_pauses")
def test_runs_that_always_fail_neither_spin_nor_hold_up_a_new_one():
    found = tries_in(3_600, {0: "abcde", 1_000: ["good"]}, lambda run_id, now: run_id != "good")
    assert ("good", 1_000) in found.tries and len(found.tries) < 5 * 25


def test_an_idle_server_reads_no_run_that_has_ended_and_others_only_once(world, monkeypatch):
    backend, calls = open_backend(world.url), []
    agent = Agent(scripted([call("refund", order="7")]), [world.refund(approval=True)], store=backend)
    for run_id in ("waiting", "ended"):
        agent.run("go", run_id=run_id)
    agent.runs.cancel("ended")
    payer(world, "theirs").submit("go", run_id="foreign")

    def counted(name, method, *arguments):
        calls.append((name, *arguments[:1]))
        return method(*arguments)

    for name in ("read", "find", "logs", "search"):
        monkeypatch.setattr(backend, name, partial(counted, name, getattr(backend, name)))
    with served(agent):
        wait_until(lambda: ("read", "run/waiting") in calls and ("read", "run/foreign") in calls, "both")
        before = len(calls)
        wait_until(lambda: len(calls) > before + 60, "many polls")
    assert {it[0] for it in calls[-20:]} == {"search"} and not any("run/ended" in it for it in calls)
    assert all("completed" not in it[1].states for it in calls if it[0] == "search")


PROGRAM = """
import sys
from agent.support import World, call, scripted

world = World(*open("world").read().split())
model = scripted([call("refund", order="7")], [call("refund", order="8")])
agent = world.agent(model, world.refund(lambda: world.wait_at("bank")))
if __name__ == "__main__":
    agent.submit("go", run_id=sys.argv[1])
"""


@pytest.fixture
def command(world, tmp_path, monkeypatch, pytestconfig):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent").symlink_to(pytestconfig.rootpath / "tests/agent")
    (tmp_path / "stores").symlink_to(pytestconfig.rootpath / "tests/stores")
    (tmp_path / "shop.py").write_text(PROGRAM)
    (tmp_path / "world").write_text(f"{world.url} {tmp_path}")
    started = []

    def start(*options):
        words = [sys.executable, "-m", "onceward", "serve", *options]
        started.append(subprocess.Popen(words, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_on_sigterm_the_command_stores_the_calls_under_way_and_starts_no_more(world, command):
    subprocess.run([sys.executable, "shop.py", "r"], check=True)
    process = command("shop:agent")
    world.wait_for("7")
    process.terminate()
    while "stopping" not in (line := process.stderr.readline()):
        assert line
    world.open("bank")
    assert process.wait(PATIENCE) == 0
    with world.agent(scripted()) as onlooker:
        outcome = onlooker.runs.status("r")
    assert (outcome.state, outcome.calls[0].result, world.effects) == ("ready", "refunded 7", ["7"])


def serve_a_call_that_hangs(world, grace):
    agent = world.refunder("7", then=lambda: world.wait_at("never"))
    agent.submit("go", run_id="r")
    agent.serve(grace=grace)


@pytest.mark.parametrize("grace", [0, 3_600])
def test_a_call_that_outlasts_the_grace_or_a_second_signal_is_unknown(world, spawn, grace):
    process = spawn(serve_a_call_that_hangs, world, grace)
    world.wait_for("7")
    for number in (signal.SIGINT, signal.SIGTERM)[: 1 + bool(grace)]:
        os.kill(process.pid, number)
    assert (finish(process), world.refunder("7").runs.status("r").code) == (0, "reconciliation-required")


def serve_until_a_tools_thread_is_signalled(world):
    agent = world.refunder("7", then=lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM))
    agent.submit("go")
    agent.serve()


def test_a_signal_stops_it_whichever_thread_takes_that(world, spawn):
    assert finish(spawn(serve_until_a_tools_thread_is_signalled, world)) == 0


def serve_until_told(world):
    world.refunder("7", name="shop").serve(concurrency=4)


def test_several_servers_share_a_store_and_each_call_is_made_once(each_world, spawn):
    with each_world.refunder("7", name="shop") as agent:
        servers = [spawn(serve_until_told, each_world) for _ in range(3)]
        for run_id in [agent.submit("go").run_id for _ in range(12)]:
            assert comes_to(agent.runs, run_id, "completed").unmetered == 0
    assert each_world.effects == ["7"] * 12
    for process in servers:
        process.kill()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere:agent"], "nowhere does not load"),
        (["json:dumps"], "not an Agent or a Workflow"),
        (["tiny.py", "--concurrency=0"], "concurrency must be"),
        (["tiny.py", "--deps=json:dumps", "--deps-for=json:dumps"], "not both"),
    ],
)
def test_bad_input_to_the_command_is_named(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "tiny.py").write_text("from onceward import Agent\nagent = Agent(print, store='memory://')")
    result = CliRunner().invoke(app, ["serve", *words], catch_exceptions=False)
    assert (result.exit_code, message in result.output) == (2, True)


@pytest.mark.parametrize("timeout", [None, 0.01], ids=["client left", "timed out"])
def test_to_stop_it_waits_for_a_call_that_a_stream_has_left_behind(world, timeout):
    agent = world.refunder("7", then=lambda: world.wait_at("paid"), tool_options={"timeout": timeout})

    async def main():
        async with aclosing(agent.astream("go", run_id="r")) as events:
            while (await anext(events)).kind != ("outcome" if timeout else "call"):
                pass
        async with agent.serving():
            asyncio.get_running_loop().call_later(0.2, world.open, "paid")
        return agent.runs.status("r")

    try:
        outcome = asyncio.run(main())
    finally:
        world.open("paid")
    assert ([it.state for it in outcome.calls], world.effects) == (["completed"], ["7"])


def test_it_names_an_agent_that_it_may_have_been_before_a_rename(world, caplog):
    world.refunder("7", name="desk").submit("go", run_id="a")
    with caplog.at_level("INFO", "onceward.agent"), served(world.refunder("7", name="helpdesk")):
        wait_until(lambda: "give it name='desk'" in caplog.text, "the mention")
