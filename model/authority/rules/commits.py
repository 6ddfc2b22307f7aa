"""Commits and permits: one winner for each revision, and one use for each permit."""

from onceward.model.authority.actions import (
    Execute,
    Issue,
    Look,
    Mistake,
    Misuse,
    Read,
    Run,
    Share,
    Tamper,
    Wait,
)
from onceward.model.authority.rules.step import CHANGES, WRITES, Step, rule
from onceward.model.authority.transitions.lifecycle import plainest
from onceward.model.authority.transitions.permits import preflight


@rule(
    "a writer that ran its effect loses the race",
    lambda step: step.answer.code == "cas-conflict",
    on=WRITES,
)
def single_winner(step: Step) -> bool:
    """CAS-1: At most one commit follows any revision.

    Two writers may plan from the same revision. If both committed, the second would act on a state
    that it never saw. Nor may the loser be told that it won.
    """
    if step.answer.committed:
        return step.standing == "fresh"
    return step.answer.outcome not in ("advanced", "terminal") or step.standing == "spent"


@rule(
    "a commit leaves the state as it was, while a peer holds a permit",
    lambda step: (
        step.answer.committed
        and step.new == step.old
        and any(permit and permit.standing == "stale" for permit, _ in step.after.writers.values())
    ),
    on=CHANGES,
)
def revisions_never_return(step: Step) -> bool:
    """CAS-2: A revision never comes back, even when the state does.

    A node can fail and recover to just where it was. A permit from before must stay dead.
    """
    for name, (permit, _) in step.after.writers.items():
        earlier = step.before.writers[name].permit
        was_fresh = earlier and earlier.standing == "fresh"
        if permit and permit.standing == "fresh" and (step.answer.committed or not was_fresh):
            return False
    return True


@rule(
    "one commit records a result, moves a node and charges for it",
    lambda step: step.answer.committed and step.reported and step.operation.name == "start",
    on=CHANGES,
)
def commits_are_whole(step: Step) -> bool:
    """CAS-3: State, journal, budgets, the consumed permit and its receipt land in one revision or not
    at all, and the receipt names that revision.

    A crash between two halves would leave work done under a permit that is still good, or the reverse.
    """
    if step.answer.receipt == "wrong" or step.answer.committed != (step.answer.receipt == "new"):
        return False
    if step.answer.committed:
        kept = step.after.writers[step.action.writer].permit
        return kept is None or kept.standing == "spent"
    return all(
        (new.phase, new.causes, new.charged) == (old.phase, old.causes, old.charged)
        for _, old, new in step.nodes
    )


@rule(
    "a subject's head is lost",
    lambda step: step.answer.code == "authority-head-not-found",
    on=(Misuse, Issue, Execute, Read, Share, Look),
)
def nothing_is_invented(step: Step) -> bool:
    """CAS-4: A missing subject, head, snapshot or compare-and-swap is refused, never made up, and there
    is no way to commit but to run a permit.

    A subject that came back blank would run all of its effects again.
    """
    refused = step.answer.outcome == "blocked" or type(step.action) is not Misuse
    return refused and not step.answer.committed and step.new == step.old


@rule(
    "two writers hold one permit, and it is presented again after it was spent",
    lambda step: (
        step.standing == "spent" and [it.permit for it in step.before.writers.values()].count(step.permit) > 1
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


@rule(
    "a fresh permit is forged",
    lambda step: step.action.how == "forged" and step.standing == "fresh",
    on=(Tamper,),
)
def only_the_runtime_issues(step: Step) -> bool:
    """PERMIT-2: Only the runtime issues permits. A run without one, or with a forged one, is refused.

    Otherwise a model or a host could grant itself the right to change things.
    """
    return step.action.how not in ("none", "forged") or step.was_refused


@rule(
    "a fresh permit is presented for something else",
    lambda step: step.answer.code == "permit-mismatch" and step.standing == "fresh",
    on=(Tamper, Run),
)
def permits_are_bound(step: Step) -> bool:
    """PERMIT-3: A permit is bound to its subject, revision, operation, arguments, scope and policy.

    What was approved is one change to one state, not whatever the holder wants later.
    """
    misused = step.action.how.startswith("other") if type(step.action) is Tamper else step.standing == "stale"
    return not misused or step.was_refused


@rule(
    "a run that had results is replayed after the subject has ended",
    lambda step: step.answer.receipt == "first" and step.answer.values and step.old.ended,
    on=(Run,),
)
def replay_repeats_the_answer(step: Step) -> bool:
    """PERMIT-4: An exact replay returns the first receipt and results, and changes nothing, however
    late it comes.

    Retrying must be safe, and must tell the caller what it missed. Of a value that could not be stored, it
    can tell only that.
    """
    first = step.permit and step.permit.first
    return not first or (step.did_nothing and step.answer == first._replace(committed=False, receipt="first"))


@rule(
    "a permit is refused for want of budget",
    lambda step: step.answer.budget_code == "BUDGET_EXHAUSTED",
    on=(Issue, Look),
)
def offers_are_honest(step: Step) -> bool:
    """PERMIT-5: Every offer can be permitted, and issuing checks all that running checks.

    An agent that follows the offers must not be led into a wall.
    """
    if step.answer.view:
        return not any(preflight(step.old, plainest(*offer)) for offer in step.answer.view.offers)
    return not step.went_ahead or not preflight(step.old, step.operation)


@rule(
    "a long time passes while an effect is running",
    lambda step: type(step.action) is Wait and any(node.ticket for node in step.old.nodes.values()),
    on=(Wait, *WRITES),
)
def telemetry_decides_nothing(step: Step) -> bool:
    """TELEMETRY-1: Timestamps, durations and owner ids change no digest and no transition.

    Two replicas of one history must agree, and a slow owner is not a dead one. The wall time that an
    executor reports is an input, not telemetry.
    """
    return not step.answer.depends_on_telemetry and (type(step.action) is not Wait or step.did_nothing)


@rule(
    "a payload is something that JSON cannot hold",
    lambda step: step.answer.code == "not-json",
    on=(Mistake,),
)
def bad_input_is_refused_whole(step: Step) -> bool:
    """INPUT-1: Input of the wrong type, in an unknown dimension, past a limit or beyond what JSON can hold
    is refused by name, before anything is written.

    Coerced input would be a different request from the one that was made, and a half-written one worse.
    """
    if step.action.how == "just-within-limits":
        return step.did_nothing and not step.was_refused
    return step.was_refused
