"""Runs are found by their state, age and metadata."""

import pytest

from agent.support import scripted
from onceward import InvalidInput, Runs


def test_runs_are_listed_by_state(world):
    world.agent(scripted()).run("Hello", run_id="done")
    for name in ("asked", "answered"):
        world.refunder("7", tool_options={"approval": True}).run("Refund", run_id=name)
    with Runs(world.url) as runs:
        runs.approve("answered")
        found = {state: runs.ids(state=state) for state in ("completed", "waiting", "ready", "blocked")}
        assert found == {"completed": ["done"], "waiting": ["asked"], "ready": ["answered"], "blocked": []}
        with pytest.raises(InvalidInput, match="one of"):
            runs.ids(state="stuck")


def test_a_run_keeps_the_metadata_that_it_began_with(world):
    agent = world.agent(scripted())
    agent.run("Hello", run_id="other", metadata={"customer": "8", "plan": "free"})
    first = agent.run("Hello", run_id="mine", metadata={"customer": "7", "plan": "free"})
    assert first.metadata == agent.run(run_id="mine").metadata == {"customer": "7", "plan": "free"}
    assert agent.runs.ids(metadata={"plan": "free"}) == ["mine", "other"]
    assert agent.runs.ids(metadata={"plan": "free", "customer": "7"}) == ["mine"]
