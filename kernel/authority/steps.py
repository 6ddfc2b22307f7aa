"""One run of an operation, as pure steps.

`advance` takes an attempt and a snapshot, and says what to write and then what to call or return. If the
write loses its place in the log, the same attempt is simply advanced again on a newer snapshot.
"""

from collections.abc import Sequence
from typing import Literal

from immutables import Map
from msgspec import Struct
from msgspec.structs import replace

from onceward.kernel.authority import (
    budgets,
    journal,
    lifecycle,
    permits,
    preflight,
    records,
    results,
    rulings,
)
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.records import Change, Commit, Outcome, Snapshot
from onceward.kernel.authority.reports import Call, Report
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.authority.results import Result
from onceward.kernel.authority.state import NO_ENTRIES, NULL, Entry, Refusal, Subject

DETAILS = {
    "permit-mismatch": "this permit was issued for another operation, or for other arguments",
    "stale-revision": "another commit landed after this permit was issued; issue a new one",
    "cas-conflict": "another commit landed first; a run under a new permit will adopt the finished effects",
    "ticket-lost": "this run lost its lock on the store; run again, and finished effects are adopted",
}


class Attempt(Struct, frozen=True):
    """An operation in flight."""

    operation: Operation
    permit: Permit
    todo: tuple[Effect, ...]
    fence: int | None = None  # Set once it has claimed its node.
    position: int = 0  # Of the log, just after its own last write.
    finished: Map[str, Entry] = NO_ENTRIES
    reports: tuple[Report, ...] = ()
    doubt: Refusal | None = None

    def with_reports(self, reports: Sequence[Report]) -> "Attempt":
        return replace(self, reports=tuple(reports))


class AttemptStep(Struct, frozen=True):
    """Write `change`, if any. Then return `result`, or make `calls` and give `attempt` their reports."""

    change: Change | None
    result: Result | None = None
    calls: tuple[Call, ...] = ()
    attempt: Attempt | None = None


def look_ups(attempt: Attempt, subject: Subject) -> tuple[Sequence[str], str | None]:
    """The effects and the permit that the next step must know about."""
    # Only a permit for an earlier revision can have been spent.
    may_be_spent = attempt.fence is None and attempt.permit.expected_revision != subject.head.revision
    effect_ids = [effect.work.id for effect in attempt.todo] if attempt.position != subject.position else ()
    return effect_ids, attempt.permit.permit_id if may_be_spent else None


def swap_refusal(
    expected: str, current: str, *, holds_ticket: bool = True
) -> Literal["cas-conflict", "ticket-lost"] | None:
    """A run goes on only on the revision that it was permitted for (CAS-1, JOURNAL-4, EFFECT-2)."""
    if expected != current:
        return "cas-conflict"
    return None if holds_ticket else "ticket-lost"


def advance(attempt: Attempt, snapshot: Snapshot) -> AttemptStep:
    """Every change to a permit, an effect or a charge is decided here, for an agent's calls too.

    REFINE-1, REFINE-2, REFINE-3, REFINE-5.
    """
    return _begin(attempt, snapshot) if attempt.fence is None else _resume(attempt, snapshot, attempt.fence)


def _begin(attempt: Attempt, snapshot: Snapshot) -> AttemptStep:
    subject, permit, consumed = snapshot.subject, attempt.permit, snapshot.consumed
    admission = permits.admission(
        bound=permits.is_bound(permit, subject, attempt.operation),
        consumed=consumed is not None,
        current=permit.expected_revision == subject.head.revision,
    )
    if admission == "replay":
        assert consumed and consumed.commit and consumed.head
        first = results.committed(
            subject.charter.id, consumed.commit, consumed.head.revision, snapshot.entries
        )
        return AttemptStep(None, first)
    draft, request = journal.open_draft(snapshot), attempt.operation.request
    refusal = (
        preflight.refusal(draft, request) if admission == "admit" else Refusal(admission, DETAILS[admission])
    )
    if request.name == "decide" and admission != "permit-mismatch":
        # Before any refusal that invites a retry, since a new permit would be for the new run.
        refusal = rulings.refusal(subject, attempt.operation, permit.permit_id) or refusal
    if refusal:
        return AttemptStep(None, results.blocked(refusal, subject.head.revision, permit))
    attempt = _adopt(attempt, draft)
    if not attempt.todo or draft.ledger(request.node).failure:
        return _commit(attempt, draft)
    journal.claim(draft, request.node, attempt.todo)
    return _dispatch(attempt, draft)


