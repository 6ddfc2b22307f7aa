"""The journal and its tickets: what has been started, by whom, and how it ended."""

from onceward.model.authority import budgets, carry
from onceward.model.authority.actions import CHANGES, WRITES, Issue, Wait
from onceward.model.authority.state import Effect, Entry, Operation, Refusal, Status, Subject
from onceward.model.authority.steps import Step, rule
from onceward.model.authority.values import NOTHING, Amounts

NEEDS_A_PERSON = ("irreversible", "compensatable")


def merge(status: Status, incoming: Status) -> Status:
    """Nothing overwrites `completed` (JOURNAL-1)."""
    return "completed" if status == "completed" else incoming


@rule(
    "a failure is reported for an effect that is already completed",
    lambda step: any(step.old.status(effect.id) == "completed" for effect, _ in step.results("failed")),
    on=CHANGES,
    answers_for=("value",),
)
def completed_is_absorbing(step: Step) -> bool:
    """JOURNAL-1: A completed effect stays completed, with the value that it had.

    Any other status is an invitation to run it again.
    """
    return step.new.journal is step.old.journal or all(
        step.new.status(effect_id) == "completed" and step.new.journal[effect_id].value == entry.value
        for effect_id, entry in step.old.journal.items()
        if entry.status == "completed"
    )


def start(subject: Subject, writer: str, effect: Effect) -> Subject:
    """Mark an effect `started`, in the write that comes before its call (JOURNAL-2, BUDGET-4)."""
    entry = subject.journal[effect.id]
    if budgets.is_wasted_redispatch(entry.unanswered):
        subject = carry.charge(subject, entry.node, Amounts(effect_attempts=1))
    return subject.with_entry(
        effect.id,
        status=merge(entry.status, "started"),
        runner=writer,
        hold=effect.reserve,
        unanswered=min(entry.unanswered + 1, 2),
        compensation=None,
    )


@rule(
    "a later effect is started in the write that records an earlier one",
    lambda step: step.started and step.results("done"),
    on=WRITES,
    answers_for=("runner", "calling"),
)
def started_before_it_runs(step: Step) -> bool:
    """JOURNAL-2: An effect's `started` entry is durable before the executor is called.

    After a crash, no entry must mean that nothing happened.
    """
    return all(
        step.new.status(effect.id) == "started" and step.new.journal[effect.id].runner == step.writer
        for effect in step.started
    )


def _new_entry(node: str, effect: Effect) -> Entry:
    return Entry(node, effect.effect_class, (effect.kind, effect.payload))


def _identity(entry: Entry) -> object:
    return entry.node, entry.effect_class, entry.work


def check_ids(subject: Subject, operation: Operation) -> Refusal | None:
    """An id that is in the journal must name the same work (JOURNAL-3)."""
    for effect in operation.effects:
        entry = subject.journal.get(effect.id)
        if entry and _identity(entry) != _identity(_new_entry(operation.node, effect)):
            return Refusal("effect-id-conflict")
    return None


def claim(subject: Subject, writer: str, operation: Operation) -> Subject:
    """Take the node's ticket and a hold for each effect. One in doubt keeps the entry that it has.

    Enforces JOURNAL-3, JOURNAL-4, BUDGET-5.
    """
    for effect in subject.unfinished(operation):
        entry = subject.journal.get(effect.id, _new_entry(operation.node, effect))
        if entry.status != "started":
            planned = entry._replace(status="planned", hold=effect.reserve)
            subject = subject._replace(journal=subject.journal.put(effect.id, planned))
    return subject.with_node(operation.node, ticket=writer)


@rule(
    "an effect id is used again for other work",
    lambda step: step.answer.code == "effect-id-conflict",
    on=(*CHANGES, Issue),
    answers_for=("effect-id-conflict", "journal"),
)
def writes_merge(step: Step) -> bool:
    """JOURNAL-3: Writes merge by effect id and never erase a peer's entry or ticket. One id means one
    node, kind, class and payload.

    An erased entry is an effect that will run again. A reused id is one that never runs.
    """
    if step.went_ahead and any(_reuses_an_id(step, effect) for effect in step.operation.effects):
        return False
    if step.new is step.old:
        return True
    mine = [step.operation.effect_id, *(effect.id for effect in step.operation.effects)]
    entries_kept = all(
        effect_id in step.new.journal and (effect_id in mine or step.new.journal[effect_id] == entry)
        for effect_id, entry in step.old.journal.items()
    )
    return entries_kept and all(
        step.new.nodes[name].ticket == node.ticket
        for name, node in step.old.nodes.items()
        if node.ticket and node.ticket != step.writer
    )


def _reuses_an_id(step: Step, effect: Effect) -> bool:
    old = step.old.journal.get(effect.id)
    asked = step.operation.node, effect.effect_class, effect.kind, effect.payload
    return old is not None and (old.node, old.effect_class, *old.work) != asked


def check_ticket(subject: Subject, operation: Operation) -> Refusal | None:
    """While a writer holds a node, others may only invalidate it (JOURNAL-4)."""
    if subject.nodes[operation.node].ticket and operation.name != "invalidate-node":
        return Refusal("effect-in-flight")
    return None


def end_ticket(subject: Subject, writer: str) -> Subject:
    """What the writer had only planned is dropped. What it had started is now in doubt.

    Enforces EFFECT-1, BUDGET-5.
    """
    for name in [name for name, node in subject.nodes.items() if node.ticket == writer]:
        subject = subject.with_node(name, ticket=None)
        for effect_id in subject.entries(name, "planned", "started", "failed", "completed"):
            entry = subject.journal[effect_id]
            if entry.status == "planned":
                subject = subject.with_entry(effect_id, hold=NOTHING)
            if entry.status == "started" and entry.effect_class in NEEDS_A_PERSON:
                subject = subject.with_entry(effect_id, status="unknown")
            if entry.compensation == "started":
                subject = compensation_unconfirmed(subject, effect_id)
    return subject


def compensation_unconfirmed(subject: Subject, effect_id: str) -> Subject:
    """A compensation runs once. If it may not have worked, nobody knows what the effect left behind."""
    subject = subject.with_entry(effect_id, compensation="unconfirmed")
    return carry.fail(subject, subject.journal[effect_id].node, Refusal("effect-failed"), "ambiguous_effect")


@rule(
    "a second writer meets a live ticket",
    lambda step: step.answer.code == "effect-in-flight" and step.standing == "fresh",
    on=(*WRITES, Issue, Wait),
    answers_for=("effect-in-flight", "ticket-lost", "ticket"),
)
def one_ticket_for_a_node(step: Step) -> bool:
    """JOURNAL-4: A node has at most one live ticket. Meanwhile only `stop`, `escalate` and
    `invalidate-node` may touch it, and a ticket never lets a stale revision win.

    The ticket keeps two writers from running the same effect. It is not a right to commit.
    """
    node = step.old.nodes.get(step.operation.node)
    is_holder = node is not None and node.ticket == step.writer
    a_ticket_ended = any(it.ticket and not step.new.nodes[name].ticket for name, it in step.old.nodes.items())
    if a_ticket_ended and not is_holder:
        return False
    if not (node and step.went_ahead):
        return True
    if step.recorded:  # A run that is under way goes on.
        return is_holder and (step.standing == "fresh" or not step.answer.committed)
    return not node.ticket or step.operation.name in ("stop", "escalate", "invalidate-node")
