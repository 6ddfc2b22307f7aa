"""What `status` shows of nodes, effects and offers."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from onceward.kernel.authority import budgets, lifecycle, preflight
from onceward.kernel.authority.dimensions import DIMENSIONS, Amounts, Shown, add, shown
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.requests import RepairScope, Request, Work
from onceward.kernel.authority.results import value_of
from onceward.kernel.authority.state import Entry

OFFER_RANKS = {
    "recover": 0, "repair": 0, "start": 1, "perform": 2, "complete": 3, "fail": 4,
    "replan": 5, "escalate": 6, "decide": 7, "stop": 8,
}  # fmt: skip
# Stands for whatever the caller would run. No real effect has an empty id.
_ANY_WORK = (Work("", "", b""),)


class Offer(NamedTuple):
    """An operation that is possible now. It authorises nothing."""

    operation: str
    node: str | None = None
    effect_id: str | None = None


class Budget(Struct, frozen=True):
    """In the caller's units. Every dimension is present in each mapping but `limits`."""

    limits: dict[str, Shown | None]
    used: dict[str, Shown]  # Carry-over included.
    held: dict[str, Shown]


class NodeStatus(Budget, frozen=True):
    carry_over: dict[str, Shown]
    phase: str
    causes: tuple[str, ...]
    exhausted: str | None  # The dimension that has run out.
    in_flight: bool


class EffectStatus(Struct, frozen=True):
    node: str
    kind: str
    effect_class: str
    status: str
    payload: Any  # While it is started, unknown or failed.
    value: Any
    error: str | None
    event: str | None
    flagged: bool  # A late report contradicted a ruling.
    compensation: str | None
    run: int | None = None  # While it is started or unknown: which run that is, for `decide` to name.


def _shown(amounts: Amounts) -> dict[str, Shown]:
    return {name: shown(name, amounts.get(name, 0)) for name in DIMENSIONS}


def _shown_limits(limits: Amounts, whose: str) -> dict[str, Shown | None]:
    names = [name for name, dimension in DIMENSIONS.items() if dimension.whose == whose]
    return {name: shown(name, limits[name]) if name in limits else None for name in names}


def subject_budget(draft: Draft) -> Budget:
    return Budget(
        _shown_limits(draft.subject.charter.limits, "subject"), _shown(draft.used), _shown(draft.held)
    )


def node_status(draft: Draft, name: str) -> NodeStatus:
    plan, node, ledger = draft.subject.plans[name], draft.node(name), draft.ledger(name)
    interrupted = any(entry.status == "unknown" for entry in draft.open_entries(name).values())
    exhaustion = budgets.exhaustion(draft, name)
    return NodeStatus(
        limits=_shown_limits(plan.limits, "node"),
        used=_shown(add(node.charged, ledger.carry)),
        held=_shown(ledger.held),
        carry_over=_shown(ledger.carry),
        phase="interrupted" if interrupted else node.phase,
        causes=node.causes,
        exhausted=exhaustion.dimension if exhaustion else None,
        in_flight=draft.fence(name) is not None,
    )


def effect_status(entry: Entry) -> EffectStatus:
    return EffectStatus(
        entry.node,
        entry.kind,
        entry.effect_class,
        entry.status,
        msgspec.json.decode(entry.payload),
        value_of(entry),
        entry.error,
        entry.event,
        entry.flagged,
        entry.compensation,
        entry.latest_run,
    )


def offers(draft: Draft) -> list[Offer]:
    """Found by asking the preflight itself, so that an offer cannot be refused (PERMIT-5)."""
    if draft.ended:
        return []
    found = [Offer("escalate"), Offer("stop")]
    for node in draft.subject.nodes:
        moves = [name for name in lifecycle.TRANSITIONS[draft.node(node).phase] if name in OFFER_RANKS]
        requests = [Request("decide", node, effect_id=effect_id) for effect_id in draft.open_entries(node)]
        for name in moves:
            effects = _ANY_WORK if name in ("perform", "repair") else ()
            requests.append(Request(name, node, effects, scope=RepairScope((node,))))
        found += [
            Offer(request.name, node, request.effect_id or None)
            for request in requests
            if not (preflight.node_refusal(draft, request) or preflight.work_refusal(draft, request))
        ]
    return sorted(
        found, key=lambda it: (OFFER_RANKS[it.operation], it.node or "", it.effect_id or "", it.operation)
    )
