"""Short crash campaigns. docs/stores.md says how to run long ones."""

from random import Random

import pytest

from onceward import Kernel, Runs
from stores import agent_campaign, campaign
from stores.agent_campaign.judge import HARD_CASES
from stores.agent_campaign.ledger import Ledger
from stores.agent_campaign.operator import Operator
from stores.campaign_crew import Tally

# The rarest of the others can take hundreds of kills.
COMMON_CASES = {"ran under run", "ran under arun", "approved", "completed", "left unknown by a kill"}


def test_kills_among_eight_competing_processes_break_no_promise(durable_url, tmp_path):
    report = campaign.run(durable_url, tmp_path, kills=40)
    assert report["commits acknowledged"] >= 40
    assert report["effects run"] > 10


def test_nor_do_restarts_of_postgresql_and_cut_connections(postgres, tmp_path):
    url = postgres.empty_database()
    report = campaign.run(url, tmp_path, kills=24, outages=campaign.outages_of(postgres, url), outage_every=4)
    assert report["outages"] == 6
    assert report["commits acknowledged"] >= 24


@pytest.mark.parametrize(
    ("tally", "change", "complaint"),
    [
        ("effects", {}, "ran twice"),
        ("effects", {"effect": "left-a-unheard-of"}, "the store does not know"),
        ("receipts", {"permit": "unheard of"}, "commit was lost"),
    ],
)
def test_a_campaign_can_fail(tmp_path, tally, change, complaint):
    campaign.run(url := f"sqlite:///{tmp_path}/store", tmp_path, kills=1)
    outside = Tally(tmp_path / tally)
    outside.add(**outside.lines()[0] | change)
    with pytest.raises(AssertionError, match=complaint):
        campaign.verify(url, tmp_path, rulings_are_exact=True)


@pytest.mark.parametrize(
    ("durable_url", "hard_cases"),
    [
        pytest.param("sqlite", HARD_CASES, id="sqlite"),
        *(pytest.param(it, COMMON_CASES, id=it) for it in ("file", "postgresql")),
        *(
            pytest.param(it, HARD_CASES, id=f"{it}-long", marks=pytest.mark.long)
            for it in ("file", "postgresql")
        ),
    ],
    indirect=["durable_url"],
)
def test_kills_among_the_workers_of_agents_and_workflows_break_no_promise(durable_url, hard_cases, tmp_path):
    report = agent_campaign.run(durable_url, tmp_path, kills=20, hard_cases=hard_cases)
    assert report["kills"] >= 20 and report.keys() >= hard_cases


def test_the_agents_campaign_can_fail(tmp_path):
    Kernel.open(url := f"sqlite:///{tmp_path}/store").close()
    with Runs(url) as runs:
        operator = Operator(runs, tmp_path, Random(0))
        operator.attend()
        agent_campaign.finish(operator, url, tmp_path)
        with pytest.raises(AssertionError, match=r"never came up: .*'left unknown by a kill'"):
            agent_campaign.verify(url, tmp_path, runs)
        add = Ledger(tmp_path, "agent-0").add
        for key in ("twice", "unapproved", "altered", "lost"):
            add(what="asked", tool="refund", key=key, reply=key, role="root")
            if key != "unapproved":
                add(what="approving", key=key)
                add(what="approved", key=key, arguments={"cents": 1})
        for key, cents in (("twice", 1), ("twice", 1), ("unapproved", 1), ("altered", 2)):
            add(what="ran", tool="refund", key=key, arguments={"cents": cents})
        add(what="signalled", key="unseen", urgent=False)
        with pytest.raises(AssertionError) as error:
            agent_campaign.verify(url, tmp_path, runs)
    for complaint in (
        *("ran twice: refund twice", "ran unapproved: refund unapproved", "ran with other arguments"),
        *("an approval was lost: refund lost", "a signal was lost", "the log does not know: refund twice"),
    ):
        assert complaint in str(error.value)
