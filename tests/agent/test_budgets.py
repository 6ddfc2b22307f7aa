"""Budgets."""

import pytest

from agent.support import call, die, finish, scripted, was_killed
from onceward import (
    Agent,
    InvalidInput,
    ModelError,
    Node,
    Reply,
    Runs,
    ToolContext,
    ToolError,
    Workflow,
    tool,
)
from stores.support import wait_until


def paid(world, tokens=10, then=lambda: None):
    def model(request):
        world.do("paid")
        then()
        return Reply("done", tokens=tokens)

    return model


def test_an_exhausted_budget_allows_no_call_not_even_a_final_answer(world):
    turns = [[call("refund", order=str(turn))] for turn in range(9)]
    agent = world.agent(scripted(*turns), world.refund(), limits={"tokens": 25})
    for outcome in (agent.run("go", run_id="r"), agent.run("go", run_id="r"), agent.runs.status("r")):
        assert (outcome.state, outcome.code, outcome.used["tokens"]) == ("blocked", "budget-exhausted", 30)
    assert world.effects == ["0", "1"]


def test_the_defaults_do_not_end_a_healthy_run(world):
    @tool
    def build(number: int, context: ToolContext) -> None:
        context.report_usage(commands=5, patches=1, changed_lines=100, authority_mutations=1)
        raise ToolError("try again")

    outcome = world.agent(scripted(*([call("build", number=it)] for it in range(20))), build).run("go")
    assert (outcome.state, outcome.code, outcome.used["commands"]) == ("completed", None, 100)


def spend_the_last(world):
    agent = world.agent(paid(world, 500), limits={"tokens": 100}, reserve_tokens=100, patience=100)
    world.do("ready")
    world.wait_at("go")
    agent.run("go", run_id="r")


def test_eight_processes_buy_the_last_call_once(world, spawn):
    world.agent(scripted()).runs.close()
    workers = [spawn(spend_the_last, world) for _ in range(8)]
    wait_until(lambda: len(world.effects) == 8, "the workers")
    world.open("go")
    assert [finish(worker) for worker in workers] == [0] * 8
    assert (world.effects.count("paid"), Runs(world.url).status("r").used["tokens"]) == (1, 500)


@pytest.mark.parametrize("reserve", [None, 60])
def test_of_eight_agents_one_gets_the_last_affordable_call(world, reserve):
    nodes = {str(it): Node(Agent(paid(world, 500), reserve_tokens=reserve)) for it in range(8)}
    outcome = Workflow(nodes, store=world.url, limits={"tokens": 100}).run("go")
    assert (outcome.code, outcome.used["tokens"], world.effects) == ("budget-exhausted", 500, ["paid"])


@pytest.mark.parametrize("dimension", ["tokens", "commands"])
def test_of_eight_tool_calls_one_gets_the_last_affordable_call(world, dimension):
    @tool(reserve={dimension: 2})
    def buy(item: int, context: ToolContext) -> None:
        world.do(item)
        context.report_usage(**{dimension: 7})

    calls = [call("buy", str(it), item=it) for it in range(8)]
    outcome = world.agent(scripted(calls, tokens=0), buy, limits={dimension: 3}).run("go")
    assert (outcome.code, outcome.used[dimension], world.effects) == ("budget-exhausted", 7, ["0"])


@pytest.mark.parametrize(
    ("error", "tokens", "unmetered"),
    [(ModelError("overloaded", tokens=3), 3, 0), (ModelError("timed out"), 0, 1), (OSError("reset"), 0, 1)],
)
def test_a_call_that_fails_is_charged_once_or_flagged_and_can_be_retried(world, error, tokens, unmetered):
    def fail():
        raise error

    outcome = world.agent(paid(world, then=fail)).run("go", run_id="r")
    assert (outcome.state, outcome.used["tokens"], outcome.unmetered) == ("blocked", tokens, unmetered)
    assert outcome.code == "model-error"
    assert (str(error) if isinstance(error, ModelError) else "OSError") in outcome.detail
    for _ in range(2):
        outcome = world.agent(paid(world)).run("go", run_id="r")
        assert (outcome.state, outcome.used["tokens"], outcome.unmetered) == (
            "completed",
            tokens + 10,
            unmetered,
        )
    assert world.effects == ["paid"] * 2


def test_a_call_that_loses_a_race_to_write_is_charged_once(world):
    signals = iter(["look again"])

    def write_first():
        for text in signals:
            Runs(world.url).signal("r", text)

    outcome = world.agent(paid(world, then=write_first)).run("go", run_id="r")
    assert (outcome.used["tokens"], world.effects) == (20, ["paid"] * 2)
    assert "look again" in outcome.messages[-2].content


def pay_and_die(world):
    world.agent(paid(world, then=die), limits={"tokens": 100}).run("go", run_id="r")


def test_usage_that_is_lost_in_a_crash_is_flagged(world, spawn):
    for crashes in (1, 2):
        assert was_killed(spawn(pay_and_die, world))
        assert Runs(world.url).status("r").unmetered == crashes
    outcome = world.agent(paid(world), limits={"tokens": 100}).run("go", run_id="r")
    assert (outcome.state, outcome.used["tokens"], outcome.unmetered) == ("completed", 10, 2)


@pytest.mark.parametrize("tokens", [None, -1, float("nan")])
def test_missing_usage_is_estimated_and_flagged(world, tokens):
    outcome = world.agent(paid(world, tokens)).run("go " * 100)
    assert (outcome.state, outcome.unmetered) == ("completed", 1)
    assert outcome.used["tokens"] >= 75


def test_a_tool_in_doubt_is_charged_what_it_reported(world):
    def buy(context: ToolContext) -> None:
        context.report_usage(tokens=7)
        raise TimeoutError

    outcome = world.agent(scripted([call("buy")]), buy).run("go")
    assert (outcome.state, outcome.used["tokens"]) == ("blocked", 17)


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: Agent(scripted(), limits={"token": 5}), "one of .*tokens"),
        (lambda: Agent(scripted(), limits={"turns": 5}), "max_turns"),
        (lambda: Agent(scripted(), max_turns=0), "max_turns"),
        (lambda: Workflow({"a": Node(Agent(scripted(), limits={"tokens": 5}))}), "one budget"),
    ],
)
def test_a_limit_that_would_not_bind_is_refused(build, named):
    with pytest.raises(InvalidInput, match=named):
        build()


def test_a_reply_without_usage_is_flagged_even_if_the_run_is_cancelled_meanwhile(world):
    def model(request):
        agent.runs.cancel("r")
        return Reply("Too late.")

    outcome = (agent := world.agent(model)).run("go", run_id="r")
    assert (outcome.state, outcome.unmetered, outcome.used["tokens"] > 0) == ("cancelled", 1, True)
