"""Compare-and-swap: one winner for each revision."""

from onceward.model.authority import budgets, carry, effects, lifecycle
from onceward.model.authority.actions import CHANGES, WRITES, Execute, Issue, Look, Misuse, Read, Share, Wait
from onceward.model.authority.state import Answer, Node, Operation, Permit, Refusal, Subject, World, Writer
from onceward.model.authority.steps import Step, rule
from onceward.model.authority.values import Amounts, Table


def compare(permit: Permit, *, holds_ticket: bool) -> Refusal | None:
    """Whether a run that has claimed its node may go on (CAS-1, JOURNAL-4)."""
    if permit.standing != "fresh":
        return Refusal("cas-conflict")
    if not holds_ticket:
        return Refusal("ticket-lost")
    return None


@rule(
    "a writer that ran its effect loses the race",
    lambda step: step.answer.code == "cas-conflict",
    on=WRITES,
    answers_for=("cas-conflict", "stale-revision", "committed", "record-corrupted"),
)
def single_winner(step: Step) -> bool:
    """CAS-1: At most one commit follows any revision.

    Two writers may plan from the same revision. If both committed, the second would act on a state
    that it never saw. Nor may the loser be told that it won.
    """
    if step.answer.committed:
        return step.standing == "fresh"
    return step.answer.outcome not in ("advanced", "terminal") or step.standing == "spent"


def move_revision(world: World, used: Permit, answer: Answer) -> World:
    """The permit is spent, in whoever's hands it is. Every other fresh permit is now stale.

    Enforces CAS-1, CAS-2, PERMIT-1.
    """
    writers = world.writers
    for name, (permit, attempt) in writers.items():
        if permit and permit.serial == used.serial:
            writers = writers.put(name, Writer(permit._replace(standing="spent", first=answer), attempt))
        elif permit and permit.standing == "fresh":
            writers = writers.put(name, Writer(permit._replace(standing="stale"), attempt))
    return world._replace(writers=writers)


@rule(
    "a commit leaves the state as it was, while a peer holds a permit",
    lambda step: (
        step.answer.committed
        and step.new == step.old
        and any(permit and permit.standing == "stale" for permit, _ in step.after.writers.values())
    ),
    on=CHANGES,
    answers_for=("standing",),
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


def commit(subject: Subject, operation: Operation) -> tuple[Subject, Answer]:
    """Move the node, settle what waits on it and give the receipt, all in one step.

    Enforces CAS-3, CARRY-1, EFFECT-3, LIFE-4.
    """
    failure = effects.overriding_failure(subject, operation)
    if operation.name == "start":
        subject = carry.charge(subject, operation.node, Amounts(turns=1))
    if operation.name == "decide":
        subject = effects.decide(subject, operation.effect_id, operation.happened, operation.value)
    if not failure:
        subject = lifecycle.move(subject, operation)
    subject = lifecycle.end_if_finished(carry.settle(subject, [operation.node]))
    if subject.ended:
        subject = carry.settle(subject, list(subject.nodes))

    done = [effect.id for effect in operation.effects if subject.status(effect.id) == "completed"]
    values = Table({effect_id: subject.journal[effect_id].value for effect_id in done})
    answer = budgets.blocked(failure.why) if failure else Answer("terminal" if subject.ended else "advanced")
    return subject, answer._replace(committed=True, receipt="new", values=values)


@rule(
    "one commit records a result, moves a node and charges for it",
    lambda step: step.answer.committed and step.reported and step.operation.name == "start",
    on=CHANGES,
    answers_for=("receipt", "authority-commit-incomplete"),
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
    return step.new is step.old or all(
        _as_committed(step.new.nodes[name]) == _as_committed(old) for name, old in step.old.nodes.items()
    )


def _as_committed(node: Node) -> object:
    """The part of a node that only a commit may change."""
    return node.phase, node.causes, node.charged


def refuse_misuse(how: str) -> Refusal:
    """Every way round the front door has its refusal (CAS-4)."""
    return Refusal(
        {
            "unknown-subject": "subject-not-found",
            "lost-head": "authority-head-not-found",
            "damaged-record": "record-corrupted",
            "no-snapshot": "authoritative-snapshot-required",
            "no-permit": "authority-commit-incomplete",
            "by-journal": "authority-commit-incomplete",
            "old-revision": "cas-conflict",
            "no-swap": "authority-store-required",
            "other-plan": "subject-exists",
        }[how]
    )


@rule(
    "a subject's head is lost",
    lambda step: step.answer.code == "authority-head-not-found",
    on=(Misuse, Issue, Execute, Read, Share, Look),
    answers_for=(
        "subject-not-found",
        "authority-head-not-found",
        "authority-store-required",
        "subject-exists",
    ),
)
def nothing_is_invented(step: Step) -> bool:
    """CAS-4: A missing subject, head, snapshot or compare-and-swap is refused, never made up, and there
    is no way to commit but to run a permit.

    A subject that came back blank would run all of its effects again.
    """
    refused = step.answer.outcome == "blocked" or type(step.action) is not Misuse
    return refused and not step.answer.committed and step.new == step.old


@rule(
    "a long time passes while an effect is running",
    lambda step: type(step.action) is Wait and any(node.ticket for node in step.old.nodes.values()),
    on=(Wait, *WRITES),
    answers_for=("depends_on_telemetry",),
)
def telemetry_decides_nothing(step: Step) -> bool:
    """TELEMETRY-1: Timestamps, durations and owner ids change no digest and no transition.

    Two replicas of one history must agree, and a slow owner is not a dead one. The wall time that an
    executor reports is an input, not telemetry.
    """
    return not step.answer.depends_on_telemetry and (type(step.action) is not Wait or step.did_nothing)
