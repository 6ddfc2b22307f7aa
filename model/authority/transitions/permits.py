"""Permits: who gets one, what it is good for, and when it stops being good."""

from onceward.model.authority.state import (
    UNRESOLVED,
    Answer,
    Code,
    Operation,
    Permit,
    Refusal,
    Subject,
    Writer,
)
from onceward.model.authority.transitions import budgets, canon, journal, lifecycle
from onceward.model.authority.values import Table

# Each kind of `Tamper` (PERMIT-2, PERMIT-3), `Misuse` (CAS-4) and `Mistake` (INPUT-1), with its refusal.
REFUSED: dict[str, Code] = {
    "none": "auto-mint-disabled",
    "forged": "permit-not-runtime-issued",
    "other-operation": "permit-mismatch",
    "other-arguments": "permit-mismatch",
    "other-scope": "permit-mismatch",
    "unknown-subject": "subject-not-found",
    "lost-head": "authority-head-not-found",
    "damaged-record": "record-corrupted",
    "no-snapshot": "authoritative-snapshot-required",
    "no-permit": "authority-commit-incomplete",
    "by-journal": "authority-commit-incomplete",
    "old-revision": "cas-conflict",
    "no-swap": "authority-store-required",
    "other-plan": "subject-exists",
    "wrong-type": "invalid-argument",
    "unknown-dimension": "unknown-dimension",
    "not-json": "not-json",
    "past-a-limit": "limit-exceeded",
    "one-id-twice": "effect-id-conflict",
    "bad-report": "execution-usage-required",
    "bad-probe": "reconciliation-required",
}


def preflight(subject: Subject, operation: Operation) -> Refusal | None:
    """What is checked both to issue a permit and to run it. The first refusal is the answer (PERMIT-5)."""
    if refusal := _check_subject(subject, operation) or canon.check(subject.canon, operation):
        return refusal
    if operation.name in lifecycle.ON_THE_SUBJECT:
        return None
    if refusal := _check_node(subject, operation) or journal.check_ids(subject, operation):
        return refusal
    if subject.nodes[operation.node].failure:
        return None  # The commit will only apply that failure, and nothing may stand in its way.
    if operation.name == "complete" and subject.entries(operation.node, "started"):
        return Refusal("effect-in-doubt")
    return budgets.check(subject, operation)


def _check_subject(subject: Subject, operation: Operation) -> Refusal | None:
    """What is refused whatever the node's phase (LIFE-1)."""
    if operation.name not in lifecycle.OPERATIONS:
        return Refusal("invalid-argument")
    if subject.ended:
        return Refusal("subject-ended")
    if any(new.name in subject.nodes for new in operation.nodes):
        return Refusal("node-exists")
    if any(name and name not in subject.nodes for name in (operation.node, *operation.node_limits)):
        return Refusal("unknown-node")
    return budgets.check_raise(subject, operation) if operation.name == "raise-limit" else None


def _check_node(subject: Subject, operation: Operation) -> Refusal | None:
    """A ticket holds a node (JOURNAL-4), and so does an unknown effect until it is ruled on (EFFECT-1)."""
    node = subject.nodes[operation.node]
    if node.ticket and operation.name != "invalidate-node":
        return Refusal("effect-in-flight")
    if operation.name == "decide":
        in_doubt = operation.effect_id in subject.entries(operation.node, *UNRESOLVED)
        return None if in_doubt else Refusal("invalid-transition")
    if subject.entries(operation.node, "unknown"):
        return Refusal("reconciliation-required")
    return lifecycle.check_move(node, operation.name)


def issue(writers: Table[Writer], name: str, operation: Operation) -> Permit:
    """The only place where a permit is made (PERMIT-2). Its serial is the lowest that no peer holds."""
    taken = [permit.serial for peer, (permit, _) in writers.items() if permit and peer != name]
    return Permit(next(it for it in range(len(writers)) if it not in taken), operation)


def admit(subject: Subject, permit: Permit) -> Answer | None:
    """The answer to a permit that is no longer good (CAS-1, EFFECT-4, PERMIT-1, PERMIT-3, PERMIT-4)."""
    if permit.standing == "spent" and permit.first:
        return permit.first._replace(committed=False, receipt="first")
    if permit.overtaken and subject.status(permit.operation.effect_id) in UNRESOLVED:
        return budgets.blocked(Refusal("stale-ruling"))
    if permit.standing == "stale":
        return budgets.blocked(Refusal("stale-revision"))
    return None


def compare(permit: Permit, *, holds_ticket: bool) -> Refusal | None:
    """Whether a run that has claimed its node may go on (CAS-1, JOURNAL-4)."""
    if permit.standing != "fresh":
        return Refusal("cas-conflict")
    if not holds_ticket:
        return Refusal("ticket-lost")
    return None


def overtake_rulings(writers: Table[Writer], started: list[str]) -> Table[Writer]:
    """A permit to clear one of these effects is about a run that is no longer its latest (EFFECT-4)."""
    for name, (permit, attempt) in writers.items():
        if permit and permit.standing != "spent" and permit.operation.clears in started:
            writers = writers.put(name, Writer(permit._replace(overtaken=True), attempt))
    return writers


def move_revision(writers: Table[Writer], used: Permit, answer: Answer) -> Table[Writer]:
    """The permit is spent, in whoever's hands it is (PERMIT-1). Every other is now stale (CAS-1, CAS-2)."""
    for name, (permit, attempt) in writers.items():
        if permit and permit.serial == used.serial:
            writers = writers.put(name, Writer(permit._replace(standing="spent", first=answer), attempt))
        elif permit and permit.standing == "fresh":
            writers = writers.put(name, Writer(permit._replace(standing="stale"), attempt))
    return writers
