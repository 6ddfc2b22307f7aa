"""The journal and its tickets: what has been started, and by whom."""

from onceward.model.authority.state import Effect, Entry, Failure, Operation, Refusal, Status, Subject
from onceward.model.authority.transitions import budgets
from onceward.model.authority.values import NOTHING

NEEDS_A_PERSON = ("irreversible", "compensatable")


def merge(status: Status, incoming: Status) -> Status:
    """Nothing overwrites `completed` (JOURNAL-1)."""
    return "completed" if status == "completed" else incoming


def check_ids(subject: Subject, operation: Operation) -> Refusal | None:
    """An id that is in the journal must name the same work (JOURNAL-3)."""
    for effect in operation.effects:
        entry, new = subject.journal.get(effect.id), _new_entry(operation.node, effect)
        if entry and (entry.node, entry.effect_class, entry.work) != (new.node, new.effect_class, new.work):
            return Refusal("effect-id-conflict")
    return None


def _new_entry(node: str, effect: Effect) -> Entry:
    return Entry(node, effect.effect_class, (effect.kind, effect.payload))


def claim(subject: Subject, writer: str, operation: Operation) -> Subject:
    """Take the ticket (JOURNAL-4), and a hold for each effect (BUDGET-5) that is not in doubt (JOURNAL-3)."""
    for effect in subject.unfinished(operation):
        entry = subject.journal.get(effect.id, _new_entry(operation.node, effect))
        if entry.status != "started":
            planned = entry._replace(status="planned", hold=effect.reserve)
            subject = subject._replace(journal=subject.journal.put(effect.id, planned))
    return subject.with_node(operation.node, ticket=writer)


def start(subject: Subject, writer: str, effect: Effect) -> Subject:
    """Mark an effect `started`, in the write that comes before its call (JOURNAL-2, BUDGET-4)."""
    entry = subject.journal[effect.id]
    if budgets.is_wasted_redispatch(entry.unanswered):
        subject = budgets.charge(subject, entry.node, budgets.AN_ATTEMPT)
    return subject.with_entry(
        effect.id,
        status=merge(entry.status, "started"),
        runner=writer,
        hold=effect.reserve,
        unanswered=min(entry.unanswered + 1, 2),
        compensation=None,
    )


def end_ticket(subject: Subject, writer: str) -> Subject:
    """What the writer had only planned is dropped (BUDGET-5). What it started is in doubt (EFFECT-1)."""
    held = [name for name, node in subject.nodes.items() if node.ticket == writer]
    for effect_id, entry in subject.journal.items():
        if entry.node in held and entry.status == "planned":
            subject = subject.with_entry(effect_id, hold=NOTHING)
        if entry.node in held and entry.status == "started" and entry.effect_class in NEEDS_A_PERSON:
            subject = subject.with_entry(effect_id, status="unknown")
        if entry.node in held and entry.compensation == "started":
            subject = compensation_unconfirmed(subject, effect_id)
    for name in held:
        subject = subject.with_node(name, ticket=None)
    return subject


def end_run(subject: Subject, writer: str) -> Subject:
    """However a run ends, its ticket ends with it, and no report will come from it any more."""
    subject = end_ticket(subject, writer)
    for effect_id, entry in subject.journal.items():
        if entry.runner == writer:
            subject = subject.with_entry(effect_id, runner=None)
    return subject


def fail(subject: Subject, node: str, why: Refusal, cause: str | None = None) -> Subject:
    """A failure waits for its node's next commit. The first gives the code, and causes add up (EFFECT-3)."""
    first = subject.nodes[node].failure or Failure(why)
    causes = first.causes | {cause} if cause else first.causes
    return subject.with_node(node, failure=Failure(first.why, causes))


def compensation_unconfirmed(subject: Subject, effect_id: str) -> Subject:
    """A compensation runs once. If it may not have worked, nobody knows what the effect left behind."""
    subject = subject.with_entry(effect_id, compensation="unconfirmed")
    return fail(subject, subject.journal[effect_id].node, Refusal("effect-failed"), "ambiguous_effect")
