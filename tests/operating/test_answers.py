"""`--by` and `--arguments`."""

import re

import pytest

from agent.support import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "noor")
    return World("sqlite:///onceward.db", tmp_path)


def test_the_log_shows_who_and_when_and_both_versions(onceward, world):
    agent = world.refunder("7", then=lambda: 1 / 0, tool_options={"approval": True})
    agent.run("Go", run_id="r")
    for wrong in ("{order: 8}", "[8]", '{"order": NaN}'):
        assert "JSON" in onceward("approve", "r", "--arguments", wrong, exits=2)
    assert "your arguments" in onceward("approve", "r", "--arguments", '{"order": 8}', "--by", "li")
    (waiting,) = agent.run(run_id="r").waiting
    assert "order: Input should be a valid string" in onceward("status", "r")
    answer = onceward("approve", "r", waiting.id, "--arguments", '{"order": "8"}', "--json")["answer"]
    assert (answer["by"], answer["arguments"]) == ("noor", {"order": "8"}) and answer["at_ms"]
    agent.run(run_id="r")
    onceward("resolve", "r", "--happened", "--by", "omar"), onceward("cancel", "r")
    told = re.findall(r"\d\d:\d\d:\d\d  (asked|approved|resolved|ended) +\S+ +(.*)", onceward("log", "r"))
    assert told[:2] == [("asked", 'refund {"order": "7"}'), ("approved", 'refund {"order": 8} by li')]
    assert [it.rpartition(" by ")[2] for _, it in told[3:]] == ["noor", "omar", "noor"]
    assert world.effects == ["8"]
