"""Carry-over: what is journalled on a node and waits for that node's next commit."""

from onceward.model.authority.actions import CHANGES
from onceward.model.authority.state import Failure, Node, Refusal, Subject
from onceward.model.authority.steps import Step, rule
from onceward.model.authority.values import NOTHING, Amounts

PENALISED = ("turns", "effect_attempts")  # The only dimensions that the runtime itself charges.


def charge(subject: Subject, node: str, amounts: Amounts) -> Subject:
    """Every charge begins as carry-over, on the node that caused it (CARRY-1, CARRY-2, BUDGET-2)."""
    return subject.with_node(node, carry=subject.nodes[node].carry + amounts) if amounts else subject


def fail(subject: Subject, node: str, why: Refusal, cause: str | None = None) -> Subject:
    """The first failure gives the code. Causes add up (EFFECT-3)."""
    first = subject.nodes[node].failure or Failure(why)
    return subject.with_node(node, failure=Failure(first.why, first.causes | ({cause} if cause else set())))


def settled(node: Node) -> Node:
    """The node after a commit on it: its failure applied, its carry-over charged.

    Enforces CARRY-1, EFFECT-3, BUDGET-2.
    """
    if node.failure:
        phase = node.phase if node.phase in ("completed", "invalidated") else "failed"
        node = node._replace(phase=phase, causes=node.causes | node.failure.causes, failure=None)
    return node._replace(charged=node.charged + node.carry, carry=NOTHING, new_results=False)


def settle(subject: Subject, names: list[str]) -> Subject:
    """Only the named nodes are settled (CARRY-2)."""
    for name in names:
        if name in subject.nodes:
            subject = subject._replace(nodes=subject.nodes.put(name, settled(subject.nodes[name])))
    return subject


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
    answers_for=("carry", "charged", "new_results"),
)
def charged_exactly_once(step: Step) -> bool:
    """CARRY-1: Each journalled charge is charged exactly once: by the next commit on its node, or by
    the commit that ends the subject. Until then it counts as used, across restarts and any number of
    lost races. One that arrives after the end counts as used for good.

    The loser of a race has still spent the money. To forget that would make losing a way to refill a
    budget; to charge it again at the retry would make racing a way to drain one.
    """
    for name, old in step.old.nodes.items():
        new = step.new.nodes[name]
        if new is old and not step.recorded and not step.answer.committed:
            continue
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
    answers_for=("used",),
)
def siblings_are_untouched(step: Step) -> bool:
    """CARRY-2: Node charges never touch a sibling. Subject charges count for every node.

    One node's lost race must not use up another's budget, or be forgiven by another's commit.
    """
    return all(
        step.new.nodes[name].used == old.used
        for name, old in step.old.nodes.items()
        if name != step.operation.node
    )
