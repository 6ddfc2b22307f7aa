"""One run of an operation, as pure steps.

`advance` takes a flight and a snapshot, and says what to write and then what to call or return. If the
write loses its place in the log, the same flight is simply advanced again on a newer snapshot.
"""

from collections.abc import Sequence
from typing import Literal

from immutables import Map
from msgspec import Struct
from msgspec.structs import replace

from onceward.kernel.authority import budgets, journal, lifecycle, permits, preflight, records, results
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


class Flight(Struct, frozen=True):
    """An operation in flight."""

    operation: Operation
    permit: Permit
    todo: tuple[Effect, ...]
    fence: int | None = None  # Set once it has claimed its node.
    position: int = 0  # Of the log, just after its own last write.
    finished: Map[str, Entry] = NO_ENTRIES
    reports: tuple[Report, ...] = ()
    doubt: Refusal | None = None

    def hearing(self, reports: Sequence[Report]) -> "Flight":
        return replace(self, reports=tuple(reports))


class Step(Struct, frozen=True):
    """Write `change`, if any. Then return `result`, or make `calls` and let `flight` hear the reports."""

    change: Change | None
    result: Result | None = None
    calls: tuple[Call, ...] = ()
    flight: Flight | None = None


def look_ups(flight: Flight, subject: Subject) -> tuple[Sequence[str], str | None]:
    """The effects and the permit that the next step must know about."""
    # Only a permit for an earlier revision can have been spent.
    may_be_spent = flight.fence is None and flight.permit.expected_revision != subject.head.revision
    effect_ids = [effect.work.id for effect in flight.todo] if flight.position != subject.position else ()
    return effect_ids, flight.permit.permit_id if may_be_spent else None


def swap_refusal(
    expected: str, current: str, *, holds_ticket: bool = True
) -> Literal["cas-conflict", "ticket-lost"] | None:
    """A run goes on only on the revision that it was permitted for (CAS-1, JOURNAL-4, EFFECT-2)."""
    if expected != current:
        return "cas-conflict"
    return None if holds_ticket else "ticket-lost"


def advance(flight: Flight, snapshot: Snapshot) -> Step:
    return _begin(flight, snapshot) if flight.fence is None else _resume(flight, snapshot, flight.fence)


def _begin(flight: Flight, snapshot: Snapshot) -> Step:
    subject, permit, consumed = snapshot.subject, flight.permit, snapshot.consumed
    admission = permits.admission(
        bound=permits.is_bound(permit, subject, flight.operation),
        consumed=consumed is not None,
        current=permit.expected_revision == subject.head.revision,
    )
    if admission == "replay":
        assert consumed and consumed.commit and consumed.head
        first = results.committed(
            subject.charter.id, consumed.commit, consumed.head.revision, snapshot.entries
        )
        return Step(None, first)
    draft, request = journal.open_draft(snapshot), flight.operation.request
    refusal = (
        preflight.refusal(draft, request) if admission == "admit" else Refusal(admission, DETAILS[admission])
    )
    if refusal:
        return Step(None, results.blocked(refusal, subject.head.revision, permit))
    flight = _adopt(flight, draft)
    if not flight.todo or draft.ledger(request.node).failure:
        return _commit(flight, draft)
    journal.claim(draft, request.node, flight.todo)
    return _dispatch(flight, draft)


def _resume(flight: Flight, snapshot: Snapshot, fence: int) -> Step:
    """Reports are journalled first, whatever becomes of the run (CARRY-1, EFFECT-2)."""
    draft, request = journal.open_draft(snapshot), flight.operation.request
    node, holds_ticket = request.node, draft.fence(request.node) == fence
    doubt, finished_one, failed = flight.doubt, False, []
    for report in flight.reports:
        left_in_doubt = journal.record(draft, request, fence, report)
        doubt = doubt or left_in_doubt
        finished_one |= report.kind == "done" and report.verb == "execute"
        if report.kind == "failed" and report.verb == "execute":
            failed.append(report.effect_id)
    flight = _adopt(flight, draft, doubt)
    if finished_one and not flight.todo:
        _penalise_zero_delta(flight, draft)
    lifecycle.end_if_finished(draft)

    if failed and holds_ticket and (to_undo := _to_compensate(flight, draft, failed)):
        return _call(flight, draft, to_undo)
    lost = swap_refusal(
        flight.permit.expected_revision, draft.subject.head.revision, holds_ticket=holds_ticket
    )
    refusal = flight.doubt or (Refusal(lost, DETAILS[lost]) if lost else None)
    if not refusal and flight.todo and not draft.ledger(node).failure:
        refusal = budgets.dispatch_refusal(draft, node, [effect.work for effect in _next_batch(flight)])
        if not refusal:
            return _dispatch(flight, draft)
    if holds_ticket:
        journal.end_ticket(draft, node)
    if refusal:
        return Step(
            _change(flight, draft), results.blocked(refusal, draft.subject.head.revision, flight.permit)
        )
    return _commit(flight, draft)


