"""Short forms of Guard's crash campaigns. docs/frameworks.md says how to run long ones."""

import pytest

from stores import celery_campaign, guard_campaign
from stores.guard_payments import Books, Payer


@pytest.mark.parametrize("durable_url", ["sqlite", "postgresql"], indirect=True)
def test_kills_among_16_racing_processes_run_no_key_twice(durable_url, tmp_path):
    report = guard_campaign.run(durable_url, tmp_path, kills=12)
    assert report["ended"].total() == 24 and report["kills"].total() >= 12


def test_celery_workers_that_are_killed_and_get_each_task_twice_pay_once(postgres, tmp_path):
    report = celery_campaign.run(postgres.empty_database(), tmp_path, kills=6)
    assert report["deliveries"] >= 2 * report["tasks"] and report["payments"] == report["tasks"] >= 24


@pytest.mark.parametrize(
    ("tally", "line", "complaint"),
    [
        ("payments", {"order": 0, "receipt": "again"}, "ran twice"),
        ("payments", {"order": 1, "receipt": "unheard of"}, "have other keys"),
        ("answers", {"order": 0, "receipt": "another"}, "not what is stored"),
    ],
)
def test_these_campaigns_can_fail(tmp_path, tally, line, complaint):
    Payer(url := f"sqlite:///{tmp_path}/store", tmp_path, seed=0).call(0)
    books = Books(url, tmp_path)
    assert books.verify(keys=1) == {"done": 1}
    getattr(books, tally).add(**line)
    with pytest.raises(AssertionError, match=complaint):
        books.verify(keys=1)
