"""A run's records, told as what happened."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from onceward.agent.log import batches
from onceward.agent.log.attachments import without_images
from onceward.agent.log.claims import MODEL_CALL
from onceward.agent.log.notes import (
    Answer,
    Blocked,
    Grant,
    Interrupted,
    Keyed,
    Note,
    Question,
    Ruling,
    Skipped,
    Unmetered,
)
from onceward.agent.log.transaction import ROOT
from onceward.agent.log.wrapping import WRAPPER, in_order
from onceward.kernel.authority.dimensions import shown
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.state import Entry
from onceward.kernel.driver.records import Record, read_record
from onceward.kernel.driver.wire import steps
from onceward.kernel.driver.wire.envelope import AgentEntry, DeliverExternalEvent, StartOperation
from onceward.kernel.driver.wire.events import DeliverSignal
from onceward.kernel.log.wrapped import unseal
from onceward.stores.authority import PREFIX
from onceward.stores.bundle_chain import Part, read_bundles
from onceward.stores.bundles import BundledLogs
from onceward.stores.operations import OPERATION_PREFIX

_HOUSEKEEPING = ("request_approval", "spawn_tasks", "preempt_tasks", "archive_page_out", "load_payload")
_LAST_WORDS = ("returned", "failed", "refused", "skipped")


class Event(NamedTuple):
    record: int  # Events that share a record were written together.
    at_ms: int
    kind: str
    id: str  # Of the effect, the approval or the operation.
    data: dict[str, Any]


Told = tuple[str, str, dict[str, Any]]


def events(logs: BundledLogs) -> Iterator[Event]:
    call_ids: dict[str, str] = {}  # The model's, of the calls that have not ended.
    for bundle, _, at_ms in read_bundles(logs.outer, logs.log):
        told: list[Told] = []
        for kind, name, data in (it for part in bundle.parts for it in _tell(part)):
            if kind == "planned":
                call_ids[name] = data["call_id"]
                continue
            if kind == "signed" or (kind == "resolved" and "by" in data):
                signature = _stated(by=data.pop("by"))
                if done := [it for it in told if it[0] in ("resolved", "ended") and it[1] == name]:
                    done[-1][2].update(signature)  # The note says who did what the records before it tell.
                    continue
                data |= signature
            if kind == "asked":  # The question that is noted says more than the driver's request.
                told = [it for it in told if it[:2] != (kind, name)]
            is_a_call = kind == "called" and name in call_ids
            if name in call_ids:
                data = {**data, "call_id": call_ids.pop(name) if kind in _LAST_WORDS else call_ids[name]}
            told.append(
                (kind, name, {**data, "arguments": in_order(data["arguments"])} if is_a_call else data)
            )
        yield from (Event(bundle.position, at_ms, *it) for it in told)


def _tell(part: Part) -> Iterator[Told]:
    data = bytes(part.record)
    if part.log.startswith(PREFIX):
        return of_the_authority(unseal(data, Change, f"record {part.position}")[1])
    if part.log.startswith(OPERATION_PREFIX):
        return _of_the_driver(read_record(data))
    return _of_a_note(msgspec.json.decode(data, type=Note))


def of_the_authority(change: Change) -> Iterator[Told]:
    request, reported = change.request, {report.effect_id: report for report in change.reports}
    for effect_id, entry in change.entries.items():
        if entry.kind in _HOUSEKEEPING:
            continue
        name = {"name": "model" if entry.kind == MODEL_CALL else entry.kind}
        is_claimed = entry.node == change.claimed
        if request and request.effect_id == effect_id:
            if entry.node in change.abandoned:  # Otherwise an earlier record has said so.
                yield "unknown", effect_id, name
            yield "resolved", effect_id, {**name, "happened": request.happened}
        elif report := reported.get(effect_id):
            yield from _of_a_report(report, entry, name)
            is_claimed = report.kind == "not-happened"  # Then it is sent again, under the probe's ticket.
        elif entry.status == "unknown":
            yield "unknown", effect_id, name
        if entry.status == "started" and is_claimed and entry.kind != WRAPPER:
            yield "called", effect_id, {**name, "arguments": msgspec.json.decode(entry.payload)}


def _of_a_report(report: Report, entry: Entry, name: dict[str, str]) -> Iterator[Told]:
    usage = {dimension: shown(dimension, amount) for dimension, amount in report.usage.items()}
    data: dict[str, Any] = {**name, "usage": usage, **({"flagged": True} if entry.flagged else {})}
    if report.verb == "probe":
        yield "probed", report.effect_id, {**name, "found": report.kind}
    elif entry.kind == WRAPPER:
        yield "refused", report.effect_id, {"error": msgspec.json.decode(entry.value)}
    elif report.kind == "done" and report.verb == "execute":
        yield (
            "returned",
            report.effect_id,
            {**data, "result": without_images(msgspec.json.decode(entry.value)), "error": entry.error},
        )
    elif report.verb == "execute":
        yield (
            "failed" if report.kind == "failed" else "unknown",
            report.effect_id,
            {**data, "error": entry.error},
        )


def _of_the_driver(record: Record) -> Iterator[Told]:
    operation = record.operation_id
    match record.canonical_input.input:
        case StartOperation(entry=AgentEntry(task=task)):
            yield "started", operation, {"prompt": task.goal}
        case StartOperation(entry=entry) if not isinstance(entry, AgentEntry):
            yield "started", operation, {"nodes": [node.node_id for node in entry.spec.nodes]}
        case DeliverExternalEvent(event=DeliverSignal(signal=signal)):
            yield "signalled", operation, {"text": signal.payload}
    for observation in record.step.observations:
        if observation.kind in ("context_compacted", "call_denied", "request_refused"):
            kind = "compacted" if observation.kind == "context_compacted" else "refused"
            yield kind, operation, {"detail": observation.detail}
    for published in record.step.effects:
        kind = "asked" if isinstance(published.effect, steps.RequestApproval) else "planned"
        for call in batches.open_calls(published):
            yield kind, call.id, {"name": call.tool, "call_id": call.call_id, "arguments": call.arguments}
    if terminal := record.step.terminal:
        yield "ended", operation, {"reason": _reason(terminal)}


def _reason(terminal: steps.Terminal) -> str:
    if isinstance(terminal, steps.AgentTerminal):
        return terminal.result.termination
    return terminal.outcome.status if isinstance(terminal, steps.WorkflowTerminal) else terminal.kind


def _of_a_note(note: Note) -> Iterator[Told]:
    match note:
        case Question():
            data = {"name": note.tool, "call_id": note.call_id, "arguments": in_order(note.arguments)}
            yield "asked", note.id, data | _stated(repeats=note.repeats, error=note.problem)
        case Answer():
            yield (
                "approved" if note.approved else "denied",
                note.id,
                {"name": note.tool, "reason": note.reason}
                | _stated(arguments=in_order(note.arguments), by=note.by),
            )
        case Keyed():
            yield "keyed", note.id, {"key": note.key}
        case Skipped():
            yield "skipped", note.id, {"name": note.tool, "detail": note.text}
        case Ruling():
            said = {"name": note.tool, "happened": note.happened, "result": note.result, "by": note.by}
            yield "resolved", note.id, said
        case Interrupted():
            yield "signed", ROOT, {"by": note.by}
        case Grant():
            limits = {name: it and shown(name, it) for name, it in note.limits.items()}
            yield "raised", ROOT, {"limits": limits, "by": note.by}
        case Blocked() if note.code:
            yield "blocked", ROOT, {"name": note.code, "detail": note.detail}
        case Unmetered():
            yield "unmetered", note.effect_id, {"detail": note.why}


def _stated(**data: object) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}
