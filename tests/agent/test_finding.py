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
