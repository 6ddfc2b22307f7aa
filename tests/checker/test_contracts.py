"""Each of the authority's contracts is refuted when the decision that it covers is wrong."""

import pytest

from onceward.kernel.authority import budgets, dimensions, journal, lifecycle, permits, steps
from onceward.kernel.authority.state import Ledger
from onceward.tooling import prove

add, settle, may_recover = dimensions.add, budgets.settle, lifecycle.may_recover

WRONG = {
    "credentials_equal_the_model": (
        permits,
        "credentials_refusal",
        lambda present, authentic: None if present else permits.MISSING,
    ),
    "admission_equals_the_model": (
        permits,
        "admission",
        lambda bound, consumed, current: "admit" if bound else "permit-mismatch",
    ),
    "swap_equals_the_model": (
        steps,
        "swap_refusal",
        lambda a, b, holds_ticket: None if holds_ticket else "ticket-lost",
    ),
    "merge_equals_the_model": (journal, "merge_status", lambda current, incoming: incoming),
    "doubt_equals_the_model": (
        journal,
        "status_in_doubt",
        lambda it: "unknown" if it == "irreversible" else "started",
    ),
    "exhaustion_equals_the_model": (budgets, "is_exhausted", lambda used, limit: used == limit),
    "overdraft_equals_the_model": (budgets, "is_overdrawn", lambda used, limit: used >= limit),
    "fit_equals_the_model": (
        budgets,
        "fit",
        lambda wanted, peers, limit: "budget-exhausted" if wanted > limit else None,
    ),
    "charging_adds_to_one_dimension": (dimensions, "add", lambda total, more: total | more),
    "a_released_hold_leaves_nothing": (dimensions, "add", lambda total, more, sign=1: add(total, more)),
    "zero_delta_equals_the_model": (
        budgets,
        "is_zero_delta",
        lambda name, all_pure, changed, advanced: not changed,
    ),
    "redispatch_equals_the_model": (budgets, "redispatch_is_wasted", lambda unanswered: unanswered == 2),
    "settling_equals_the_model": (budgets, "settle", lambda node, ledger: (node, Ledger())),
    "settling_twice_charges_once_and_no_hold": (
        budgets,
        "settle",
        lambda node, ledger: (settle(node, ledger)[0], ledger),
    ),
    "a_waiting_failure_equals_the_model": (budgets, "settle", lambda node, ledger: (node, Ledger())),
    "transitions_equal_the_model": (
        lifecycle,
        "TRANSITIONS",
        {**lifecycle.TRANSITIONS, "invalidated": {"recover": "pending"}},
    ),
    "allowlist_equals_the_model": (
        lifecycle,
        "may_recover",
        lambda name, causes: may_recover(name, causes[:1]),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_decision_is_refuted(monkeypatch, name):
    monkeypatch.setattr(*WRONG[name])
    violation = prove.prove("authority", prove.contracts("authority")[name]).violation
    assert violation.error == "the contract is false"
    assert violation.rules
