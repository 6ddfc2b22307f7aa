"""`onceward raise-limit`, as `status` suggests it."""

import shlex

import pytest

from onceward import Agent, Reply


@pytest.mark.parametrize(
    ("options", "suggested"),
    [
        ({"limits": {"tokens": 0, "commands": 3}}, "tokens=1"),
        ({"limits": {"tokens": 30, "usd": 1e-7}, "reserve_tokens": 50}, "tokens=60"),
    ],
)
def test_the_command_that_status_suggests_lets_the_run_go_on(onceward, options, suggested):
    agent = Agent(lambda request: Reply("Done.", tokens=1, usd=0), **options)
    agent.run("Go.", run_id="r")
    command, cancel = onceward("status", "r", "--json")["next"]
    assert (command, cancel) == (f"onceward raise-limit r {suggested}", "onceward cancel r")
    assert "r: ready" in onceward(*shlex.split(command)[1:], "--by", "maria")
    assert f"{suggested.replace('=', ' to ')} by maria" in onceward("log", "r")
    assert agent.run(run_id="r").text == "Done."


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ("tokens", "tokens=9000"),
        ("by=3", "one of"),
        ("tokens=1.5", "whole number"),
        ("usd=0.5", "is 2, so 0.5"),
    ],
)
def test_a_limit_that_cannot_be_set_is_named(onceward, limit, said):
    Agent(lambda request: Reply(), limits={"tokens": 0, "usd": 2}).run("Go.", run_id="r")
    assert said in onceward("raise-limit", "r", limit, exits=2)
