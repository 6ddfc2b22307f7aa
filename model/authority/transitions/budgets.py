"""Budgets: what may be spent, what is held, and what waste costs."""

from collections.abc import Iterator

from onceward.model.authority.state import (
    Answer,
    Code,
    Effect,
    Globs,
    Limits,
    Node,
    Operation,
    Refusal,
    Subject,
)
from onceward.model.authority.transitions import paths
from onceward.model.authority.values import NOTHING, Amounts, Table

# Each dimension: whose budget it is, and its default limit.
# Wall time is counted in milliseconds, and money in millionths of a millionth of a dollar.
DIMENSIONS: dict[str, tuple[str, int | None]] = {
    "turns": ("node", 10),
    "patches": ("node", 10),
    "commands": ("node", 25),
    "wall_time_minutes": ("node", 30 * 60_000),
    "changed_lines": ("node", 400),
    "effect_attempts": ("subject", 3),
    "authority_mutations": ("subject", 10),
    "evidence_runs": ("subject", 20),
    "review_sweeps": ("subject", 1),
    "tokens": ("subject", None),
    "usd": ("subject", None),
}
BAD_PATH = Refusal("budget-exhausted", "allowed_paths")
OUT_OF_SCOPE = Refusal("repair-scope-violation")
AN_ATTEMPT = Amounts(effect_attempts=1)


def with_defaults(whose: str, limits: Limits) -> Limits:
    defaults = {name: usual for name, (owner, usual) in DIMENSIONS.items() if owner == whose}
    return Table({name: limits.get(name, usual) for name, usual in defaults.items()})


def new_node(limits: Limits, allowed_paths: Globs | None) -> Node:
    return Node(with_defaults("node", limits), allowed_paths)


def is_lower(limit: int | None, than: int | None) -> bool:
    return limit is not None and (than is None or limit < than)


def check_raise(subject: Subject, operation: Operation) -> Refusal | None:
    """Calls have started under the limits as they are, so none may go down (BUDGET-6)."""
    asked = [(operation.limits, subject.limits)]
    asked += [(limits, subject.nodes[name].limits) for name, limits in operation.node_limits.items()]
    if any(is_lower(new[dimension], old.get(dimension)) for new, old in asked for dimension in new):
        return Refusal("limit-lowered")
    return None


def raise_limits(subject: Subject, operation: Operation) -> Subject:
    """It states the new limits, not what to add, so to repeat it changes nothing (BUDGET-6)."""
    for name, limits in operation.node_limits.items():
        subject = subject.with_node(name, limits=Table(subject.nodes[name].limits | limits))
    return subject._replace(limits=Table(subject.limits | operation.limits))


def blocked(refusal: Refusal) -> Answer:
    budget_code = None
    if refusal == BAD_PATH:
        budget_code = "ALLOWED_PATHS_VIOLATION"
    elif refusal.code == "budget-exhausted" and refusal.dimension:
        on_node = DIMENSIONS[refusal.dimension][0] == "node"
        budget_code = "BUDGET_EXHAUSTED" if on_node else "AUTHORITY_BUDGET_EXHAUSTED"
    return Answer("blocked", refusal.code, refusal.dimension, budget_code)


def charge(subject: Subject, node: str, amounts: Amounts) -> Subject:
    """Every charge begins as carry-over, on the node that caused it (CARRY-1, CARRY-2, BUDGET-2)."""
    return subject.with_node(node, carry=subject.nodes[node].carry + amounts)


def meters(subject: Subject, name: str) -> Iterator[tuple[str, int, int]]:
    """Each limited dimension that binds this node, with what is used and the limit."""
    node = subject.nodes[name]
    for limits, used in ((node.limits, node.used), (subject.limits, subject.used)):
        for dimension, limit in limits.items():
            if limit is not None:
                yield dimension, used.get(dimension, 0), limit


def is_exhausted(used: int, limit: int) -> bool:
    return used >= limit


def is_overdrawn(used: int, limit: int) -> bool:
    return used > limit


def exhausted(subject: Subject, node: str, *, settling: bool = False) -> Refusal | None:
    """Why this node may start nothing more. Settling is allowed at a limit, but not past it (BUDGET-1)."""
    if subject.nodes[node].breached:
        return BAD_PATH
    test = is_overdrawn if settling else is_exhausted
    for dimension, used, limit in meters(subject, node):
        if test(used, limit):
            return Refusal("budget-exhausted", dimension)
    return None


