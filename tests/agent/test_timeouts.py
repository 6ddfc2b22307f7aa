"""A run stops waiting for a call at its timeout. The call may go on, and nothing may repeat it meanwhile."""

import asyncio
import threading

import pytest

from agent.support import call, die, results, scripted, was_killed
from onceward import Refused, ToolContext, ToolError, tool
from stores.support import PATIENCE, wait_until

SOON = 0.01


def run_either_way(agent, is_awaited, *arguments, **options):
    return asyncio.run(agent.arun(*arguments, **options)) if is_awaited else agent.run(*arguments, **options)


def slow_refunder(world, then=lambda: None, parallel_calls=8, **options):
    def pay():
        world.wait_at("bank")
        then()

    return world.refunder(
        "7", then=pay, tool_options={"timeout": SOON, **options}, parallel_calls=parallel_calls
    )


def once_it_has_stopped(runs):
    wait_until(lambda: "still running" not in str(runs.status("r").calls), "the call to stop")
    return runs.status("r")


@pytest.mark.parametrize(("is_awaited", "parallel_calls"), [(False, 8), (False, 1), (True, 8)])
def test_an_irreversible_call_is_unknown_until_its_late_result_is_stored(
    each_world, is_awaited, parallel_calls
):
    world = each_world
    with slow_refunder(world, parallel_calls=parallel_calls) as agent:
        runs = agent.runs
        for _ in range(2):
            outcome = run_either_way(agent, is_awaited, "go", run_id="r")
            assert (outcome.code, [it.error for it in outcome.unknown]) == (
                "reconciliation-required",
                ["it timed out, and is still running"],
            )
        with pytest.raises(Refused, match="may yet happen"):
            runs.resolve("r", happened=False)
        world.open("bank")
        assert once_it_has_stopped(runs).state == "ready"
        assert (agent.run(run_id="r").text, world.effects) == ("refunded 7", ["7"])


def refuse():
    raise ToolError("no funds")


def break_off():
    raise OSError


def test_a_late_refusal_is_told_to_the_model(world):
    agent = slow_refunder(world, refuse)
    assert agent.run("go", run_id="r").unknown
    world.open("bank")
    once_it_has_stopped(agent.runs)
    assert results(agent.run(run_id="r")) == [("7", "no funds", True)]


def test_a_call_that_raises_late_can_then_be_ruled_out(world):
    agent = slow_refunder(world, break_off)
    agent.run("go", run_id="r")
    world.open("bank")
    assert [it.error for it in once_it_has_stopped(agent.runs).unknown] == ["OSError"]
    agent.runs.resolve("r", happened=False)
    assert (world.refunder("7").run(run_id="r").text, world.effects) == ("refunded 7", ["7", "7"])


def test_a_person_may_say_that_it_happened_and_a_late_refusal_is_then_flagged(world):
    agent = slow_refunder(world, refuse)
    agent.run("go", run_id="r")
    agent.runs.resolve("r", happened=True, value="seen")
    world.open("bank")
    wait_until(lambda: agent.runs.status("r").calls[0].flagged, "the flag")
    assert agent.run(run_id="r").text == "seen"


def time_out_and_die(world):
    slow_refunder(world).run("go", run_id="r")
    world.wait_for("7")
    die()


def test_a_call_whose_worker_has_died_can_be_ruled_out(world, spawn):
    assert was_killed(spawn(time_out_and_die, world))
    agent = world.refunder("7")
    agent.runs.resolve("r", happened=False)
    assert agent.run(run_id="r").text == "refunded 7"


@pytest.mark.parametrize("options", [{"probe": lambda order: False}, {"effect_class": "idempotent-keyed"}])
def test_a_call_that_is_still_running_is_neither_probed_nor_sent_again(world, options):
    agent = slow_refunder(world, **options)
    assert [agent.run("go", run_id="r").code for _ in range(2)] == ["effect-in-doubt"] * 2
    world.open("bank")
    once_it_has_stopped(agent.runs)
    assert (agent.run(run_id="r").text, world.effects) == ("refunded 7", ["7"])


def test_a_keyed_call_that_raises_after_its_timeout_is_not_tried_again(world):
    agent = slow_refunder(world, break_off, effect_class="idempotent-keyed")
    assert agent.run("go", run_id="r").code == "effect-in-doubt"
    world.open("bank")
    assert [it.needs_ruling for it in once_it_has_stopped(agent.runs).unknown] == [True]
    assert world.effects == ["7"]


def test_the_log_shows_a_call_that_is_sent_again_after_its_probe(world):
    options = {"probe": lambda order: False}
    world.refunder("7", then=break_off, tool_options=options).run("go", run_id="r")
    (agent := world.refunder("7", tool_options=options)).run(run_id="r")
    kinds = [it.kind for it in agent.runs.log("r") if it.id.endswith("call0")]
    assert kinds == ["called", "unknown", "probed", "called", "returned"]


def test_a_probe_that_times_out_cannot_tell(world):
    world.refunder("7", then=break_off, tool_options={"probe": lambda order: None}).run("go", run_id="r")
    outcome = slow_refunder(world, probe=lambda order: world.wait_at("bank")).run(run_id="r")
    world.open("bank")
    assert [(it.needs_ruling, it.error) for it in outcome.unknown] == [
        (True, "the probe timed out after 0.01 s")
    ]


@pytest.mark.parametrize("is_awaited", [False, True])
def test_a_pure_call_gives_the_model_an_error_and_is_charged(world, is_awaited):
    was_cancelled = threading.Event()

    @tool(effect_class="pure", timeout=SOON)
    def plain() -> None:
        world.wait_at("never")

    @tool(effect_class="pure", timeout=SOON)
    async def awaiting() -> None:
        try:
            await asyncio.Event().wait()
        finally:
            was_cancelled.set()

    model = scripted([call("plain"), call("awaiting")])
    agent = world.agent(model, plain, awaiting, limits={"wall_time_minutes": 1})
    outcome = run_either_way(agent, is_awaited, "go")
    world.open("never")
    assert [it[1:] for it in results(outcome)] == [("The tool timed out after 0.01 s.", True)] * 2
    assert outcome.used["wall_time_minutes"] >= 2 * SOON / 60 and was_cancelled.wait(PATIENCE)


def test_the_calls_beside_it_go_on_and_the_run_takes_a_result_that_comes_meanwhile(world):
    @tool(timeout=SOON)
    def slow(context: ToolContext) -> str:
        wait_until(lambda: agent.runs.status("r").unknown, "its own timeout")
        context.report_usage(tokens=1_000)
        return "late"

    @tool(timeout=PATIENCE)
    def patient() -> str:
        wait_until(lambda: agent.runs.status("r").calls[0].result, "the late result")
        return "in time"

    agent = world.agent(scripted([call("slow"), call("patient")]), slow, patient)
    outcome = agent.run("go", run_id="r")
    assert (outcome.text, outcome.used["tokens"]) == ("late|in time", 1_020)
