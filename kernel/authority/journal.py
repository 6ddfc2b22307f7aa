"""Journal decisions: claiming a node, starting effects, recording reports, and ending a ticket."""

from collections.abc import Sequence

from msgspec import Raw
from msgspec.structs import replace

from onceward.kernel.authority import budgets
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.paths import first_outside
from onceward.kernel.authority.records import Snapshot
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Effect, Request
from onceward.kernel.authority.state import NULL, EffectClass, Entry, EntryStatus, Refusal


def merge_status(current: EntryStatus, incoming: EntryStatus) -> EntryStatus:
    """JOURNAL-1."""
    return current if current == "completed" else incoming


def status_in_doubt(effect_class: EffectClass) -> EntryStatus:
    """An effect that is left `started` may be repeated or probed. An `unknown` one waits for `decide`.

    EFFECT-1.
    """
    return "started" if effect_class in ("pure", "idempotent-keyed", "probeable") else "unknown"


def open_draft(snapshot: Snapshot) -> Draft:
    """Dead owners' tickets end here, so every decision sees the same thing whether or not it writes."""
    draft = Draft(snapshot)
    if snapshot.dead:
        for node in sorted(snapshot.subject.tickets):
            if snapshot.subject.tickets[node].owner in snapshot.dead:
                end_ticket(draft, node)
        draft.abandoned = tuple(draft.released)
    return draft


def end_ticket(draft: Draft, node: str) -> None:
    draft.released.append(node)
    for effect_id, entry in sorted(draft.open_entries(node).items()):
        if entry.queued:
            entry = draft.put(effect_id, replace(entry, queued=False, hold={}))
        elif entry.status == "started":
            entry = draft.put(effect_id, replace(entry, status=status_in_doubt(entry.effect_class)))
        if entry.compensation == "started":
            _leave_uncompensated(draft, effect_id, entry)


def claim(draft: Draft, node: str, effects: Sequence[Effect]) -> None:
    draft.claimed = node
    for effect in effects:
        work = effect.work
        entry = draft.entry(work.id) or Entry(node, work.kind, work.effect_class, work.fingerprint, "planned")
        if entry.status != "started":
            draft.put(work.id, replace(entry, status="planned", queued=True, hold=work.reserve))


def start(draft: Draft, node: str, effect: Effect) -> None:
    work = effect.work
    entry = journalled(draft, work.id)
    if budgets.redispatch_is_wasted(entry.unanswered):
        draft.charge(node, budgets.ATTEMPT)
    started = replace(
        entry,
        status=merge_status(entry.status, "started"),
        payload=Raw(effect.encoded_payload),
        queued=False,
        fence=draft.fence(node),
        hold=work.reserve,
        unanswered=entry.unanswered + 1,
        error=None,
        compensation=None,
    )
    draft.put(work.id, started)


def journalled(draft: Draft, effect_id: str) -> Entry:
    entry = draft.entry(effect_id)
    assert entry is not None, f"effect {effect_id!r} was claimed, but is not in the journal"
    return entry


def rule_on(draft: Draft, effect_id: str, happened: bool, value: Raw, error: str | None = None) -> None:
    """What `decide` and a probe both do. An effect that happened keeps its hold: its usage never came."""
    entry = journalled(draft, effect_id)
    entry = replace(entry, decided=tuple(sorted({*entry.decided, happened})))
    if happened:
        entry = replace(_completed(draft, entry, value, error), changed=True)
    else:
        entry = replace(entry, status="planned", fence=None, hold={})
    draft.put(effect_id, entry)


def _completed(draft: Draft, entry: Entry, value: Raw, error: str | None) -> Entry:
    draft.ledgers[entry.node] = replace(draft.ledger(entry.node), new_results=True)
    return replace(
        entry, status="completed", queued=False, payload=NULL, value=value, error=error, stored=not error
    )


