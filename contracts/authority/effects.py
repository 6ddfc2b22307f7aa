"""Starting an effect, recording its result, and ruling on it: each is the core's step, from every status."""

from typing import Literal, NamedTuple

from icontract import ensure, require

from onceward.contracts.authority.subjects import (
    AS_STORED,
    EFFECT,
    NEW_RESULT,
    NODE,
    OLD_RESULT,
    PERFORM,
    PERMIT,
    Move,
    attempt,
    entry,
    subject,
    take,
)
from onceward.contracts.registry import contract
from onceward.kernel.authority import budgets, rulings
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.results import value_of
from onceward.kernel.authority.state import EffectClass, Entry, EntryStatus
from onceward.kernel.authority.steps import AttemptStep
from onceward.model import core, refinement
from onceward.model.authority.rules.refinement import REPEATABLE
from onceward.model.authority.transitions import budgets as model_budgets
from onceward.model.authority.transitions.journal import NEEDS_A_PERSON

RULED_ON, A_LATER_RUN = 7, 17  # A permit names its run in text, which the solver cannot leave open.
DECIDE = {
    (happened, named_by): Operation(
        "decide", node=NODE, effect_id=EFFECT, happened=happened, value=value, run=run
    )
    for happened, value in ((True, NEW_RESULT), (False, None))
    for named_by, run in (("permit", None), ("operation", RULED_ON))
}


class Seen(NamedTuple):
    """The effect in the journal afterwards, and whether its executor is to be called."""

    status: str
    result: int | None
    is_called: bool


def _seen(step: AttemptStep, before: Entry | None) -> Seen:
    after = step.change.entries.get(EFFECT, before) if step.change else before
    result = value_of(after) if after and after.status == "completed" else 0
    is_called = any(call.verb == "execute" for call in step.calls)
    return _seen_in_the_core(refinement.effect(False, after.status if after else None, result), is_called)


def _seen_in_the_core(it: core.Effect | None, is_called: bool = False) -> Seen:
    assert it is not None
    return Seen(it.status.value, it.result if it.status is core.Status.COMPLETED else None, is_called)


def _in_the_core(status: str | None, kind: str = "irreversible") -> core.Effect:
    return refinement.effect(kind in REPEATABLE, status, OLD_RESULT)


def _start_in_the_core(status: str | None, kind: str, owner: str | None) -> Seen:
    before = _in_the_core(status, kind)
    started = None if owner == "live" or status == "unknown" else core.start(before)
    return _seen_in_the_core(started or before, is_called=started is not None)


@contract("JOURNAL-1", "JOURNAL-2", "JOURNAL-4", "EFFECT-1")
# What needs a person is marked `unknown` in the write that ends its ticket.
@require(lambda status, kind, owner: owner or status != "started" or kind not in NEEDS_A_PERSON)
@ensure(lambda status, kind, owner, result: result == _start_in_the_core(status, kind, owner))
def an_effect_starts_only_as_in_the_core(
    status: EntryStatus | None, kind: EffectClass, owner: Literal["live", "dead"] | None
) -> Seen:
    """The executor is called just if the core allows it, no live run holds the node, and no ruling is due."""
    journal = {EFFECT: entry(status, kind)} if status else {}
    before = subject(journal=journal, tickets={NODE: 0} if owner else {})
    step, _ = take(attempt(PERFORM[kind]), before, journal, owner_is_dead=owner == "dead")
    return _seen(step, journal.get(EFFECT))


def _report_in_the_core(status: str, says: str, run: int, latest_run: int) -> Seen:
    before = _in_the_core(status)._replace(runs=latest_run)
    if says == "raised":
        return _seen_in_the_core(before)
    return _seen_in_the_core(core.succeed(before, NEW_RESULT) if says == "done" else core.fail(before, run))