def check(subject: Subject, operation: Operation) -> Refusal | None:
    """New work needs budget. Settling work that is already done does not (BUDGET-1, LIFE-3)."""
    name, node, to_run = operation.name, subject.nodes[operation.node], subject.unfinished(operation)
    declared = [path for effect in to_run for path in effect.paths]
    if name == "repair":  # Its scope must cover the results that it adopts, too.
        adopted = [subject.journal[it.id] for it in operation.effects if it not in to_run]
        scope, touched = operation.scope, declared + [path for entry in adopted for path in entry.paths]
        if not (scope and operation.node in scope.node_ids and paths.allowed(touched, scope.allowed_paths)):
            return OUT_OF_SCOPE
    if to_run:
        refusal = afford(subject, operation.node, to_run)
        return refusal or (None if paths.allowed(declared, node.allowed_paths) else BAD_PATH)
    if name == "complete":
        return exhausted(subject, operation.node, settling=True)
    # A `start` that adopts only old results is an ordinary start. Otherwise it could loop for ever (LIFE-4).
    if name == "recover" or (name == "start" and not (operation.effects and node.new_results)):
        return exhausted(subject, operation.node)
    return None


def fit(used: int, standing_holds: int, live_holds: int, reserve: int, limit: int) -> Code | None:
    """A live peer's hold may yet be released, so a claim that fails only on it may be retried (BUDGET-5)."""
    if used + standing_holds + reserve > limit:
        return "budget-exhausted"
    if used + standing_holds + live_holds + reserve > limit:
        return "budget-held"
    return None


def afford(subject: Subject, node: str, to_run: list[Effect]) -> Refusal | None:
    """Each effect id has one hold, so its new reserve replaces what it held before (BUDGET-1, BUDGET-5)."""
    if refusal := exhausted(subject, node):
        return refusal
    reserve = sum((effect.reserve for effect in to_run), NOTHING)
    standing, live = _other_holds(subject, node, to_run)
    refusals = [
        Refusal(code, dimension)
        for dimension, used, limit in meters(subject, node)
        if (code := fit(used, standing[dimension], live[dimension], reserve[dimension], limit))
    ]
    # `budget-held` invites a retry, so it is the answer only when there is no other.
    return min(refusals, key=lambda refusal: refusal.code == "budget-held", default=None)


def _other_holds(subject: Subject, node: str, to_run: list[Effect]) -> tuple[Amounts, Amounts]:
    """The holds that bind this node: those that stand, and those that a live peer may yet release."""
    standing, live = NOTHING, NOTHING
    for effect_id, entry in subject.journal.items():
        if any(effect.id == effect_id for effect in to_run):
            continue
        if entry.node == node:
            standing += entry.hold
            continue
        shared = Amounts({name: amount for name, amount in entry.hold.items() if name in subject.limits})
        peer = subject.nodes[entry.node].ticket
        if peer and (entry.status == "planned" or (entry.status == "started" and entry.runner == peer)):
            live += shared
        else:
            standing += shared
    return standing, live


def is_zero_delta(name: str, *, impure: bool, changed: bool, advanced: bool) -> bool:
    """Whether an operation's effects all succeeded and yet got nowhere (BUDGET-4)."""
    if name == "perform":
        return impure and not changed and not advanced
    return name == "repair" and not changed


def is_wasted_redispatch(unanswered: int) -> bool:
    """The first is free, so that one crash with many effects in flight exhausts nothing (BUDGET-4)."""
    return unanswered >= 2


def penalise_zero_delta(subject: Subject, operation: Operation) -> Subject:
    """Called once, when the operation's last effect is done (BUDGET-4)."""
    entries = [subject.journal[effect.id] for effect in operation.effects]
    if is_zero_delta(
        operation.name,
        impure=any(entry.effect_class != "pure" for entry in entries),
        changed=any(entry.changed for entry in entries),
        advanced=any(entry.advanced for entry in entries),
    ):
        subject = charge(subject, operation.node, Amounts(turns=1, effect_attempts=1))
        return subject.with_entry(operation.effects[-1].id, zero_delta=True)
    return subject
