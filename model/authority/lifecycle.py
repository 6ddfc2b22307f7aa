"""The lifecycle: phases, recovery, offers and the end."""

from onceward.model.authority import budgets
from onceward.model.authority.actions import CHANGES, WRITES, Issue, Look
from onceward.model.authority.state import (
    Effect,
    EffectView,
    Entry,
    Node,
    NodeView,
    Operation,
    Phase,
    Refusal,
    RepairScope,
    Subject,
    View,
)
from onceward.model.authority.steps import Step, rule
from onceward.model.authority.values import Table

# Each operation on a node: the phases that it starts from, and the one that it leads to.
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
RECOVERIES = ("recover", "repair", "replan")
# Causes by rank, each with the recoveries that it allows when it is the first present.
ALLOWLIST = {
    "environment_tooling": ("replan",),
    "cas_conflict": ("replan",),
    "ambiguous_effect": (),
    "validation_gap": ("replan",),
    "code_defect": ("repair", "replan"),
}
OFFER_ORDER = (
    "recover",
    "repair",
    "start",
    "perform",
    "complete",
    "fail",
    "replan",
    "escalate",
    "decide",
    "stop",
)
FINISHED = ("completed", "invalidated")


def check_subject(subject: Subject, operation: Operation) -> Refusal | None:
    """What is refused whatever the node's phase (LIFE-1)."""
    if operation.name not in (*MOVES, "decide", "add-nodes", "escalate", "stop"):
        return Refusal("invalid-argument")
    if subject.ended:
        return Refusal("subject-ended")
    if any(new.name in subject.nodes for new in operation.nodes):
        return Refusal("node-exists")
    if operation.node and operation.node not in subject.nodes:
        return Refusal("unknown-node")
    return None


def end_if_finished(subject: Subject) -> Subject:
    """The subject ends by itself once nothing is left to do or in doubt (LIFE-5)."""
    finished = all(node.phase in FINISHED for node in subject.nodes.values())
    if finished and not any(entry.status in ("started", "unknown") for entry in subject.journal.values()):
        return subject._replace(ended=True)
    return subject


@rule(
    "a permit is asked for after the end",
    lambda step: step.answer.code == "subject-ended",
    on=(*CHANGES, Issue),
    answers_for=("subject-ended", "ended"),
)
def the_end_is_final(step: Step) -> bool:
    """LIFE-1: An ended subject never commits again.

    `stop` is the operator's last word, and a finished subject's record must not change under its readers.
    """
    permitted = step.answer.committed or step.answer.outcome == "permitted"
    return not step.old.ended or (step.new.ended and not permitted)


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


@rule(
    "a recovery is refused for its cause",
    lambda step: step.answer.code == "unallowlisted-recovery-transition",
    on=(*WRITES, Issue),
    answers_for=("unallowlisted-recovery-transition",),
)
def recovery_follows_the_allowlist(step: Step) -> bool:
    """LIFE-2: Recovery follows the allowlist on every path.

    Only a failure with no known cause is worth simply retrying, only a code defect can be repaired, and
    nothing may be built on an effect that may or may not have happened.
    """
    if step.operation.name not in RECOVERIES or step.recorded or not step.went_ahead:
        return True
    causes = step.old.nodes[step.operation.node].causes
    tolerated = {"recover": set(), "repair": {"code_defect"}, "replan": set(ALLOWLIST) - {"ambiguous_effect"}}
    return causes <= tolerated[step.operation.name]


def _ways_on(subject: Subject, name: str) -> list[tuple[str, str, str]]:
    """What is offered for one node (LIFE-3, PERMIT-5)."""
    node = subject.nodes[name]
    if node.ticket:
        return []
    rulings = [("decide", name, effect_id) for effect_id in subject.entries(name, "started", "unknown")]
    if subject.entries(name, "unknown"):
        return rulings
    ways = {way for way in OFFER_ORDER if way in MOVES and not check_move(node, way)}
    if budgets.exhausted(subject, name):
        ways &= {"replan", "fail", "complete"}
    if budgets.afford(subject, name, []):
        ways -= {"perform", "repair"}
    if rulings or budgets.exhausted(subject, name, only_if_overdrawn=True):
        ways -= {"complete"}
    return rulings + [(way, name, "") for way in ways]


def view(subject: Subject) -> View:
    offers = [("escalate", "", ""), ("stop", "", "")]
    offers += [offer for name in subject.nodes for offer in _ways_on(subject, name)]
    # `recover` and `repair` share the first rank.
    offers.sort(key=lambda offer: (max(OFFER_ORDER.index(offer[0]), 1), *offer[1:], offer[0]))
    nodes = subject.nodes.items()
    return View(
        offers=() if subject.ended else tuple(offers),
        phases=Table(
            {name: "interrupted" if subject.entries(name, "unknown") else it.phase for name, it in nodes}
        ),
        limits=Table({"": subject.limits, **{name: node.limits for name, node in nodes}}),
        used=Table({"": subject.used, **{name: node.used for name, node in nodes}}),
        held=Table({"": subject.held(), **{name: subject.held(name) for name in subject.nodes}}),
        carry=Table({name: node.carry for name, node in nodes}),
        statuses=Table({effect_id: entry.status for effect_id, entry in subject.journal.items()}),
        nodes=Table({name: _node_details(subject, name) for name in subject.nodes}),
        effects=Table({effect_id: _effect_details(entry) for effect_id, entry in subject.journal.items()}),
    )


