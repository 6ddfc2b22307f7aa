"""Budgets: what may be spent, what is held, and what waste costs."""

from collections.abc import Iterator, Sequence

from onceward.model.authority import carry, paths
from onceward.model.authority.actions import CHANGES, WRITES, Look
from onceward.model.authority.state import Answer, Effect, Globs, Limits, Node, Operation, Refusal, Subject
from onceward.model.authority.steps import Step, rule
from onceward.model.authority.values import NOTHING, Amounts, Table

# Each dimension: whose budget it is, and its default limit. Wall time is counted in milliseconds.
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
}
BAD_PATH = Refusal("budget-exhausted", "allowed_paths")
OUT_OF_SCOPE = Refusal("repair-scope-violation")


def with_defaults(whose: str, limits: Limits) -> Limits:
    return Table(
        {name: limits.get(name, usual) for name, (owner, usual) in DIMENSIONS.items() if owner == whose}
    )


def new_node(limits: Limits, allowed_paths: Globs | None) -> Node:
    return Node(with_defaults("node", limits), allowed_paths)


def blocked(refusal: Refusal) -> Answer:
    budget_code = None
    if refusal == BAD_PATH:
        budget_code = "ALLOWED_PATHS_VIOLATION"
    elif refusal.code == "budget-exhausted" and refusal.dimension:
        on_node = DIMENSIONS[refusal.dimension][0] == "node"
        budget_code = "BUDGET_EXHAUSTED" if on_node else "AUTHORITY_BUDGET_EXHAUSTED"
    return Answer("blocked", refusal.code, refusal.dimension, budget_code)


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


def exhausted(subject: Subject, node: str, *, only_if_overdrawn: bool = False) -> Refusal | None:
    """Why this node may start nothing more, if it may not (BUDGET-1)."""
    if subject.nodes[node].breached:
        return BAD_PATH
    test = is_overdrawn if only_if_overdrawn else is_exhausted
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
        return exhausted(subject, operation.node, only_if_overdrawn=True)
    # A `start` that adopts only old results is an ordinary start. Otherwise it could loop for ever (LIFE-4).
    if name == "recover" or (name == "start" and not (operation.effects and node.new_results)):
        return exhausted(subject, operation.node)
    return None


def check_reported_paths(subject: Subject, operation: Operation, touched: Sequence[str]) -> Subject:
    if not paths.allowed(touched, subject.nodes[operation.node].allowed_paths):
        return carry.fail(subject.with_node(operation.node, breached=True), operation.node, BAD_PATH)
    if operation.scope and not paths.allowed(touched, operation.scope.allowed_paths):
        subject = carry.charge(subject, operation.node, Amounts(effect_attempts=1))
        return carry.fail(subject, operation.node, OUT_OF_SCOPE)
    return subject


@rule(
    "an operation's first effect uses up the budget for its second",
    lambda step: step.recorded and step.answer.budget_code == "BUDGET_EXHAUSTED",
    on=WRITES,
    answers_for=("budget-exhausted", "repair-scope-violation", "breached", "limits", "allowed_paths"),
)
def no_call_without_budget(step: Step) -> bool:
    """BUDGET-1: An exhausted node or subject causes no executor call, nor does a path that is not
    allowed. This is judged at each effect's `started` write.

    A limit that is checked afterwards is only a report.
    """
    if not step.started:
        return True
    node, reported = step.new.nodes[step.operation.node], step.reported
    declared = [path for effect in step.started for path in effect.paths]
    scope = step.operation.scope
    for globs in (node.allowed_paths, scope.allowed_paths if scope else None):
        escapes = any(path.startswith("/") or "../" in path for path in declared)
        if globs is not None and (escapes or not paths.allowed(declared, globs)):
            return False
    spent = meters(step.old, step.operation.node)
    return not node.breached and all(used + reported[dimension] < limit for dimension, used, limit in spent)


@rule(
    "a node recovers with part of its budget spent",
    lambda step: step.answer.committed and step.operation.name == "replan" and step.old.used,
    on=CHANGES,
)
def spending_never_shrinks(step: Step) -> bool:
    """BUDGET-2: What was spent never goes down, and no limit moves.

    Any refill, by recovery, replanning or a retry, would reopen a loop that the budget had closed.
    """
    return step.new.limits == step.old.limits and all(
        new.limits == old.limits
        and new.breached >= old.breached
        and all(new.used[dimension] >= amount for dimension, amount in old.used.items())
        for name, old in step.old.nodes.items()
        if (new := step.new.nodes[name]) is not old
    )


@rule(
    "an effect fails and its usage is charged",
    lambda step: step.results("failed") and step.reported,
    on=WRITES,
    answers_for=("execution-usage-required",),
)
def only_reports_are_accounting(step: Step) -> bool:
    """BUDGET-3: Only the executor's reported usage is accounting, on success and on failure. Without a
    valid report the effect is in doubt.

    What a caller declares or reserves is a guess, and missing usage is not zero.
    """
    if step.results("no-usage") and step.answer.committed:
        return False
    due, used = step.old.used + step.reported, step.new.used
    return all(used[name] == due[name] for name in {**due, **used} if name not in carry.PENALISED)


