"""Where a guarded call stands, and a person's answers to it."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec
from attrs import Factory, frozen
from msgspec import Raw

from onceward.guard import budgets
from onceward.guard.log import (
    BUDGET,
    CORRECTION,
    GUARD_PREFIX,
    NODE,
    STATES,
    Answer,
    Budgeted,
    CallLog,
    Correction,
    Ruling,
    State,
    answer_key,
    key_id,
)
from onceward.kernel.authority import inputs, views
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Entry
from onceward.kernel.errors import Refused
from onceward.runner.commands import command
from onceward.runner.listing import Age, Kind, Selection, until_ms
from onceward.runner.transaction import SUBJECT
from onceward.stores.backend import Backend

_OWN = ("turns", "effect_attempts")  # The authority's counts, which say nothing about a function.


@frozen
class GuardedCall:
    """`id` is what an answer to it takes."""

    id: str
    name: str
    state: State
    arguments: Any
    result: Any = None  # As plain JSON.
    error: str | None = None
    needs_ruling: bool = False  # Another unknown call is repeated or probed when it is next made.
    flagged: bool = False  # A late result contradicted `resolve`.
    used: Mapping[str, Amount] = Factory(dict)


def selection(state: str | None, older_than: Age | None) -> Selection:
    return Selection(
        None if state is None else inputs.one_of("state", state, get_args(State)),
        until_ms=until_ms(older_than),
    )


def find(backend: Backend, name: str) -> CallLog | None:
    found = key_id(name)
    return log if found and not (log := CallLog(backend, found)).is_new else None


def open_call(backend: Backend, name: str) -> CallLog:
    if (log := find(backend, inputs.identifier("a call's id", name))) is None:
        raise Refused("call-not-found", f"there is no guarded call {name!r} in this store")
    return log


def status(log: CallLog) -> GuardedCall:
    """An owner that seems dead may have finished since the log was read, which `transact` finds out."""
    return log.transact(lambda: _status(log))


CALLS = Kind(
    GUARD_PREFIX,
    CallLog,
    lambda log: (status(log).state, {}),
    CallLog.at_rest,
    resting=("waiting", "ready", "unknown"),
    finished=("completed", "failed", "denied"),
    at_work=("running", "waiting"),
)


def _status(log: CallLog) -> GuardedCall:
    draft = log.draft()
    entry = draft.entry(log.effect_id) or log.entry(log.effect_id)
    used = {name: it for name, it in views.subject_budget(draft).used.items() if it and name not in _OWN}
    if asked := log.question_that_stands(entry):
        question, state = asked
        name, shown = log.id_of_question(question.number), question.to_approve["arguments"]
        return GuardedCall(name, log.name, state, shown, used=used)
    assert entry is not None
    is_running = entry.unresolved and draft.fence(NODE) is not None
    return GuardedCall(
        log.id_of_doubt(entry) if entry.unresolved else log.id,
        log.name,
        "running" if is_running else STATES[entry.status],
        _arguments(log, entry),
        msgspec.json.decode(entry.value),
        entry.error,
        entry.status == "unknown",
        entry.flagged,
        used,
    )


def _arguments(log: CallLog, entry: Entry) -> Any:
    """A completed entry has dropped its payload."""
    earlier = (change.entries.get(log.effect_id) for _, change in log.authority.history(SUBJECT))
    started = next(it for it in earlier if it) if entry.status == "completed" else entry
    return msgspec.json.decode(started.payload)["arguments"]


def answer(log: CallLog, name: str, *, approved: bool, by: str, reason: str) -> bool:
    """Says whether that answer had been given already. GUARD-3, ASK-3."""
    number = int(name.rpartition(":ask")[2]) if name.startswith(f"{log.id}:ask") else int(name == log.id)
    by, reason = inputs.remark("by", by), inputs.remark("reason", reason)

    def decide() -> bool | Refused:
        waiting = log.unanswered()
        if waiting and waiting.number == number:
            log.note(Answer(number, approved, by, reason), [answer_key(number)])
            return False
        first = log.noted(answer_key(number), Answer)
        if first and first.approved == approved:
            return True
        now = f"; {log.id_of_question(waiting.number)} waits now" if waiting else ""
        if first:
            return Refused(
                "already-answered", f"{name} was already {'approved' if first.approved else 'denied'}{now}"
            )
        return Refused("not-waiting", f"{name} is not waiting for approval{now}")

    return log.transact_or_refuse(decide)


def resolve(log: CallLog, name: str, *, happened: bool, result: object, by: str) -> None:
    """`result` is plain JSON. ASK-3."""
    happened, by = inputs.flag("happened", happened), inputs.remark("by", by)
    budgeted = None if happened else log.noted(BUDGET, Budgeted)
    # The hold is found before the ruling, after which the call may take another.
    release = budgeted and budgets.releasing(log.backend, budgeted.log, log.id_of_hold)

    def decide() -> Refused | None:
        draft = log.draft()
        entry = draft.entry(log.effect_id)
        if entry is None or not entry.unresolved:
            return Refused("not-unknown", f"{name} is not in doubt: it is {_status(log).state}")
        if draft.fence(NODE) is not None:
            return Refused("effect-in-flight", "that call's worker is alive; wait for it, or stop it first")
        if name != (latest := log.id_of_doubt(entry)):
            ruling = command("resolve", latest, None, "--happened" if happened else "--not-happened")
            return Refused(
                "stale-ruling",
                f"{name} is not the run that is in doubt; find out about that one, then `{ruling}`",
            )
        log.begin(Operation("decide", node=NODE, effect_id=log.effect_id, happened=happened, value=result))
        log.note(Ruling(happened, by))
        return None

    log.transact_or_refuse(decide)
    if release:
        release()


def correct(log: CallLog, result: Raw, by: str) -> None:
    log.transact(lambda: log.note(Correction(result, inputs.remark("by", by)), [CORRECTION]))