def record(draft: Draft, request: Request, fence: int, report: Report) -> Refusal | None:
    """Journal one report. Returns a refusal if it leaves its effect in doubt."""
    node, effect_id = request.node, report.effect_id
    entry, holds_ticket = journalled(draft, effect_id), draft.fence(node) == fence
    draft.charge(node, report.usage)
    if report.verb == "probe":
        return _record_probe(draft, entry, report) if holds_ticket and entry.status == "started" else None
    if report.verb == "compensate":
        if holds_ticket and report.kind in ("done", "nothing-to-undo"):
            draft.put(effect_id, replace(entry, compensation="completed" if report.kind == "done" else None))
        return None
    if report.kind not in ("done", "failed"):
        if entry.unresolved and entry.fence == fence:
            draft.put(effect_id, replace(entry, error=report.error))
        return _doubt(entry, report)

    _record_result(draft, entry, report, awaited=entry.fence == fence, late=not holds_ticket)
    _check_modified_paths(draft, request, report)
    return None


def _doubt(entry: Entry, report: Report) -> Refusal:
    if report.kind == "no-usage":
        code = "execution-usage-required"
    elif entry.effect_class == "irreversible":
        code = "irreversible-ambiguous"
    else:
        code = "reconciliation-required" if entry.effect_class == "compensatable" else "effect-in-doubt"
    return Refusal(code, f"effect {report.effect_id!r} is in doubt: {report.error}")


def _record_probe(draft: Draft, entry: Entry, report: Report) -> Refusal | None:
    if report.kind != "cannot-tell":
        rule_on(draft, report.effect_id, report.kind == "happened", report.value, report.error)
        return None
    draft.put(report.effect_id, replace(entry, status="unknown", error=report.error or entry.error))
    detail = f"no probe can tell whether effect {report.effect_id!r} happened"
    return Refusal("reconciliation-required", f"{detail}: {report.error}" if report.error else detail)


def _record_result(draft: Draft, entry: Entry, report: Report, *, awaited: bool, late: bool) -> None:
    """JOURNAL-1, EFFECT-2, EFFECT-3, BUDGET-5."""
    done, node = report.kind == "done", entry.node
    if awaited or (done and entry.status == "planned"):
        entry = replace(entry, fence=None, hold={}, unanswered=0)
    if late and (not done) in entry.decided:
        entry = replace(entry, flagged=True)
    if done and entry.status != "completed":
        changed = bool(report.paths or report.usage.get("changed_lines"))
        entry = _completed(draft, entry, report.value, report.error)
        entry = replace(entry, paths=report.paths, changed=changed, advanced=report.advanced)
    if not done:
        draft.charge(node, budgets.ATTEMPT)
    if not done and awaited and (status := merge_status(entry.status, "failed")) != "completed":
        entry = replace(entry, status=status, error=report.error)
        draft.fail(
            node,
            Refusal("effect-failed", f"effect {report.effect_id!r} failed: {report.error}"),
            report.cause,
        )
        if entry.effect_class == "compensatable":
            entry = replace(entry, compensation="started")
            if late:  # With no ticket, nothing would stop a peer from acting in the middle of it.
                _leave_uncompensated(draft, report.effect_id, entry)
                return
    draft.put(report.effect_id, entry)


def _leave_uncompensated(draft: Draft, effect_id: str, entry: Entry) -> None:
    why = Refusal("effect-failed", f"effect {effect_id!r} failed, and may not have been compensated")
    draft.fail(entry.node, why, "ambiguous_effect")
    draft.put(effect_id, replace(entry, compensation="unconfirmed"))


def _check_modified_paths(draft: Draft, request: Request, report: Report) -> None:
    node = request.node
    if (path := first_outside(report.paths, draft.subject.plans[node].allowed_paths)) is not None:
        draft.ledgers[node] = replace(draft.ledger(node), breached=True)
        draft.fail(
            node, budgets.path_refusal(f"effect {report.effect_id!r} modified {path!r}, which is not allowed")
        )
    elif request.scope and (path := first_outside(report.paths, request.scope.allowed_paths)) is not None:
        draft.charge(node, budgets.ATTEMPT)
        draft.fail(
            node, Refusal("repair-scope-violation", f"the repair modified {path!r}, outside its scope")
        )
