"""Reads a run's `Outcome` from its books."""

from onceward.kernel.authority import budgets, views
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.state import Entry, Refusal
from onceward.kernel.driver.wire.steps import RequestApproval
from onceward.runner.agent import calls
from onceward.runner.agent.books import ROOT, Books
from onceward.runner.agent.claims import MODEL_CALL
from onceward.runner.agent.notes import UNMETERED, Answer, CallRef, Interrupted
from onceward.runner.agent.outcomes import CallState, CallStatus, Outcome, State, ending
from onceward.runner.agent.prompts import Messages

INTERRUPTED_KEY = "interrupted"


def outcome(books: Books, stopped_by: Refusal | None = None) -> Outcome:
    """`stopped_by` is why a worker could not go on, which the records need not show."""
    draft, root = books.draft(), books.state(ROOT)
    budget, open_calls = views.subject_budget(draft), _calls(books, draft)
    limits = budget.limits | views.node_status(draft, ROOT).limits
    state: State
    if root.head.terminal is not None:
        state, text, code, detail, outputs = ending(books, ROOT)
    else:
        state, why = _unfinished(draft, open_calls, stopped_by)
        text, code, detail, outputs = None, why.code if why else None, why.detail if why else None, {}
    return Outcome(
        books.run_id,
        state,
        text,
        code,
        detail,
        open_calls,
        outputs,
        root.progress.turns,
        # The authority's turns count the starts of lanes, which say nothing about an agent.
        {name: used for name, used in budget.used.items() if name != "turns"},
        {name: limit for name, limit in limits.items() if limit is not None},
        books.logs.length(UNMETERED)
        + sum(_is_lost_model_call(draft, it) for it in draft.subject.open.values()),
        Messages(root),
    )


def _is_lost_model_call(draft: Draft, entry: Entry) -> bool:
    return entry.kind == MODEL_CALL and not _is_running(draft, entry)


def _is_running(draft: Draft, entry: Entry) -> bool:
    return entry.status == "started" and draft.fence(entry.node) is not None


def _unfinished(
    draft: Draft, open_calls: list[CallStatus], stopped_by: Refusal | None
) -> tuple[State, Refusal | None]:
    if unknown := [call for call in open_calls if call.needs_ruling]:
        detail = f"nobody knows whether {unknown[0].tool} ({unknown[0].id}) happened; say so with `resolve`"
        return "blocked", Refusal("reconciliation-required", detail)
    if stopped_by:
        return "blocked", stopped_by
    if any(draft.fence(node) is not None for node in draft.subject.tickets):
        return "running", None
    if exhaustion := budgets.exhaustion(draft, ROOT):
        return "blocked", exhaustion
    if waiting := [call for call in open_calls if call.state == "waiting"]:
        detail = f"waiting for `approve` or `deny`: {', '.join(f'{it.tool} ({it.id})' for it in waiting)}"
        return "waiting", Refusal("approval-required", detail)
    return "ready", None


def _calls(books: Books, draft: Draft) -> list[CallStatus]:
    if interrupted := books.noted(INTERRUPTED_KEY, Interrupted):
        return [_status(books, draft, call) for call in interrupted.calls]
    found = []
    for _, agent, state in books.running():
        for published in state.head.pending:
            for call in calls.open_calls(published, agent):
                if not isinstance(published.effect, RequestApproval):
                    found.append(_status(books, draft, call))
                elif books.noted(call.id, Answer) is None:
                    found.append(_described(call, "waiting"))
    return found


def _status(books: Books, draft: Draft, call: CallRef) -> CallStatus:
    entry = draft.entry(call.id) or books.entry(call.id)
    if entry is None or entry.status == "planned":
        return _described(call, "not-started", entry)
    if entry.unresolved:
        return _described(call, "running" if _is_running(draft, entry) else "unknown", entry)
    text, is_error = calls.result_of(entry)
    return _described(call, "failed" if is_error else "completed", entry, text)


def _described(
    call: CallRef, state: CallState, entry: Entry | None = None, result: str | None = None
) -> CallStatus:
    error, flagged = (entry.error, entry.flagged) if entry else (None, False)
    needs_ruling = entry is not None and entry.status == "unknown"
    return CallStatus(
        call.id,
        call.call_id,
        call.tool,
        call.arguments,
        call.agent,
        state,
        result,
        error,
        flagged,
        needs_ruling,
    )
