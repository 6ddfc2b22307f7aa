"""What a real log holds, in the model's terms."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from msgspec import Raw

from onceward.adapters.authority import observe
from onceward.kernel.authority.dimensions import add
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.records import FINISHED, Change, Snapshot
from onceward.kernel.authority.requests import Request
from onceward.kernel.authority.state import NULL, Entry, Subject
from onceward.kernel.digests import canonical
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Amounts, Table

# No real id has a control character.
THE_REST = "\0the other nodes"


def value(raw: Raw) -> str | None:
    return None if raw == NULL else f"JSON {sha256(raw).hexdigest()[:16]}"


def _text(field: Any) -> Any:
    return field if field is None or isinstance(field, str) else "\0" + canonical(field).decode()


def _fields(fields: Mapping[str, Any]) -> Table[str]:
    return Table({name: _text(field) for name, field in fields.items() if field is not None})


def operation(request: Request) -> model.Operation:
    graph = None
    if request.graph is not None:
        origin = request.graph.get("derived_from")
        origin = origin if isinstance(origin, dict) else {}
        graph = model.Graph(
            _fields(request.graph), _text(origin.get("source")), _text(origin.get("candidate_id"))
        )
    return model.Operation(
        request.name,
        "" if request.name in ("stop", "escalate") else request.node,
        tuple(
            model.Effect(it.id, it.effect_class, it.kind, it.fingerprint.hex(), it.paths, Amounts(it.reserve))
            for it in request.effects
        ),
        together=request.together,
        causes=request.causes,
        scope=model.RepairScope(request.scope.node_ids, request.scope.allowed_paths)
        if request.scope
        else None,
        nodes=tuple(
            model.NewNode(name, observe.limits(it.limits, "node"), it.allowed_paths)
            for name, it in request.nodes.items()
        ),
        effect_id=request.effect_id,
        happened=request.happened,
        value=value(request.value),
        graph=graph,
        claims=tuple(map(_fields, request.claims)),
        requires=request.requires,
    )


def reports(change: Change) -> tuple[model.Report, ...]:
    """A value is stored once, in its entry."""
    return tuple(
        model.Report(
            it.kind, Amounts(it.usage), value(entry.value) if entry else None, it.paths, it.advanced, it.cause
        )
        for it in change.reports
        for entry in [change.entries.get(it.effect_id)]
    )


def subject(
    held: Subject, names: Iterable[str], entries: Mapping[str, Entry], fences: observe.Fences
) -> model.Subject:
    """The part of a subject that one record can concern, so that an audit's cost does not grow with it.

    All other nodes are folded into one, and the holds of all other effects into one entry for each node.
    If a record changed those, the totals would show it.
    """
    draft, charter = Draft(Snapshot(held)), held.charter
    nodes = {name: observe.node(draft, name, fences) for name in names if name in held.nodes}
    journal = {
        effect_id: observe.entry(it, fences, it.fingerprint.hex(), value(it.value))
        for effect_id, it in entries.items()
    }
    used, unfinished, holds = held.used, held.unfinished, {THE_REST: held.held}
    for name, node in nodes.items():
        used, unfinished = add(used, node.used, -1), unfinished - (node.phase not in FINISHED)
        holds[name] = draft.ledger(name).held
        holds[THE_REST] = add(holds[THE_REST], holds[name], -1)
    for entry in entries.values():
        holder = entry.node if entry.node in nodes else THE_REST
        holds[holder] = add(holds[holder], entry.hold, -1)
    nodes[THE_REST] = model.Node(EMPTY, phase="pending" if unfinished else "completed", charged=Amounts(used))
    for name, hold in holds.items():
        if hold:
            journal[f"\0other effects on {name}"] = model.Entry(
                name, "pure", ("", ""), "completed", hold=Amounts(hold)
            )
    canon = model.Canon(_fields(charter.canon.openspec), charter.canon.git_candidate)
    return model.Subject(
        Table(nodes), observe.limits(charter.limits, "subject"), canon, Table(journal), bool(held.ended)
    )
