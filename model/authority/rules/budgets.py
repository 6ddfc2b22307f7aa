"""Budgets and carry-over: nothing runs without budget, and each charge is charged once."""

from collections.abc import Sequence
from math import inf

from onceward.model.authority.actions import Look
from onceward.model.authority.rules.step import CHANGES, NO_OPERATION, WRITES, Step, rule
from onceward.model.authority.state import Limits
from onceward.model.authority.transitions import paths
from onceward.model.authority.transitions.budgets import exhausted, meters
from onceward.model.authority.values import EMPTY, Amounts

PENALISED = ("turns", "effect_attempts")  # The only dimensions that the runtime itself charges.


@rule(
    "an operation's first effect uses up the budget for its second",
    lambda step: step.recorded and step.answer.budget_code == "BUDGET_EXHAUSTED",
    on=WRITES,
)
def no_call_without_budget(step: Step) -> bool:
    """BUDGET-1: An exhausted node or subject causes no executor call, nor does a path that is not
    allowed. This is judged at each effect's `started` write.

    A limit that is checked afterwards is only a report. An effect that turns out to have modified such
    a path exhausts its node, even if it failed.
    """
    for _, report in step.results("done", "failed"):
        node = step.new.nodes[step.operation.node]
        if not (node.breached or paths.allowed(report.paths, node.allowed_paths)):
            return False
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
    """BUDGET-2: What was spent never goes down, and a breach is never forgiven.

    Any refill, by recovery, replanning or a retry, would reopen a loop that the budget had closed.
    """
    for _, old, new in step.nodes:
        refilled = any(new.used[dimension] < amount for dimension, amount in old.used.items())
        if refilled or (old.breached and not new.breached):
            return False
    return True


@rule(
    "an effect fails and its usage is charged",
    lambda step: step.results("failed") and step.reported,
    on=WRITES,
)
def only_reports_are_accounting(step: Step) -> bool:
    """BUDGET-3: Only the executor's reported usage is accounting, on success and on failure. Without a
    valid report the effect is in doubt.

    What a caller declares or reserves is a guess, and missing usage is not zero.
    """
    if step.results("no-usage") and step.answer.committed:
        return False
    due, used = step.old.used + step.reported, step.new.used
    return all(used[name] == due[name] for name in {**due, **used} if name not in PENALISED)


@rule(
    "a zero-delta loses its race",
    lambda step: (
        step.answer.code == "cas-conflict"
        and step.results("done")
        and step.new.journal[step.operation.effects[-1].id].zero_delta
    ),
    on=WRITES,
)
def waste_is_charged(step: Step) -> bool:
    """BUDGET-4: A zero-delta costs one turn and one attempt, journalled with the result. A failure, a
    repair that strays, and each redispatch after the first cost one attempt. `start` costs one turn.

    A step that changes nothing and reports no usage would otherwise be free to repeat.
    """
    failures = step.results("failed")
    strays = [it for _, it in step.results("done", "failed") if _left_its_scope(step, it.paths)]
    dispatched = [step.old.journal[it.id] for it in step.started if it.id in step.old.journal]
    repeats = [entry for entry in dispatched if entry.unanswered > 1]
    due = step.old.used + step.reported + Amounts(effect_attempts=len(failures) + len(strays) + len(repeats))
    if _got_nowhere(step):
        due += Amounts(turns=1, effect_attempts=1)
    if step.answer.committed and step.operation.name == "start":
        due += Amounts(turns=1)
    used = step.new.used
    return all(used[dimension] == due[dimension] for dimension in PENALISED)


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


@rule(
    "a claim is refused because of a peer's live hold",
    lambda step: step.answer.code == "budget-held",
    on=(*CHANGES, Look),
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
    for effect, _ in step.results("done", "failed"):
        if step.old.journal[effect.id].runner == step.writer and subject.journal[effect.id].hold:
            return False
    planned = [entry for entry in subject.journal.values() if entry.status == "planned"]
    return all(subject.nodes[entry.node].ticket for entry in planned if entry.hold)


def _holds_are_taken_and_fit(step: Step) -> bool:
    subject, node = step.new, step.operation.node
    reported, on_node, on_subject = step.reported, subject.held(node), subject.held()
    for dimension, used, limit in meters(step.old, node):
        held = on_subject if dimension in subject.limits else on_node
        if used + reported[dimension] + held[dimension] > limit:
            return False
    return all(subject.journal[effect.id].hold == effect.reserve for effect in step.started)


@rule(
    "a spent node's limit is raised while a peer holds a permit for another raise",
    lambda step: (
        step.answer.committed
        and any(exhausted(step.old, name) and not exhausted(step.new, name) for name in step.old.nodes)
        and any(
            permit and permit.standing == "stale" and permit.operation.name == "raise-limit"
            for permit, _ in step.after.writers.values()
        )
    ),
    on=CHANGES,
)
def limits_only_rise(step: Step) -> bool:
    """BUDGET-6: A limit moves only when a `raise-limit` that names it commits, only to the figure that
    was permitted, and never down.

    More budget takes a permit, like any change. Two people who each grant 9,000 have granted 9,000, and a
    grant that comes late cannot undo a larger one, under which calls may have started.
    """
    granted = step.operation if step.answer.committed else NO_OPERATION
    return _rose_to(granted.limits, step.old.limits, step.new.limits) and all(
        _rose_to(granted.node_limits.get(name, EMPTY), old.limits, new.limits)
        for name, old, new in step.nodes
    )


def _rose_to(granted: Limits, old: Limits, new: Limits) -> bool:
    def height(limit: int | None) -> float:
        return inf if limit is None else limit

    return new == old | granted and all(height(new[it]) >= height(old[it]) for it in granted)


@rule(
    "a retry adopts an earlier run's result, and is charged for it, after a sibling has committed",
    lambda step: (
        step.answer.receipt == "new"
        and step.answer.values
        and not step.recorded
        and step.old.nodes[step.operation.node].carry
        and any(it.phase != "pending" for name, it in step.old.nodes.items() if name != step.operation.node)
    ),
    on=CHANGES,
)
def charged_exactly_once(step: Step) -> bool:
    """CARRY-1: Each journalled charge is charged exactly once: by the next commit on its node, or by
    the commit that ends the subject. Until then it counts as used, across restarts and any number of
    lost races. One that arrives after the end counts as used for good.

    The loser of a race has still spent the money. To forget that would make losing a way to refill a
    budget; to charge it again at the retry would make racing a way to drain one.
    """
    for name, old, new in step.nodes:
        # A commit on the node leaves no carry-over, and no other step charges it.
        in_its_place = not new.carry if step.settles(name) else new.charged == old.charged
        due = old.used + step.reported if name == step.operation.node else old.used
        if not (in_its_place and _adds_up(new.used, due)):
            return False
    return True


def _adds_up(used: Amounts, due: Amounts) -> bool:
    """Nothing is lost, and nothing is added but the penalties, which have a rule of their own."""
    return all(
        used[dimension] >= due[dimension] if dimension in PENALISED else used[dimension] == due[dimension]
        for dimension in {**due, **used}
    )


@rule(
    "a node commits while its sibling has carry-over",
    lambda step: step.answer.committed and any(node.carry for node in step.new.nodes.values()),
    on=CHANGES,
)
def siblings_are_untouched(step: Step) -> bool:
    """CARRY-2: Node charges never touch a sibling. Subject charges count for every node.

    One node's lost race must not use up another's budget, or be forgiven by another's commit.
    """
    return all(new.used == old.used for name, old, new in step.nodes if name != step.operation.node)
