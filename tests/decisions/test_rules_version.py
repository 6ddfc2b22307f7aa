"""A record says which version of the rules made it, so one version must always decide alike."""

import pytest

from decisions import pins
from onceward.kernel.authority import lifecycle
from onceward.kernel.driver import gate


@pytest.mark.parametrize("layer", pins.LAYERS)
def test_the_kernel_decides_as_it_did_under_this_version_of_its_rules(layer):
    assert pins.file_of(layer).exists(), "A new version needs its pins: run `make pins`."
    if change := pins.first_change(layer):
        pytest.fail(change, pytrace=False)


def test_a_loosened_rule_of_the_authority_asks_for_a_new_version(monkeypatch):
    monkeypatch.setitem(lifecycle.TRANSITIONS["completed"], "replan", "pending")
    change = pins.first_change("authority")
    assert "now decides `permitted" in change and "raise RULES in" in change


def test_a_changed_rule_of_the_driver_asks_for_a_new_version(monkeypatch):
    verdict = gate.fuse_verdict
    monkeypatch.setattr(gate, "fuse_verdict", lambda on, streak, *rest: verdict(on, streak - 1, *rest))
    assert "raise RULES_VERSION in" in pins.first_change("driver")
