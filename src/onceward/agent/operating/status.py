"""Reads a run's `Outcome` from its records."""

from collections.abc import Iterator

from attrs import evolve

from onceward.agent.hosts.children import is_stopping_its_children
from onceward.agent.hosts.pending import MISMATCH
from onceward.agent.hosts.prompts import Messages
from onceward.agent.log import attachments, batches, keyed, overdue, turns
from onceward.agent.log.claims import MODEL_CALL
from onceward.agent.log.notes import (
    TERMS_KEY,
    UNMETERED,
    Answer,
    Blocked,
    CallRef,
    Interrupted,
    Ruling,
    RunConfig,
)
from onceward.agent.log.thread import thread_named
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.agent.log.wrapping import in_order
from onceward.agent.metadata import metadata_of
from onceward.agent.outcomes import CallState, CallStatus, Outcome, State, ending, output_of, rows_of
from onceward.kernel.authority import budgets, views
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.state import Entry, Refusal
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire.steps import RequestApproval
from onceward.runner.transaction import ACTIVE, NOTES

INTERRUPTED_KEY = "interrupted"
_BLOCKED_KEY = "blocked"
_SEEN_WITHOUT_A_NOTE = ("effect-in-flight", "reconciliation-required")
_REMEDIES = {
    "model-error": "mend that if it is yours to mend, and run it again",
    "effect-in-doubt": "run it again",
    "budget-exhausted": "raise that limit, or lower the reserve if that is the cause, or else `cancel` it",
    MISMATCH: "put that back and run it again, or `cancel` it and use a new run_id",
}


def outcome(run: RunTransaction, stopped_by: Refusal | None = None) -> Outcome:
    """`stopped_by` is why a worker could not go on."""
    draft, root = run.draft(), run.state(ROOT)
    budget, open_calls = views.subject_budget(draft), list(_calls(run, draft))
    limits = budget.limits | views.node_status(draft, ROOT).limits
    state: State
    thread_id, ahead = turns.thread_id_of(run), None
    if root.head.terminal is not None:
        state, text, code, detail, outputs = ending(run, ROOT)
    elif thread_id and (ahead := _ahead_of(run, thread_id)):
        state, text, outputs, (code, detail) = "queued", None, {}, _waiting_for(ahead)
    else:
        state, why = _unfinished(draft, open_calls, stopped_by or _noted_block(run))
        text, code, outputs = None, why.code if why else None, rows_of(root, "completed")
        detail = "; ".join(filter(None, (why.detail, _REMEDIES.get(why.code)))) if why else None
    return Outcome(
        run.run_id,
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
        run.logs.length(UNMETERED)
        + sum(_is_lost_model_call(draft, it) for it in draft.subject.open.values()),
        Messages(*root.history.runs, attached=attachments.load(run, root)),
        metadata_of(run),
        output=output_of(run, ROOT) if state == "completed" else None,
        thread=thread_id,
        behind=ahead.run_id if ahead else None,
        agent=config.agent if (config := run.noted(TERMS_KEY, RunConfig)) else None,
    )


def as_it_stands(run: RunTransaction) -> Outcome:
    """For an onlooker."""
    found = outcome(run)
    # A worker that seems dead may have finished and left since the log was read. Only a later read tells.
    return run.transact(lambda: outcome(run)) if run.draft().abandoned else found


@turns.despite_erasures
def _ahead_of(run: RunTransaction, thread_id: str) -> Outcome | None:
    ahead = turns.first_ahead(thread_named(run.backend, thread_id), run)
    return as_it_stands(ahead) if ahead else None


def _waiting_for(ahead: Outcome) -> tuple[str, str]:
    """One that has ended is waited for only while its last calls run."""
    state = ahead.state if ahead.state in ("ready", "waiting", "blocked") else "running"
    detail = f"its turn comes after run {ahead.run_id!r}, which is {state}"
    return f"behind-{state}", f"{detail}: {ahead.detail}" if state in ("waiting", "blocked") else detail


def at_rest(run: RunTransaction) -> str:
    """Its state for the index: `active`, if that can change without a write to this log (FIND-1)."""
    if (subject := run.subject).ended and not subject.open:
        return ending(run, ROOT).state
    found = outcome(run)
    follows_a_key = any(it.unresolved and keyed.noted(run, name) for name, it in subject.open.items())
    if subject.ended:
        in_doubt = [it for it in found.unknown if it.needs_ruling or follows_a_key]
        return ACTIVE if in_doubt or found.in_flight else found.state
    return found.state if found.state in ("waiting", "blocked") and not follows_a_key else ACTIVE


def note_block(run: RunTransaction, why: Refusal | None) -> None:
    """So that an onlooker sees what stopped the worker, or that nothing does now (RUN-9)."""
    why = Refusal(why.code, why.detail) if why and why.code not in _SEEN_WITHOUT_A_NOTE else None
    if why != _noted_block(run):
        lengths = run.subject.position, run.logs.length(NOTES) + 1
        run.note(Blocked(why.code if why else "", why.detail if why else "", lengths), [_BLOCKED_KEY])