def _resume(attempt: Attempt, snapshot: Snapshot, fence: int) -> AttemptStep:
    """Reports are journalled first, whatever becomes of the run (CARRY-1, EFFECT-2)."""
    draft, request = journal.open_draft(snapshot), attempt.operation.request
    node, holds_ticket = request.node, draft.fence(request.node) == fence
    doubt, finished_one, failed = attempt.doubt, False, []
    for report in attempt.reports:
        left_in_doubt = journal.record(draft, request, fence, report)
        doubt = doubt or left_in_doubt
        finished_one |= report.kind == "done" and report.verb == "execute"
        if report.kind == "failed" and report.verb == "execute":
            failed.append(report.effect_id)
    attempt = _adopt(attempt, draft, doubt)
    if finished_one and not attempt.todo:
        _penalise_zero_delta(attempt, draft)
    lifecycle.end_if_finished(draft)

    if failed and holds_ticket and (to_undo := _to_compensate(attempt, draft, failed)):
        return _call(attempt, draft, to_undo)
    lost = swap_refusal(
        attempt.permit.expected_revision, draft.subject.head.revision, holds_ticket=holds_ticket
    )
    refusal = attempt.doubt or (Refusal(lost, DETAILS[lost]) if lost else None)
    if not refusal and attempt.todo and not draft.ledger(node).failure:
        refusal = budgets.dispatch_refusal(draft, node, [effect.work for effect in _next_batch(attempt)])
        if not refusal:
            return _dispatch(attempt, draft)
    if holds_ticket:
        journal.end_ticket(draft, node)
    if refusal:
        return AttemptStep(
            _change(attempt, draft), results.blocked(refusal, draft.subject.head.revision, attempt.permit)
        )
    return _commit(attempt, draft)


def _next_batch(attempt: Attempt) -> tuple[Effect, ...]:
    return attempt.todo if attempt.operation.request.together else attempt.todo[:1]


def _adopt(attempt: Attempt, draft: Draft, doubt: Refusal | None = None) -> Attempt:
    """Move what is completed from `todo` to `finished`. If nobody else wrote, only the last batch can be."""
    candidates = _next_batch(attempt) if attempt.position == draft.subject.position else attempt.todo
    finished, left = attempt.finished, []
    for effect in candidates:
        entry = draft.entry(effect.work.id)
        if entry and entry.status == "completed":
            finished = finished.set(effect.work.id, entry)
        else:
            left.append(effect)
    todo = tuple(left) + attempt.todo[len(candidates) :]
    return replace(attempt, todo=todo, finished=finished, doubt=doubt)


def _penalise_zero_delta(attempt: Attempt, draft: Draft) -> None:
    """BUDGET-4."""
    request, all_pure, changed, advanced = attempt.operation.request, True, False, False
    for entry in attempt.finished.values():
        all_pure &= entry.effect_class == "pure"
        changed |= entry.changed
        advanced |= entry.advanced
    if budgets.is_zero_delta(request.name, all_pure=all_pure, changed=changed, advanced=advanced):
        draft.charge(request.node, budgets.ZERO_DELTA)
        last = request.effects[-1].id
        draft.entries[last] = replace(draft.entry(last) or attempt.finished[last], event="zero-delta-attempt")


def _to_compensate(attempt: Attempt, draft: Draft, failed: list[str]) -> list[Call]:
    due = {effect_id for effect_id in failed if draft.entries[effect_id].compensation == "started"}
    return [Call("compensate", effect) for effect in _next_batch(attempt) if effect.id in due]


def _dispatch(attempt: Attempt, draft: Draft) -> AttemptStep:
    """The calls come with the write that must precede them (JOURNAL-2, EFFECT-1)."""
    node, batch = attempt.operation.request.node, _next_batch(attempt)
    probes, calls = [], []
    for effect in batch:
        if (
            effect.work.effect_class == "probeable"
            and journal.journalled(draft, effect.id).status == "started"
        ):
            probes.append(Call("probe", effect))
    if probes:
        return _call(attempt, draft, probes)
    for effect in batch:
        journal.start(draft, node, effect)
        calls.append(Call("execute", effect))
    return _call(attempt, draft, calls)


def _call(attempt: Attempt, draft: Draft, calls: list[Call]) -> AttemptStep:
    fence = draft.fence(attempt.operation.request.node)
    after = replace(attempt, fence=fence, position=draft.subject.position + 1)
    return AttemptStep(_change(attempt, draft), None, tuple(calls), after)


def _commit(attempt: Attempt, draft: Draft) -> AttemptStep:
    """One record holds the state, the results, the charges and the spent permit (CAS-3)."""
    subject, request = draft.subject, attempt.operation.request
    failure = lifecycle.commit(draft, request)
    outcome: Outcome = "blocked" if failure else "terminal" if draft.ended else "advanced"
    completed = tuple([work.id for work in request.effects if work.id in attempt.finished])
    commit = Commit(attempt.permit.permit_id, request.name, outcome, failure, completed)
    change = _change(attempt, draft, commit)
    head = records.next_head(subject.head, change)
    result = results.committed(subject.charter.id, commit, head.revision, attempt.finished)
    return AttemptStep(replace(change, head=head), result)


def _change(attempt: Attempt, draft: Draft, commit: Commit | None = None) -> Change:
    return draft.change(
        attempt.operation.request, attempt.fence, tuple(map(_as_logged, attempt.reports)), commit
    )


def _as_logged(report: Report) -> Report:
    return replace(report, value=NULL, error=None)