def is_zero_delta(name: str, *, impure: bool, changed: bool, advanced: bool) -> bool:
    """Whether an operation's effects all succeeded and yet got nowhere (BUDGET-4)."""
    if name == "perform":
        return impure and not changed and not advanced
    return name == "repair" and not changed


def is_wasted_redispatch(unanswered: int) -> bool:
    """The first redispatch is free, so that one crash with many effects in flight exhausts nothing.

    Enforces BUDGET-4.
    """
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
        subject = carry.charge(subject, operation.node, Amounts(turns=1, effect_attempts=1))
        return subject.with_entry(operation.effects[-1].id, zero_delta=True)
    return subject


@rule(
    "a zero-delta loses its race",
    lambda step: (
        step.answer.code == "cas-conflict"
        and step.results("done")
        and step.new.journal[step.operation.effects[-1].id].zero_delta
    ),
    on=WRITES,
    answers_for=("zero_delta", "unanswered", "changed"),
)
def waste_is_charged(step: Step) -> bool:
    """BUDGET-4: A zero-delta costs one turn and one attempt, journalled with the result. A failure, a
    repair that strays, and each redispatch after the first cost one attempt. `start` costs one turn.

    A step that changes nothing and reports no usage would otherwise be free to repeat.
    """
    got_nowhere = _got_nowhere(step)
    is_start = step.answer.committed and step.operation.name == "start"
    strays = [
        it for _, it in step.results("done") + step.results("failed") if _left_its_scope(step, it.paths)
    ]
    redispatched = [step.old.journal[it.id] for it in step.started if it.id in step.old.journal]
    wasted = len(step.results("failed")) + len(strays) + sum(it.unanswered > 1 for it in redispatched)

    due, used = step.old.used + step.reported, step.new.used
    return (
        used["turns"] == due["turns"] + got_nowhere + is_start
        and used["effect_attempts"] == due["effect_attempts"] + got_nowhere + wasted
    )


def _got_nowhere(step: Step) -> bool:
    """This step records the last result of a zero-delta."""
    operation = step.operation
    if not step.results("done") or step.new.unfinished(operation):
        return False
    entries = [step.new.journal[effect.id] for effect in operation.effects]
    if any(entry.changed for entry in entries):
        return False
    idle = not any(entry.advanced for entry in entries)
    all_pure = {effect.effect_class for effect in operation.effects} == {"pure"}
    return operation.name == "repair" or (operation.name == "perform" and idle and not all_pure)


def _left_its_scope(step: Step, touched: Sequence[str]) -> bool:
    """A repair touched what its node allows but its scope does not."""
    scope, node = step.operation.scope, step.old.nodes[step.operation.node]
    outside = scope is not None and not paths.allowed(touched, scope.allowed_paths)
    return outside and paths.allowed(touched, node.allowed_paths)


def fit(used: int, standing_holds: int, live_holds: int, reserve: int, limit: int) -> str | None:
    """A live peer's hold may yet be released, so a claim that fails only on that is worth retrying.

    Enforces BUDGET-5.
    """
    if used + standing_holds + reserve > limit:
        return "budget-exhausted"
    if used + standing_holds + live_holds + reserve > limit:
        return "budget-held"
    return None


def afford(subject: Subject, node: str, to_run: list[Effect]) -> Refusal | None:
    """Each effect id has one hold, so an effect's new reserve replaces whatever it held before.

    Enforces BUDGET-1, BUDGET-5.
    """
    if refusal := exhausted(subject, node):
        return refusal
    reserve = sum((effect.reserve for effect in to_run), NOTHING)
    standing, live = _other_holds(subject, node, to_run)
    if not (reserve or standing or live):
        return None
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
        if not entry.hold or any(effect.id == effect_id for effect in to_run):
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


@rule(
    "a claim is refused because of a peer's live hold",
    lambda step: step.answer.code == "budget-held",
    on=(*CHANGES, Look),
    answers_for=("budget-held", "hold", "held"),
)
def holds_fit_and_never_leak(step: Step) -> bool:
    """BUDGET-5: A claim is refused if used + held + its own reserve would pass a limit. A hold is never
    charged, and lasts only while its effect is about to run or has not reported.

    Without holds, eight workers could each be sold the last affordable call.
    """
    subject = step.new
    if step.answer.view:
        return all(held == subject.held(node or None) for node, held in step.answer.view.held.items())
    if step.started and not _holds_are_taken_and_fit(step):
        return False
    for effect, _ in step.results("done") + step.results("failed"):
        if step.old.journal[effect.id].runner == step.writer and subject.journal[effect.id].hold:
            return False
    return all(
        subject.nodes[it.node].ticket for it in subject.journal.values() if it.hold and it.status == "planned"
    )


def _holds_are_taken_and_fit(step: Step) -> bool:
    subject, node = step.new, step.operation.node
    reported, on_node, on_subject = step.reported, subject.held(node), subject.held()
    for dimension, used, limit in meters(step.old, node) if on_subject else ():
        held = on_subject if dimension in subject.limits else on_node
        if used + reported[dimension] + held[dimension] > limit:
            return False
    return all(subject.journal[effect.id].hold == effect.reserve for effect in step.started)
