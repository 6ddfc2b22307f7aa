"""A guarded call in the terms of a run that has one call."""

from collections.abc import Iterator
from typing import Any

import msgspec

from onceward.agent.operating import history
from onceward.agent.operating.history import Event, Told
from onceward.guard import operating
from onceward.guard.log import Answer, CallLog, Correction, Note, Question, Ruling
from onceward.kernel.authority.records import Change
from onceward.kernel.log.wrapped import unseal
from onceward.stores.authority import PREFIX
from onceward.stores.bundle_chain import Part, read_bundles

_AS_A_RUN = {"unknown": ("blocked", "reconciliation-required"), "waiting": ("waiting", "approval-required")}
_AS_A_CALL = {"ready": "not-started"}


def report(log: CallLog) -> dict[str, Any]:
    it = operating.status(log)
    state, code = _AS_A_RUN.get(it.state, (it.state, None))
    call = {
        "id": it.id,
        "tool": it.name,
        "arguments": it.arguments,
        "state": _AS_A_CALL.get(it.state, it.state),
        "result": it.result,
        "error": it.error,
        "needs_ruling": it.needs_ruling,
        "flagged": it.flagged,
    }
    return {
        "run_id": log.id,
        "guarded": True,
        "state": state,
        "code": code,
        "calls": [call],
        "used": it.used,
        "limits": {},
    }


def events(log: CallLog) -> Iterator[Event]:
    for bundle, _, at_ms in read_bundles(log.backend, log.log):
        told: list[Told] = []
        for part in bundle.parts:
            _tell(log, part, told)
        yield from (Event(bundle.position, at_ms, *it) for it in told)


def _tell(log: CallLog, part: Part, told: list[Told]) -> None:
    if part.log.startswith(PREFIX):
        _, change = unseal(bytes(part.record), Change, f"record {part.position} of {log.log!r}")
        for kind, _, data in history.of_the_authority(change):
            told.append(
                (
                    kind,
                    log.id,
                    data | {"arguments": data["arguments"]["arguments"]} if kind == "called" else data,
                )
            )
        return
    match note := msgspec.json.decode(part.record, type=Note):
        case Question():
            data = {"name": log.name, "arguments": note.to_approve["arguments"]}
            told.append(("asked", log.id_of_question(note.number), data))
        case Answer():
            data = {"name": log.name, "by": note.by, "reason": note.reason}
            told.append(("approved" if note.approved else "denied", log.id_of_question(note.number), data))
        case Correction():
            data = {"name": log.name, "result": msgspec.json.decode(note.result), "by": note.by}
            told.append(("corrected", log.id, data))
        case Ruling():  # It follows the `decide` that it signs.
            told[-1][2]["by"] = note.by
