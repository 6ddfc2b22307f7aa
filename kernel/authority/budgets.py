"""Budget decisions: exhaustion, holds, penalties and carry-over."""

from collections.abc import Sequence
from typing import Literal

from onceward.kernel.authority.dimensions import DIMENSIONS, Amounts, add, in_force, written
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.records import FINISHED, Raised
from onceward.kernel.authority.requests import Request, Work, ranked
from onceward.kernel.authority.state import Ledger, Node, Refusal, Subject

TURN: Amounts = {"turns": 1}
ATTEMPT: Amounts = {"effect_attempts": 1}
ZERO_DELTA: Amounts = TURN | ATTEMPT


def is_exhausted(used: int, limit: int) -> bool:
    return used >= limit


def is_overdrawn(used: int, limit: int) -> bool:
    return used > limit


def fit(wanted: int, peers_hold: int, limit: int) -> Literal["budget-exhausted", "budget-held"] | None:
    """`wanted` is used + held + reserve, of which live peers hold `peers_hold`."""
    if wanted <= limit:
        return None
    return "budget-held" if wanted - peers_hold <= limit else "budget-exhausted"


def redispatch_is_wasted(unanswered: int) -> bool:
    """BUDGET-4, LIFE-4."""
    return unanswered > 1


def is_zero_delta(operation: str, *, all_pure: bool, changed: bool, advanced: bool) -> bool:
    """BUDGET-4."""
    return not changed and (
        operation == "repair" or (operation == "perform" and not all_pure and not advanced)
    )


def settle(node: Node, ledger: Ledger) -> tuple[Node, Ledger]:
    """What a commit does with a node's carry-over: charge it, and apply the failure that came with it.

    CARRY-1, EFFECT-3.
    """
    phase, causes = node.phase, node.causes
    if ledger.failure:
        phase, causes = phase if phase in FINISHED else "failed", ranked(causes + ledger.causes)
    return Node(phase, causes, add(node.charged, ledger.carry)), Ledger(ledger.held, ledger.breached)


def lowering(subject: Subject, request: Request) -> Refusal | None:
    """BUDGET-6."""
    pairs = [(subject.charter.limits, request.limits)]
    pairs += [(subject.plans[node].limits, stated) for node, stated in request.node_limits.items()]
    for limits, stated in pairs:
        for name, wanted in in_force(stated).items():
            if name not in limits or wanted < limits[name]:
                now = f"is {written(name, limits[name])}" if name in limits else "is not set"
                detail = f"the limit on {name} {now}, so {written(name, wanted)} would lower it"
                return Refusal("limit-lowered", detail)
    return None


def raised(subject: Subject, request: Request) -> Raised:
    """BUDGET-6."""
    return Raised(
        in_force(subject.charter.limits | request.limits),
        {node: in_force(subject.plans[node].limits | stated) for node, stated in request.node_limits.items()},
    )


def _used_and_limits(draft: Draft, node: str) -> tuple[tuple[Amounts, Amounts], ...]:
    """The node's, and then the subject's."""
    on_node = add(draft.node(node).charged, draft.ledger(node).carry)
    return (on_node, draft.subject.plans[node].limits), (draft.used, draft.subject.charter.limits)


def _meters(draft: Draft, node: str) -> list[tuple[str, int, int]]:
    """Each limit that binds the node, in the table's order: its dimension, what is used, and the limit."""
    budgets = _used_and_limits(draft, node)
    return [
        (name, used.get(name, 0), limits[name])
        for name in DIMENSIONS
        for used, limits in budgets
        if name in limits
    ]


def path_refusal(detail: str) -> Refusal:
    return Refusal("budget-exhausted", detail, "allowed_paths")


def exhaustion(draft: Draft, node: str, *, settling: bool = False) -> Refusal | None:
    """A node that is only settling finished work may be at its limit, but not past it (BUDGET-1)."""
    if draft.ledger(node).breached:
        return path_refusal(f"an effect on node {node!r} modified a path outside its allowed_paths")
    is_out = is_overdrawn if settling else is_exhausted
    for used, limits in _used_and_limits(draft, node):
        # Only what has been used, or is not to be used at all, can have run out.
        for name in limits if 0 in limits.values() else used:
            if name in limits and is_out(used.get(name, 0), limits[name]):
                return _spent(node, *next(it for it in _meters(draft, node) if is_out(it[1], it[2])))
    return None


def _spent(node: str, name: str, used: int, limit: int) -> Refusal:
    whose = f"node {node!r}" if DIMENSIONS[name].whose == "node" else "the subject"
    detail = f"{whose} has used {written(name, used)} of its {written(name, limit)} {name}"
    return Refusal("budget-exhausted", detail, name)


def dispatch_refusal(draft: Draft, node: str, works: Sequence[Work]) -> Refusal | None:
    if refusal := exhaustion(draft, node):
        return refusal
    more: Amounts = {}
    for work in works:
        entry = draft.entry(work.id)
        if work.reserve or (entry and entry.hold):
            more = add(add(more, work.reserve), entry.hold if entry else {}, -1)
    return _hold_refusal(draft, node, more) if more or draft.held else None


def _hold_refusal(draft: Draft, node: str, more: Amounts) -> Refusal | None:
    """BUDGET-5."""
    retryable = None
    for name, used, limit in _meters(draft, node):
        shared = DIMENSIONS[name].whose == "subject"
        wanted = used + (draft.held if shared else draft.ledger(node).held).get(name, 0) + more.get(name, 0)
        # Peers' holds are added up only for a claim that does not fit.
        if fit(wanted, 0, limit) and (
            code := fit(wanted, _live_holds(draft, node, name) if shared else 0, limit)
        ):
            total = f"{name} used, held and reserved come to {written(name, wanted)}"
            refusal = Refusal(code, f"{total}, past the limit of {written(name, limit)}", name)
            if code == "budget-exhausted":
                return refusal
            retryable = retryable or refusal
    return retryable


def _live_holds(draft: Draft, own_node: str, dimension: str) -> int:
    return sum(
        entry.hold.get(dimension, 0)
        for node in draft.subject.tickets
        if node != own_node and (fence := draft.fence(node)) is not None
        for entry in draft.open_entries(node).values()
        if entry.queued or entry.fence == fence
    )
