"""A run's view of its calls that have a key. What happened to one is in its key's log, which is `Guard`'s.

The run's own effect only stands for asking that log, so it may be sent again.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec

from onceward.agent.log import attachments, batches, overdue
from onceward.agent.log.claims import MODEL_CALL
from onceward.agent.log.notes import Keyed, Note
from onceward.agent.log.transaction import RunTransaction
from onceward.guard import claims
from onceward.guard.function import Intent
from onceward.guard.log import NODE, CallLog
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import EffectClass, Entry
from onceward.kernel.errors import Refused
from onceward.runner.transaction import NOTES
from onceward.stores.errors import Erased

ERASED = "An earlier call has taken its key for good, and what came of that call has been erased."


class Standing(NamedTuple):
    state: Literal["not-started", "unknown", "completed"]
    value: Any = None  # What the run's own effect comes to.
    error: str | None = None
    id: str = ""  # That a ruling takes.
    is_running: bool = False
    needs_ruling: bool = False
    effect_class: EffectClass | None = None  # Of one that is in doubt.


def note(run: RunTransaction, keyed: Keyed) -> None:
    run.note(keyed, [f"keyed {keyed.id}"])


def noted(run: RunTransaction, call_id: str) -> Keyed | None:
    return run.noted(f"keyed {call_id}", Keyed)


def intent_of(keyed: Keyed, effect_class: EffectClass = "irreversible") -> Intent:
    """The run has seen to any approval."""
    name, whole = keyed.key.rpartition(":")[0], keyed.with_defaults or keyed.payload
    return Intent(keyed.key, name, effect_class, keyed.payload, whole, False, keyed.maker)


def standing(run: RunTransaction, keyed: Keyed) -> Standing:
    try:
        log = CallLog(run.backend, keyed.key)
        # A worker that seems dead may have finished since the log was read, which `transact` finds out.
        return Standing("not-started") if log.is_new else log.transact(lambda: standing_in(log, keyed))
    except Erased:
        return Standing("completed", ERASED)


def standing_in(log: CallLog, keyed: Keyed) -> Standing:
    draft = log.draft()
    entry = draft.entry(log.effect_id) or log.entry(log.effect_id)
    if entry is None or entry.status in ("planned", "failed") or claims.reuse(intent_of(keyed), entry):
        return Standing("not-started")
    if entry.status == "completed":
        return Standing("completed", value_of(log, keyed, entry))
    is_running = draft.fence(NODE) is not None
    needs_ruling = batches.needs_a_ruling(entry) and not is_running
    name = log.id_of_doubt(entry)
    return Standing("unknown", None, entry.error, name, is_running, needs_ruling, entry.effect_class)


def value_of(log: CallLog, keyed: Keyed, completed: Entry) -> object:
    """A model that did not make the call is told so."""
    value = msgspec.json.decode(completed.value)
    lead = "" if log.was_tried_by(keyed.maker) else batches.ALREADY_RAN
    return attachments.with_a_lead(lead, batches.NO_RESULT if value is None else value)


def catch_up(run: RunTransaction, leaving: Collection[str] = ()) -> None:
    """KEY-2."""
    for effect_id, it in list(settled_elsewhere(run, leaving)):
        lane, happened = run.subject.open[effect_id].node, it.state == "completed"
        with suppress(Refused):  # Its lane has a live worker.
            run.begin(Operation("decide", node=lane, effect_id=effect_id, happened=happened, value=it.value))


def settled_elsewhere(run: RunTransaction, leaving: Collection[str] = ()) -> Iterator[tuple[str, Standing]]:
    """Each call that the run has in doubt, and its key's log has not."""
    for effect_id, entry in run.subject.open.items():
        may_be_keyed = entry.unresolved and entry.kind != MODEL_CALL and effect_id not in leaving
        keyed = may_be_keyed and not overdue.is_still_running(run, effect_id) and noted(run, effect_id)
        if keyed and (it := standing(run, keyed)).state != "unknown":
            yield effect_id, it


def tried_by(run: RunTransaction) -> Iterator[CallLog]:
    """The guarded calls that hold this run's arguments, since it made them or tried to."""
    for data in run.logs.read(NOTES, 0, run.logs.length(NOTES)) or ():
        if isinstance(it := msgspec.json.decode(data, type=Note), Keyed):
            with suppress(Erased):
                if not (log := CallLog(run.backend, it.key)).is_new and log.was_tried_by(it.maker):
                    yield log