def _next_batch(flight: Flight) -> tuple[Effect, ...]:
    return flight.todo if flight.operation.request.together else flight.todo[:1]


def _adopt(flight: Flight, draft: Draft, doubt: Refusal | None = None) -> Flight:
    """Move what is completed from `todo` to `finished`. If nobody else wrote, only the last batch can be."""
    candidates = _next_batch(flight) if flight.position == draft.subject.position else flight.todo
    finished, left = flight.finished, []
    for effect in candidates:
        entry = draft.entry(effect.work.id)
        if entry and entry.status == "completed":
            finished = finished.set(effect.work.id, entry)
        else:
            left.append(effect)
    todo = tuple(left) + flight.todo[len(candidates) :]
    return replace(flight, todo=todo, finished=finished, doubt=doubt)


def _penalise_zero_delta(flight: Flight, draft: Draft) -> None:
    """BUDGET-4."""
    request, all_pure, changed, advanced = flight.operation.request, True, False, False
    for entry in flight.finished.values():
        all_pure &= entry.effect_class == "pure"
        changed |= entry.changed
        advanced |= entry.advanced
    if budgets.is_zero_delta(request.name, all_pure=all_pure, changed=changed, advanced=advanced):
        draft.charge(request.node, budgets.ZERO_DELTA)
        last = request.effects[-1].id
        draft.entries[last] = replace(draft.entry(last) or flight.finished[last], event="zero-delta-attempt")


def _to_compensate(flight: Flight, draft: Draft, failed: list[str]) -> list[Call]:
    due = {effect_id for effect_id in failed if draft.entries[effect_id].compensation == "started"}
    return [Call("compensate", effect) for effect in _next_batch(flight) if effect.id in due]


def _dispatch(flight: Flight, draft: Draft) -> Step:
    """The calls come with the write that must precede them (JOURNAL-2, EFFECT-1)."""
    node, batch = flight.operation.request.node, _next_batch(flight)
    probes, calls = [], []
    for effect in batch:
        if (
            effect.work.effect_class == "probeable"
            and journal.journalled(draft, effect.id).status == "started"
        ):
            probes.append(Call("probe", effect))
    if probes:
        return _call(flight, draft, probes)
    for effect in batch:
        journal.start(draft, node, effect)
        calls.append(Call("execute", effect))
    return _call(flight, draft, calls)


def _call(flight: Flight, draft: Draft, calls: list[Call]) -> Step:
    fence = draft.fence(flight.operation.request.node)
    after = replace(flight, fence=fence, position=draft.subject.position + 1)
    return Step(_change(flight, draft), None, tuple(calls), after)


def _commit(flight: Flight, draft: Draft) -> Step:
    """One record holds the state, the results, the charges and the spent permit (CAS-3)."""
    subject, request = draft.subject, flight.operation.request
    failure = lifecycle.commit(draft, request)
    outcome: Outcome = "blocked" if failure else "terminal" if draft.ended else "advanced"
    completed = tuple([work.id for work in request.effects if work.id in flight.finished])
    commit = Commit(flight.permit.permit_id, request.name, outcome, failure, completed)
    change = _change(flight, draft, commit)
    head = records.next_head(subject.head, change)
    result = results.committed(subject.charter.id, commit, head.revision, flight.finished)
    return Step(replace(change, head=head), result)


def _change(flight: Flight, draft: Draft, commit: Commit | None = None) -> Change:
    return draft.change(
        flight.operation.request, flight.fence, tuple(map(_as_logged, flight.reports)), commit
    )


def _as_logged(report: Report) -> Report:
    return replace(report, value=NULL, error=None)