def _noted_block(run: RunTransaction) -> Refusal | None:
    noted = run.noted(_BLOCKED_KEY, Blocked)
    if noted and noted.code and noted.lengths == (run.subject.position, run.logs.length(NOTES)):
        return None if any(keyed.settled_elsewhere(run)) else Refusal(noted.code, noted.detail)
    return None


def ruling_key(effect_id: str) -> str:
    return f"ruling {effect_id}"


def effect_of(call: CallStatus) -> str:
    return ":".join(call.id.split(":")[:3])


def _is_lost_model_call(draft: Draft, entry: Entry) -> bool:
    return entry.kind == MODEL_CALL and not _is_running(draft, entry)


def _is_running(draft: Draft, entry: Entry) -> bool:
    """On a lane that the whole run shares, the ticket may be another call's."""
    return entry.status == "started" and entry.fence is not None and draft.fence(entry.node) == entry.fence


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


def _calls(run: RunTransaction, draft: Draft) -> Iterator[CallStatus]:
    if interrupted := run.noted(INTERRUPTED_KEY, Interrupted):
        yield from (_status(run, draft, call, is_stopped=True) for call in interrupted.calls)
    stopping: tuple[str, ...] = ()
    for operation_id, agent, state in run.running():
        is_stopped = operation_id.startswith(stopping)
        if is_stopping_its_children(state):
            stopping += (f"{operation_id}.",)
        for published in state.head.pending:
            for call in batches.open_calls(published, agent):
                status = _status(run, draft, call, is_stopped=is_stopped)
                is_asked = isinstance(published.effect, RequestApproval)
                yield status if is_stopped else _as_a_person_is_asked(run, state, call, status, is_asked)
            for call in batches.held_calls(state, published, agent):
                status = _described(call, "not-started")
                yield status if is_stopped else _as_a_person_is_asked(run, state, call, status, False)


def _as_a_person_is_asked(
    run: RunTransaction, state: OperationState, call: CallRef, status: CallStatus, is_asked: bool
) -> CallStatus:
    question = batches.question_about(run, state, call)
    if status.state != "not-started" or not (question or is_asked):
        return status
    if question:
        arguments = in_order(question.arguments)
        status = evolve(status, id=question.id, arguments=arguments, repeats=question.repeats)
    if (answer := run.noted(status.id, Answer)) is None:
        return evolve(status, state="waiting", error=question.problem if question else None)
    if answer.arguments is not None:
        return evolve(status, arguments=in_order(answer.arguments))
    return status if answer.approved else evolve(status, state="skipped", result="Denied.")


def _status(run: RunTransaction, draft: Draft, call: CallRef, *, is_stopped: bool) -> CallStatus:
    """No worker will repeat or probe a call of an agent that `is_stopped`, so that too waits for a person."""
    call, entry = batches.as_edited(run, call), draft.entry(call.id) or run.entry(call.id)
    if entry is None or entry.status == "planned":
        if note := batches.skipped(run, call.id):
            return evolve(_described(call, "skipped"), result=note.text, repeats=note.repeats)
        return _described(call, "not-started", entry)
    if not entry.unresolved:
        text, is_error = batches.result_of(run, call.id)
        return evolve(_described(call, "failed" if is_error else "completed", entry), result=text)
    status = evolve(_described(call, "running", entry), arguments=batches.stored_arguments(entry))
    if _is_running(draft, entry):
        return status
    ruling = run.noted(ruling_key(call.id), Ruling)
    if ruling and ruling.after_the_end:
        return evolve(status, state="completed" if ruling.happened else "not-started", result=ruling.result)
    if (under := keyed.noted(run, call.id)) and not overdue.is_still_running(run, call.id):
        return _as_its_key_stands(status, under.key, keyed.standing(run, under), is_stopped)
    return evolve(
        status,
        # What a person says of an earlier attempt must not be taken for this one (RUN-8).
        # A tool's first report is its last, so the dispatches that are unanswered are all that it has had.
        id=f"{call.id}:try{entry.unanswered}" if entry.unanswered > 1 else call.id,
        state="unknown",
        error=overdue.STILL_RUNNING if overdue.is_still_running(run, call.id) else status.error,
        needs_ruling=batches.needs_a_ruling(entry) or (is_stopped and entry.effect_class != "pure"),
    )


def _as_its_key_stands(status: CallStatus, key: str, it: keyed.Standing, is_stopped: bool) -> CallStatus:
    """Its id names the attempt, whichever run made that (RUN-8)."""
    result = it.value and attachments.without_images(it.value)
    needs_ruling = it.needs_ruling or (is_stopped and it.state == "unknown" and not it.is_running)
    own_id = status.id + it.id.removeprefix(key)
    return evolve(status, id=own_id, state=it.state, result=result, error=it.error, needs_ruling=needs_ruling)


def _described(call: CallRef, state: CallState, entry: Entry | None = None) -> CallStatus:
    error, flagged = (entry.error, entry.flagged) if entry else (None, False)
    return CallStatus(
        call.id, call.call_id, call.tool, call.arguments, call.agent, state, None, error, flagged
    )