@contract("JOURNAL-1", "EFFECT-1", "EFFECT-2")
# While a run holds its ticket, no other is started and nobody rules. Only an earlier result can come in.
@require(
    lambda status, run, latest_run, holds_ticket: (
        not holds_ticket or (status in ("started", "completed") and run == latest_run)
    )
)
@ensure(
    lambda status, says, run, latest_run, result: result == _report_in_the_core(status, says, run, latest_run)
)
def a_report_is_recorded_as_in_the_core(
    status: EntryStatus,
    says: Literal["done", "failed", "raised"],
    run: int,
    latest_run: int,
    holds_ticket: bool,
) -> Seen:
    """However late it is, a result completes the effect once, and a failure clears only its own run."""
    journal = {EFFECT: entry(status, fence=None if status in ("planned", "failed") else latest_run)}
    before = subject(journal=journal, tickets={NODE: run} if holds_ticket else {})
    report = Report(EFFECT, says, value=AS_STORED[NEW_RESULT])
    step, _ = take(attempt(PERFORM["irreversible"], fence=run, reports=(report,)), before, journal)
    return _seen(step, journal[EFFECT])


def _ruling_in_the_core(status: str, happened: bool, latest_run: int) -> Seen:
    before = _in_the_core(status)._replace(runs=latest_run)
    return _seen_in_the_core(core.rule_on(before, RULED_ON, happened, NEW_RESULT) or before)


@contract("JOURNAL-1", "EFFECT-1", "EFFECT-4")
@ensure(
    lambda status, happened, latest_run, result: result == _ruling_in_the_core(status, happened, latest_run)
)
def a_person_rules_as_in_the_core(
    status: EntryStatus, happened: bool, latest_run: int, named_by: Literal["permit", "operation"]
) -> Seen:
    """`decide` settles an effect that is in doubt, and no other. It clears only the run that it is about."""
    decide = DECIDE[bool(happened), named_by]
    # An operation that names its run is put to the test under a permit for another.
    permitted = RULED_ON if named_by == "permit" or latest_run == RULED_ON else A_LATER_RUN
    at_issue = subject(journal={EFFECT: entry("unknown", fence=permitted)})
    permit_id = rulings.naming_its_run(PERMIT, at_issue, decide.request)
    journal = {EFFECT: entry(status, fence=latest_run)}
    step, _ = take(attempt(decide, permit_id=permit_id), subject(journal=journal), journal)
    return _seen(step, journal[EFFECT])


def _probe_in_the_core(status: str, says: str, holds_ticket: bool) -> Seen:
    before = _in_the_core(status)
    if says == "cannot-tell" or not holds_ticket:
        return _seen_in_the_core(before)
    ruled = core.rule_on(before, before.runs, says == "happened", NEW_RESULT) or before
    started = core.start(ruled)
    return _seen_in_the_core(started or ruled, is_called=started is not None)


@contract("JOURNAL-1", "EFFECT-1")
@ensure(lambda status, says, holds_ticket, result: result == _probe_in_the_core(status, says, holds_ticket))
def a_probe_rules_as_in_the_core(
    status: Literal["started", "completed"],
    says: Literal["happened", "not-happened", "cannot-tell"],
    holds_ticket: bool,
) -> Seen:
    """An effect runs again only on a "no" that is still up to date."""
    journal = {EFFECT: entry(status, "probeable")}
    before = subject(journal=journal, tickets={NODE: 0} if holds_ticket else {})
    report = Report(EFFECT, says, "probe", value=AS_STORED[NEW_RESULT])
    step, _ = take(attempt(PERFORM["probeable"], fence=0, reports=(report,)), before, journal)
    return _seen(step, journal[EFFECT])


@contract("BUDGET-4")
@ensure(
    lambda name, all_pure, changed, advanced, result: (
        result == model_budgets.is_zero_delta(name, impure=not all_pure, changed=changed, advanced=advanced)
    )
)
def zero_delta_equals_the_model(name: Move, all_pure: bool, changed: bool, advanced: bool) -> bool:
    return budgets.is_zero_delta(name, all_pure=all_pure, changed=changed, advanced=advanced)
