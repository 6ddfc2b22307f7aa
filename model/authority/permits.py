"""Permits: who gets one, and what it is good for."""

from functools import lru_cache

from onceward.model.authority import budgets, canon, effects, journal, lifecycle
from onceward.model.authority.actions import WRITES, Issue, Look, Run, Tamper
from onceward.model.authority.state import Answer, Operation, Permit, Refusal, Subject, World, Writer
from onceward.model.authority.steps import Step, rule


def admit(permit: Permit) -> Answer | None:
    """The answer to a permit that is no longer good, or None if the run may go ahead.

    Enforces CAS-1, PERMIT-1, PERMIT-3, PERMIT-4.
    """
    if permit.standing == "spent" and permit.first:
        return permit.first._replace(committed=False, receipt="first")
    if permit.standing == "stale":
        return budgets.blocked(Refusal("stale-revision"))
    return None


@rule(
    "two writers hold one permit, and it is presented again after it was spent",
    lambda step: (
        step.standing == "spent"
        and any(
            permit == step.permit for name, (permit, _) in step.before.writers.items() if name != step.writer
        )
    ),
    on=WRITES,
)
def single_use(step: Step) -> bool:
    """PERMIT-1: A permit authorises at most one commit, across threads, processes and restarts.

    A caller whose reply was lost cannot tell whether it committed, so it retries. Without this rule
    one approval could change the subject twice. Nor does spending one permit spend another.
    """
    if step.standing == "spent" and not step.recorded:
        return step.answer.receipt == "first"  # Answered from the record, and never considered afresh.
    if not (step.answer.committed and step.permit):
        return True
    return step.permit.standing != "spent" and all(
        permit.serial == step.permit.serial
        for name, (permit, _) in step.after.writers.items()
        if permit and permit.standing == "spent" and permit != step.before.writers[name].permit
    )


def refuse_tampering(how: str) -> Refusal:
    """A permit that is missing, altered or meant for something else is no permit (PERMIT-2, PERMIT-3)."""
    if how == "none":
        return Refusal("auto-mint-disabled")
    if how == "forged":
        return Refusal("permit-not-runtime-issued")
    return Refusal("permit-mismatch")


@rule(
    "a fresh permit is forged",
    lambda step: step.action.how == "forged" and step.standing == "fresh",
    on=(Tamper,),
    answers_for=("auto-mint-disabled", "permit-not-runtime-issued"),
)
def only_the_runtime_issues(step: Step) -> bool:
    """PERMIT-2: Only the runtime issues permits. A run without one, or with a forged one, is refused.

    Otherwise a model or a host could grant itself the right to change things.
    """
    return step.action.how not in ("none", "forged") or (
        step.answer.outcome == "blocked" and step.did_nothing
    )


@rule(
    "a fresh permit is presented for something else",
    lambda step: step.answer.code == "permit-mismatch" and step.standing == "fresh",
    on=(Tamper, Run),
    answers_for=("permit-mismatch", "stale-revision"),
)
def permits_are_bound(step: Step) -> bool:
    """PERMIT-3: A permit is bound to its subject, revision, operation, arguments, scope and policy.

    What was approved is one change to one state, not whatever the holder wants later.
    """
    misused = step.action.how.startswith("other") if type(step.action) is Tamper else step.standing == "stale"
    return not misused or (step.answer.outcome == "blocked" and step.did_nothing)


@rule(
    "a run that had results is replayed after the subject has ended",
    lambda step: step.answer.receipt == "first" and step.answer.values and step.old.ended,
    on=(Run,),
    answers_for=("values", "first"),
)
def replay_repeats_the_answer(step: Step) -> bool:
    """PERMIT-4: An exact replay returns the first receipt and results, and changes nothing, however
    late it comes.

    Retrying must be safe, and must tell the caller what it missed.
    """
    first = step.permit and step.permit.first
    return not first or (step.did_nothing and step.answer == first._replace(committed=False, receipt="first"))


@lru_cache(4096)
def preflight(subject: Subject, operation: Operation) -> Refusal | None:
    """Everything that is checked before an operation goes ahead. The first refusal is the answer.

    Enforces PERMIT-5.
    """
    if refusal := lifecycle.check_subject(subject, operation) or canon.check(subject.canon, operation):
        return refusal
    if operation.name in ("stop", "escalate", "add-nodes"):
        return None
    if refusal := (
        journal.check_ticket(subject, operation)
        or effects.check_doubt(subject, operation)
        or lifecycle.check_move(subject.nodes[operation.node], operation.name)
        or journal.check_ids(subject, operation)
    ):
        return refusal
    if subject.nodes[operation.node].failure:
        return None  # The commit will only apply that failure, and nothing may stand in its way.
    return effects.check_complete(subject, operation) or budgets.check(subject, operation)


def issue(world: World, name: str, operation: Operation) -> tuple[World, Answer]:
    """The only place where a permit is made (PERMIT-2, PERMIT-5)."""
    if refusal := preflight(world.subject, operation):
        return world, budgets.blocked(refusal)
    taken = {permit.serial for peer, (permit, _) in world.writers.items() if permit and peer != name}
    serial = min(set(range(len(world.writers))) - taken)
    return world.with_writer(name, Writer(Permit(serial, operation))), Answer("permitted")


@rule(
    "a permit is refused for want of budget",
    lambda step: step.answer.budget_code == "BUDGET_EXHAUSTED",
    on=(Issue, Look),
    answers_for=("offers", "view", "permitted"),
)
def offers_are_honest(step: Step) -> bool:
    """PERMIT-5: Every offer can be permitted, and issuing checks all that running checks.

    An agent that follows the offers must not be led into a wall.
    """
    if step.answer.view:
        return not any(preflight(step.old, lifecycle.plainest(*offer)) for offer in step.answer.view.offers)
    return not step.went_ahead or not preflight(step.old, step.operation)
