"""Approvals and budgets, and the operator's commands."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest

from guard.support import refusal, scripted
from onceward import NeedsApproval, Refused, ToolContext, ToolError
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit


@pytest.fixture
def refund(guard, paid):
    return guard.once(key=lambda order: order, approval=lambda cents: cents > 5_000)(scripted(paid))


def test_an_approval_covers_the_arguments_that_were_shown(guard, refund, paid):
    asked = refusal(refund, "7", 9_000)
    assert isinstance(asked, NeedsApproval) and refusal(refund, "7", 9_000).id == asked.id
    assert guard.status(asked.id).arguments == {"order": "7", "cents": 9_000}
    assert refusal(refund, "7", 900).code == "key-reused"
    for _ in range(2):
        guard.approve(asked.id, by="maria")
    assert refusal(guard.deny, asked.id).code == "already-answered"
    other = refusal(refund, "7", 9_001)
    guard.approve(asked.id)  # It is delivered again.
    assert (refusal(refund, "7", 9_001).id, paid) == (other.id, []) and other.id != asked.id
    guard.deny(other.id)
    assert refund("7", 9_000) == refund("7", 9_000) and paid == [("7", 9_000)]


def test_a_denial_stands_and_frees_the_key(guard, refund, paid):
    guard.deny(refusal(refund, "7", 9_000).id, reason="Too much.")
    ungated = guard.once(key=lambda order: order)(scripted(paid))
    assert "Too much." in refusal(refund, "7", 9_000).detail
    assert refusal(ungated, "7", 9_000).code == "denied"
    assert (refund("7", 900), paid) == ("900 for 7", [("7", 900)])


def test_a_default_that_has_changed_is_asked_about_again(guard, paid):
    def deploy(usual):
        return guard.once(name="refund", approval=True)(lambda order, currency=usual: paid.append(currency))

    guard.approve(refusal(deploy("usd"), "7").id)
    again = refusal(deploy("eur"), "7")
    assert (guard.status(again.id).arguments["currency"], paid) == ("eur", [])


def test_a_predicate_that_forgets_to_answer_asks(guard, paid):
    assert isinstance(refusal(guard.once(approval=lambda cents: None)(scripted(paid)), "7"), NeedsApproval)


def test_a_predicate_that_raises_runs_nothing(guard, paid):
    with pytest.raises(ZeroDivisionError):
        guard.once(approval=lambda cents: 1 / 0)(scripted(paid))("7")
    assert (paid, guard.calls()) == ([], [])


def test_an_operator_pastes_what_status_shows(guard, paid, onceward):
    refund = guard.once(approval=True)(scripted(paid, TimeoutError(), TimeoutError()))

    def follow(word):
        with suppress(Refused, TimeoutError):
            refund("7\x1b[2J")
        shown = onceward("status")
        assert "\x1b" not in shown and '"order": "7' in shown
        (line,) = [it for it in shown.splitlines() if "onceward " in it and word in it.split()]
        words = shlex.split(line.partition("onceward ")[2])
        onceward(*words, "--by", "maria")
        return words

    name = follow("approve")[1]
    assert "make the call again" in onceward("status", name)
    stale = follow("--not-happened")
    with pytest.raises(TimeoutError):
        refund("7\x1b[2J")
    assert "stale-ruling" in onceward(*stale, exits=2)
    follow("--happened")
    events = onceward("log", name, "--json")["events"]
    assert [it["kind"] for it in events] == ["asked", "approved", *["called", "unknown", "resolved"] * 2]
    assert onceward("log", name).count("by maria") == 3
    assert (onceward("status", name, "--json")["state"], len(paid)) == ("completed", 2)
    assert "guarded call" in onceward("cancel", name, exits=2)
    assert "no run, guarded call or subject" in onceward("approve", f"refund:{'0' * 24}", exits=2)


def test_a_budget_binds_calls_that_race(guard, paid):
    once = guard.once(limits={"usd": 1}, reserve=lambda cents: {"usd": Decimal(cents) / 100})
    refund = once(scripted(paid))

    def attempt(order):
        with suppress(Refused):
            return refund(str(order), 10)

    with ThreadPoolExecutor(8) as pool:
        first, again = (list(pool.map(attempt, range(30))) for _ in range(2))
    assert first == again and len(paid) == 10
    assert guard.budget("refund").used == {"usd": 1} and refusal(refund, "x", 0).code == "budget-exhausted"
    found = audit(open_backend("sqlite:///onceward.db"))
    assert (found.disagreement, found.skipped) == (None, [])


def test_a_failure_is_free_and_a_doubt_keeps_its_hold(guard, paid):
    once = guard.once(limits={"commands": 2}, reserve={"commands": 1})
    refund = once(scripted(paid, ToolError(), TimeoutError()))
    for error in (ToolError, TimeoutError):
        with pytest.raises(error):
            refund("7")
    refund("8")
    assert refusal(refund, "9").code == "budget-exhausted"
    assert (guard.budget("refund").used, guard.budget("refund").held) == ({"commands": 1}, {"commands": 1})
    guard.resolve(refusal(refund, "7").id, happened=False)
    assert guard.budget("refund").held == {"commands": 0} and len(guard.calls()) == 2
    refund("7")
    assert (guard.budget("refund").used, guard.budget("refund").held) == ({"commands": 2}, {"commands": 0})


def test_reported_usage_is_charged_to_the_budget_that_the_call_names(guard):
    @guard.once(limits={"tokens": 100}, budget=lambda customer: customer)
    def ask(customer: str, question: int, context: ToolContext) -> None:
        context.report_usage(tokens=60)

    ask("alice", 1), ask("alice", 2), ask("bob", 1)
    assert "'alice'" in refusal(ask, "alice", 3).detail
    assert [guard.budget(it).used["tokens"] for it in ("alice", "bob")] == [120, 60]
    assert refusal(guard.budget, "carol").code == "budget-not-found"
