"""A plain `Kernel` subject in the terms of a run: its open effects are its calls."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict

from onceward.agent.operating import history, naming
from onceward.agent.operating.history import Event
from onceward.kernel.authority import journal, records, views
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Entry, Subject
from onceward.kernel.errors import Refused
from onceward.runner import commands
from onceward.runner.kernel import Kernel
from onceward.stores.authority import PREFIX, AuthorityStore

_STATES = {None: "open", "finished": "completed", "stop": "cancelled", "escalate": "escalated"}


def report(store: AuthorityStore, name: str) -> dict[str, Any]:
    draft = journal.open_draft(store.snapshot(name))
    budget, calls = views.subject_budget(draft), _open_effects(store, draft)
    is_blocked = not draft.ended and any(call["needs_ruling"] for call in calls)
    last_record, _ = next(store.history(name, draft.subject.position - 1, None, page_size=1))
    return {
        "run_id": name,
        "since_ms": last_record.at_ms,
        "state": "blocked" if is_blocked else _STATES[draft.ended],
        "code": "reconciliation-required" if is_blocked else None,
        "revision": draft.subject.head.revision,
        "calls": calls,
        "used": budget.used,
        "limits": {name: limit for name, limit in budget.limits.items() if limit is not None},
        "nodes": {node: asdict(views.node_status(draft, node)) for node in sorted(draft.subject.nodes)},
    }


def resolve(
    kernel: Kernel,
    store: AuthorityStore,
    name: str,
    effect: str | None,
    happened: bool,
    value: str | None,
    options: Sequence[str],
) -> dict[str, Any]:
    calls = _open_effects(store, journal.open_draft(store.snapshot(name)))
    unknown = [it for it in calls if it["needs_ruling"] and effect in (None, it["id"], it["effect_id"])]
    if not unknown:
        what = "no effect" if effect is None else f"no effect {effect!r}"
        raise Refused("not-unknown", f"subject {name!r} has {what} whose outcome is unknown")
    call = next((it for it in unknown if it["id"] == effect), unknown[0])
    meant = {call["effect_id"]}
    if effect is None:
        meant.update(it["effect_id"] for it in unknown)
        meant.update(it.id for it in events(store, name) if it.kind == "resolved")
    if len(meant) > 1 or (not happened and call["id"] not in (effect, call["effect_id"])):
        why = "that could mean more than one effect or attempt"
        choices = [(it["id"], it["tool"], it["arguments"]) for it in unknown]
        said = "--happened" if happened else "--not-happened"
        raise naming.ambiguous(why, "resolve", name, choices, said, *commands.given(result=value), *options)
    about = {key: call[key] for key in ("node", "effect_id", "run")}
    result = kernel.apply(name, Operation("decide", **about, happened=happened, value=value))
    if result.operation_receipt is None:
        raise Refused(result.code or "refused", result.detail or "")
    return {"id": call["id"], "tool": call["tool"]}


def events(store: AuthorityStore, name: str) -> Iterator[Event]:
    for position, (record, change) in enumerate(store.history(name)):
        told = list(history.of_the_authority(change))
        if change.charter:
            told.append(("created", name, {"nodes": list(change.plans)}))
        if commit := change.commit:
            phases = {node: it.phase for node, it in change.nodes.items()}
            told.append(("committed", name, {"name": commit.operation, "phases": phases}))
        if change.ended:
            told.append(("ended", name, {"reason": _STATES[change.ended]}))
        yield from (Event(position, record.at_ms, *it) for it in told)


def _open_effects(store: AuthorityStore, draft: Draft) -> list[dict[str, Any]]:
    entries = dict(draft.subject.open.items()) | draft.entries
    return [_described(store, draft, key, it) for key, it in sorted(entries.items()) if it.unresolved]


def _may_have_run_before(store: AuthorityStore, subject: Subject, effect_id: str, entry: Entry) -> bool:
    """An earlier run is still unanswered, or else its failure closed the entry."""
    log, key = PREFIX + subject.charter.id, records.effect_key(effect_id)
    return entry.unanswered > 1 or store.backend.find(log, key, subject.position) is not None


def _described(store: AuthorityStore, draft: Draft, effect_id: str, entry: Entry) -> dict[str, Any]:
    is_running = entry.status == "started" and draft.fence(entry.node) is not None
    is_again = _may_have_run_before(store, draft.subject, effect_id, entry)
    return {
        # A command that was meant for an earlier run must not fit this one (EFFECT-4).
        "id": f"{effect_id}:run{entry.latest_run}" if is_again else effect_id,
        "effect_id": effect_id,
        "run": entry.latest_run,
        "tool": entry.kind,
        "arguments": views.effect_status(entry).payload,
        "node": entry.node,
        "state": "running" if is_running else "unknown",
        "needs_ruling": entry.status == "unknown",
        "error": entry.error,
    }