def _node_details(subject: Subject, name: str) -> NodeView:
    node, refusal = subject.nodes[name], budgets.exhausted(subject, name)
    return NodeView(node.causes, refusal.dimension if refusal else None, bool(node.ticket))


def _effect_details(it: Entry) -> EffectView:
    kind, payload = it.work
    in_doubt = payload if it.status in ("started", "unknown") else None
    return EffectView(
        it.node, kind, it.effect_class, in_doubt, it.value, it.zero_delta, it.flagged, it.compensation
    )


def plainest(name: str, node: str, effect_id: str) -> Operation:
    """The least demanding operation that takes up an offer."""
    effects = (Effect("a new effect"),) if name in ("perform", "repair") else ()
    scope = RepairScope((node,)) if name == "repair" else None
    return Operation(name, node, effects, scope=scope, effect_id=effect_id)


@rule(
    "only ending remains, with a node unfinished",
    lambda step: (
        step.answer.view
        and len(step.answer.view.offers) == 2
        and not any(node.ticket for node in step.old.nodes.values())
    ),
    on=(Look, Issue),
    answers_for=("permitted",),
)
def never_stuck(step: Step) -> bool:
    """LIFE-3: No state is stuck. The subject can always be ended, and with no live ticket each
    unfinished node has a way on, or a stated reason (exhausted, its cause) why only ending remains.

    A kernel that refused everything would keep every other rule.
    """
    subject = step.old
    if subject.ended:
        return True
    if not step.answer.view:
        return step.operation not in (Operation("stop"), Operation("escalate")) or step.went_ahead
    offers = step.answer.view.offers
    can_end = {("stop", ""), ("escalate", "")} <= {(operation, node) for operation, node, _ in offers}
    with_a_way_on = {node for _, node, _ in offers}
    return can_end and all(
        node.ticket or name in with_a_way_on or _may_rest(subject, name)
        for name, node in subject.nodes.items()
    )


def _may_rest(subject: Subject, name: str) -> bool:
    """It has nothing in doubt, and is finished or has a stated reason."""
    node = subject.nodes[name]
    has_a_reason = budgets.exhausted(subject, name) is not None or "ambiguous_effect" in node.causes
    return not subject.entries(name, "started", "unknown") and (node.phase in FINISHED or has_a_reason)


@rule(
    "a node that has recovered cannot start again, for want of turns",
    lambda step: (
        step.operation.name == "start"
        and step.answer.dimension == "turns"
        and step.old.nodes[step.operation.node].charged["turns"]
    ),
    on=(*WRITES, Issue),
)
def every_loop_ends(step: Step) -> bool:
    """LIFE-4: Every loop of failure and recovery ends: it spends something that is never refilled.

    There are two loops. Going round through `start` costs a turn, and with none left a start may only
    settle work that is already paid for. A repair that leaves its node failed costs an attempt.
    """
    if not (step.answer.committed and step.operation.name in ("start", "repair")):
        return True
    old, new = step.old.nodes[step.operation.node], step.new.nodes[step.operation.node]
    if step.operation.name == "repair":
        paid = (
            step.new.used["effect_attempts"] > step.old.used["effect_attempts"] or old.failure or new.breached
        )
        return new.phase != "failed" or bool(paid)
    limit, settling = old.limits["turns"], step.recorded or old.new_results or old.failure
    return new.used["turns"] > old.used["turns"] and bool(
        limit is None or old.used["turns"] < limit or settling
    )


def move(subject: Subject, operation: Operation) -> Subject:
    """Apply an operation that has been checked (LIFE-5)."""
    if operation.name in ("stop", "escalate"):
        return subject._replace(ended=True)
    if operation.name == "add-nodes":
        added = {new.name: budgets.new_node(new.limits, new.allowed_paths) for new in operation.nodes}
        return subject._replace(nodes=Table({**subject.nodes, **added}))
    if operation.name == "decide":
        return subject
    causes = frozenset() if operation.name in RECOVERIES else subject.nodes[operation.node].causes
    return subject.with_node(
        operation.node, phase=MOVES[operation.name][1], causes=causes | set(operation.causes)
    )


@rule(
    "the last node completes, and the subject ends",
    lambda step: step.operation.name == "complete" and step.answer.outcome == "terminal",
    on=WRITES,
    answers_for=(
        "invalid-transition",
        "invalid-argument",
        "effect-in-doubt",
        "unknown-node",
        "node-exists",
        "phase",
        "phases",
    ),
)
def phases_follow_the_table(step: Step) -> bool:
    """LIFE-5: A node moves only along the lifecycle, and completes only with no effect in doubt. The
    subject ends by `stop` or `escalate`, or when every node is finished and no effect is in doubt.

    "Completed" has to mean that the work was started, and that nothing about it is open.
    """
    name, subject = step.operation.name, step.new
    open_effects = {
        entry.node for entry in subject.journal.values() if entry.status in ("started", "unknown")
    }
    if step.answer.committed and name in MOVES:
        old, new = step.old.nodes[step.operation.node], subject.nodes[step.operation.node]
        sources, target = MOVES[name]
        if old.phase not in sources or new.phase != ("failed" if step.answer.code else target):
            return False
        if new.phase == "completed" and (old.phase != "started" or step.operation.node in open_effects):
            return False
    finished = not open_effects and all(node.phase in FINISHED for node in subject.nodes.values())
    return subject.ended == (
        step.old.ended or finished or (step.answer.committed and name in ("stop", "escalate"))
    )
