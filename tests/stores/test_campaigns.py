"""Short crash campaigns. docs/stores.md says how to run long ones."""

import pytest

from stores import campaign
from stores.campaign_worker import Tally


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
