"""Lifecycle decisions: transitions, the recovery allowlist, and what a commit does to nodes."""

from collections.abc import Sequence

from onceward.kernel.authority import budgets, journal
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.records import count_unfinished
from onceward.kernel.authority.requests import Request, ranked
from onceward.kernel.authority.state import Cause, Node, Phase, Refusal

# From each phase, where each operation leads (LIFE-5).
TRANSITIONS: dict[Phase, dict[str, Phase]] = {
    "pending": {"start": "started", "invalidate-node": "invalidated"},
    "started": {
        "perform": "started",
        "complete": "completed",
        "fail": "failed",
        "invalidate-node": "invalidated",
    },
    "failed": {
        "recover": "pending",
        "repair": "pending",
        "replan": "pending",
        "invalidate-node": "invalidated",
    },
    "completed": {"invalidate-node": "invalidated"},
    "invalidated": {},
}
RECOVERIES = ("recover", "repair", "replan")
ON_THE_SUBJECT = ("status", "stop", "escalate", "add-nodes", "raise-limit")


def next_phase(phase: Phase, operation: str) -> Phase | None:
    return TRANSITIONS[phase].get(operation)


def may_recover(operation: str, causes: Sequence[Cause]) -> bool:
    """`causes` are in rank order, so the first is the primary one (LIFE-2)."""
    if not causes:
        return True
    if "ambiguous_effect" in causes:
        return False
    return operation == "replan" or (operation == "repair" and causes[0] == "code_defect")


def commit(draft: Draft, request: Request) -> Refusal | None:
    """Apply the operation. Returns the failure that took its place, if one was waiting.

    CARRY-1, CARRY-2, EFFECT-3.
    """
    name, node = request.name, request.node
    failure = None
    if name == "add-nodes":
        draft.plans = request.nodes
    elif name == "raise-limit":
        draft.raised = budgets.raised(draft.subject, request)
    elif name in ON_THE_SUBJECT:
        draft.ended = "stop" if name == "stop" else "escalate"
    else:
        failure = _move(draft, request)
        _settle(draft, node)
        end_if_finished(draft)
    if draft.ended:
        for other in {*draft.subject.ledgers, *draft.ledgers}:
            _settle(draft, other)
    return failure


def _move(draft: Draft, request: Request) -> Refusal | None:
    name, node = request.name, draft.node(request.node)
    if name == "decide":
        journal.rule_on(draft, request.effect_id, request.happened, request.value)
        return None
    if name == "start":
        draft.charge(request.node, budgets.TURN)
    if (failure := draft.ledger(request.node).failure) and name not in ("fail", "invalidate-node"):
        return failure
    causes = () if name in RECOVERIES else ranked(node.causes + request.causes)
    draft.nodes[request.node] = Node(TRANSITIONS[node.phase][name], causes, node.charged)
    return None


def _settle(draft: Draft, name: str) -> None:
    draft.nodes[name], draft.ledgers[name] = budgets.settle(draft.node(name), draft.ledger(name))


def end_if_finished(draft: Draft) -> None:
    subject = draft.subject
    if not draft.ended and not count_unfinished(subject, draft.plans, draft.nodes):
        entries = (entry for node in subject.open_on for entry in draft.open_entries(node).values())
        if not any(entry.unresolved for entry in entries):
            draft.ended = "finished"
