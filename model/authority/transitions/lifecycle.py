"""The lifecycle: phases, recovery, and what a commit does."""

from onceward.model.authority.state import (
    UNRESOLVED,
    Answer,
    Effect,
    Node,
    Operation,
    Phase,
    Refusal,
    RepairScope,
    Subject,
)
from onceward.model.authority.transitions import budgets, effects
from onceward.model.authority.values import NOTHING, Amounts, Table

# Each operation that moves a node: the phases that it starts from, and the one that it leads to (LIFE-5).
MOVES: dict[str, tuple[tuple[Phase, ...], Phase]] = {
    "start": (("pending",), "started"),
    "perform": (("started",), "started"),
    "complete": (("started",), "completed"),
    "fail": (("started",), "failed"),
    "recover": (("failed",), "pending"),
    "repair": (("failed",), "pending"),
    "replan": (("failed",), "pending"),
    "invalidate-node": (("pending", "started", "completed", "failed"), "invalidated"),
}
ON_THE_SUBJECT = ("add-nodes", "raise-limit", "escalate", "stop")
OPERATIONS = (*MOVES, "decide", *ON_THE_SUBJECT)
RECOVERIES = ("recover", "repair", "replan")
# Causes by rank, each with the recoveries that it allows when it is the first present (LIFE-2).
ALLOWLIST = {
    "environment_tooling": ("replan",),
    "cas_conflict": ("replan",),
    "ambiguous_effect": (),
    "validation_gap": ("replan",),
    "code_defect": ("repair", "replan"),
}
FINISHED = ("completed", "invalidated")


def plainest(name: str, node: str, effect_id: str = "") -> Operation:
    """The least demanding operation of this name. It takes up an offer, and the checker tries each."""
    match name:
        case "perform":
            return Operation(name, node, (Effect("a new effect"),))
        case "repair":
            return Operation(name, node, (Effect("a new effect"),), scope=RepairScope((node,)))
        case "raise-limit":
            return Operation(name, limits=Table(tokens=None))
    return Operation(name, "" if name in ON_THE_SUBJECT else node, effect_id=effect_id)


def recoveries(causes: frozenset[str]) -> tuple[str, ...]:
    """The highest-ranked cause decides, but an ambiguous effect forbids them all (LIFE-2)."""
    if "ambiguous_effect" in causes:
        return ()
    return next((allowed for cause, allowed in ALLOWLIST.items() if cause in causes), RECOVERIES)


def check_move(node: Node, name: str) -> Refusal | None:
    """The node's phase and its causes must both allow the operation (LIFE-2, LIFE-5)."""
    if name in MOVES and node.phase not in MOVES[name][0]:
        return Refusal("invalid-transition")
    if name in RECOVERIES and name not in recoveries(node.causes):
        return Refusal("unallowlisted-recovery-transition")
    return None


def commit(subject: Subject, operation: Operation) -> tuple[Subject, Answer]:
    """Apply the operation, settle its node (CARRY-1, CARRY-2) and give the receipt, in one step (CAS-3).

    A start costs a turn (LIFE-4). A waiting failure takes the place of any operation that would carry on as
    if it had not happened (EFFECT-3).
    """
    carries_on = operation.name in ("start", "perform", "complete", *RECOVERIES)
    failure = subject.nodes[operation.node].failure if carries_on else None
    if operation.name == "start":
        subject = budgets.charge(subject, operation.node, Amounts(turns=1))
    if not failure:
        subject = _apply(subject, operation)
    if operation.node in subject.nodes:
        subject = subject._replace(
            nodes=subject.nodes.put(operation.node, settled(subject.nodes[operation.node]))
        )
    subject = end_if_finished(subject)
    if subject.ended:
        subject = subject._replace(nodes=Table({name: settled(it) for name, it in subject.nodes.items()}))

    done = [effect.id for effect in operation.effects if subject.status(effect.id) == "completed"]
    values = Table({effect_id: subject.journal[effect_id].value for effect_id in done})
    answer = budgets.blocked(failure.why) if failure else Answer("terminal" if subject.ended else "advanced")
    return subject, answer._replace(committed=True, receipt="new", values=values)


def _apply(subject: Subject, operation: Operation) -> Subject:
    """What an operation does, once it has been checked (LIFE-5)."""
    match operation.name:
        case "stop" | "escalate":
            return subject._replace(ended=True)
        case "add-nodes":
            added = {new.name: budgets.new_node(new.limits, new.allowed_paths) for new in operation.nodes}
            return subject._replace(nodes=Table(subject.nodes | added))
        case "raise-limit":
            return budgets.raise_limits(subject, operation)
        case "decide":
            return effects.rule_on(subject, operation.effect_id, operation.happened, operation.value)
    causes = frozenset() if operation.name in RECOVERIES else subject.nodes[operation.node].causes
    _, phase = MOVES[operation.name]
    return subject.with_node(operation.node, phase=phase, causes=causes.union(operation.causes))


def settled(node: Node) -> Node:
    """A node after its commit: its failure applied (EFFECT-3), its carry-over charged (CARRY-1, BUDGET-2)."""
    if node.failure:
        phase = node.phase if node.phase in FINISHED else "failed"
        node = node._replace(phase=phase, causes=node.causes | node.failure.causes, failure=None)
    return node._replace(charged=node.charged + node.carry, carry=NOTHING, new_results=False)


def end_if_finished(subject: Subject) -> Subject:
    """The subject ends by itself once nothing is left to do or in doubt (LIFE-5)."""
    finished = all(node.phase in FINISHED for node in subject.nodes.values())
    if finished and not any(entry.status in UNRESOLVED for entry in subject.journal.values()):
        return subject._replace(ended=True)
    return subject
