"""Effects: what a report means, and what may run again."""

from collections.abc import Iterator

from onceward.model.authority import budgets, carry, journal
from onceward.model.authority.actions import CHANGES, WRITES
from onceward.model.authority.state import Attempt, Effect, Failure, Operation, Refusal, Report, Subject
from onceward.model.authority.steps import Step, rule
from onceward.model.authority.values import NOTHING, Amounts

IN_DOUBT = ("started", "unknown")  # On a node with no live ticket.
DOUBT_CODES = {"irreversible": "irreversible-ambiguous", "compensatable": "reconciliation-required"}


def check_doubt(subject: Subject, operation: Operation) -> Refusal | None:
    """Only an effect in doubt can be ruled on, and an unknown one holds its node until then (EFFECT-1)."""
    if operation.name == "decide":
        in_doubt = operation.effect_id in subject.entries(operation.node, "started", "unknown")
        return None if in_doubt else Refusal("invalid-transition")
    if subject.entries(operation.node, "unknown"):
        return Refusal("reconciliation-required")
    return None


def check_complete(subject: Subject, operation: Operation) -> Refusal | None:
    """A node cannot complete over an effect in doubt (LIFE-5)."""
    if operation.name == "complete" and subject.entries(operation.node, "started"):
        return Refusal("effect-in-doubt")
    return None


def needs_probe(subject: Subject, effect: Effect) -> bool:
    """A probeable effect in doubt is asked about before it runs again (EFFECT-1)."""
    return effect.effect_class == "probeable" and subject.status(effect.id) == "started"


def decide(subject: Subject, effect_id: str, happened: bool, value: str | None) -> Subject:
    """A person or a probe rules on an effect in doubt. If it happened, its hold stands in for the
    report that never came."""
    subject = subject.with_entry(effect_id, decided=subject.journal[effect_id].decided | {happened})
    if happened:
        subject = subject.with_node(subject.journal[effect_id].node, new_results=True)
        return subject.with_entry(effect_id, status="completed", value=value, changed=True, advanced=True)
    return subject.with_entry(effect_id, status="planned", hold=NOTHING, runner=None)


@rule(
    "an effect in doubt runs again after a probe says that it did not happen",
    lambda step: step.started and any(report.kind == "not-happened" for _, report in step.recorded),
    on=CHANGES,
    answers_for=("calls", "status", "reconciliation-required", "irreversible-ambiguous", "compensation"),
)
def never_twice(step: Step) -> bool:
    """EFFECT-1: A completed effect never runs again, and one in doubt runs again only as its class
    allows. A compensation runs once, after a confirmed failure.

    Pure and keyed effects are safe to repeat. A probeable one is asked about first. For the rest only a
    person can say, so they stay unknown until someone decides.
    """
    undone = [effect for verb, effect in step.answer.calls if verb == "compensate"]
    return (
        all(_may_start(step, effect) for effect in step.started)
        and all(effect in dict(step.results("failed")) for effect in undone)
        and _doubt_is_lifted_only_by_an_answer(step)
    )


def _may_start(step: Step, effect: Effect) -> bool:
    status = step.old.status(effect.id)
    if status in ("completed", "unknown") or any(it.id == effect.id for it, _ in step.results("done")):
        return False
    cleared = any(call.effect.id == effect.id and it.kind == "not-happened" for call, it in step.recorded)
    repeatable = effect.effect_class in ("pure", "idempotent-keyed") or cleared
    no_peer_is_on_it = step.old.nodes[step.operation.node].ticket in (None, step.writer)
    return status != "started" or (repeatable and no_peer_is_on_it)


def _doubt_is_lifted_only_by_an_answer(step: Step) -> bool:
    no_answer = ("raised", "no-usage", "cannot-tell")
    answered = [
        step.operation.effect_id,
        *(call.effect.id for call, it in step.recorded if it.kind not in no_answer),
    ]
    return all(
        step.new.status(effect_id) in IN_DOUBT or effect_id in answered
        for effect_id, entry in step.old.journal.items()
        if entry.status in IN_DOUBT
    )


def hear(
    subject: Subject, writer: str, operation: Operation, attempt: Attempt
) -> tuple[Subject, str | None, list[Effect]]:
    """Journal a flight's reports. Also returns why it is left in doubt, and what must be compensated.

    Enforces BUDGET-3, CARRY-1.
    """
    holds_ticket = subject.nodes[operation.node].ticket == writer
    doubt, to_undo, finished_one = attempt.doubt, [], False
    for (verb, effect), report in zip(attempt.calls, attempt.reports, strict=True):
        subject = carry.charge(subject, operation.node, report.usage)
        if verb == "probe" and holds_ticket and subject.status(effect.id) == "started":
            if report.kind == "cannot-tell":
                subject = subject.with_entry(effect.id, status="unknown")
                doubt = doubt or "reconciliation-required"
            else:
                subject = decide(subject, effect.id, report.kind == "happened", report.value)
        elif verb == "compensate" and holds_ticket and report.kind == "done":
            subject = subject.with_entry(effect.id, compensation="completed")
        elif verb == "compensate" and holds_ticket and report.kind == "nothing-to-undo":
            subject = subject.with_entry(effect.id, compensation=None)
        elif verb == "execute" and report.kind in ("done", "failed"):
            subject = _record_result(subject, writer, operation, effect, report)
            finished_one |= report.kind == "done"
            if subject.journal[effect.id].compensation == "started" and holds_ticket:
                to_undo.append(effect)
        elif verb == "execute" and report.kind == "no-usage":
            doubt = doubt or "execution-usage-required"
        elif verb == "execute":
            doubt = doubt or DOUBT_CODES.get(effect.effect_class, "effect-in-doubt")
    if finished_one and not subject.unfinished(operation):
        subject = budgets.penalise_zero_delta(subject, operation)
    return subject, doubt, to_undo


def _record_result(
    subject: Subject, writer: str, operation: Operation, effect: Effect, report: Report
) -> Subject:
    """Journal one result, however late it comes (JOURNAL-1, EFFECT-2, EFFECT-3, BUDGET-4)."""
    entry, done = subject.journal[effect.id], report.kind == "done"
    late = subject.nodes[entry.node].ticket != writer
    awaited = entry.runner == writer  # If not, it was ruled not to have happened, or a peer has taken over.
    if awaited or (done and entry.status == "planned"):
        subject = subject.with_entry(effect.id, runner=None, hold=NOTHING, unanswered=0)
    if late and entry.decided - {done}:  # It contradicts a ruling.
        subject = subject.with_entry(effect.id, flagged=True)

    if done and entry.status != "completed":
        changed = bool(report.paths) or report.usage["changed_lines"] > 0
        subject = subject.with_node(entry.node, new_results=True).with_entry(
            effect.id, status="completed", value=report.value, paths=report.paths
        )
        subject = subject.with_entry(effect.id, changed=changed, advanced=report.advanced)
    if not done:
        subject = carry.charge(subject, entry.node, Amounts(effect_attempts=1))
    if not done and awaited and journal.merge(entry.status, "failed") == "failed":
        subject = subject.with_entry(effect.id, status="failed")
        subject = carry.fail(subject, entry.node, Refusal("effect-failed"), report.cause)
        if effect.effect_class == "compensatable" and late:
            subject = journal.compensation_unconfirmed(subject, effect.id)
        elif effect.effect_class == "compensatable":
            subject = subject.with_entry(effect.id, compensation="started")
    return budgets.check_reported_paths(subject, operation, report.paths)


@rule(
    "a result arrives after the subject has ended",
    lambda step: step.old.ended and step.results("done"),
    on=WRITES,
    answers_for=("flagged", "decided"),
)
def nothing_starts_after_the_end(step: Step) -> bool:
    """EFFECT-2: No effect is marked `started` after the subject ended or its node was invalidated. A
    result that arrives late is still recorded, once, and flagged if it contradicts a ruling.

    Stopping cannot recall work that is under way, but it must stop the next piece, and the record must
    say what really happened.
    """
    if step.started and (step.old.ended or step.old.nodes[step.operation.node].phase == "invalidated"):
        return False
    for effect, _ in step.results("done"):
        entry = step.new.journal[effect.id]
        late = step.old.nodes[entry.node].ticket != step.writer
        ruled_out = False in entry.decided
        if entry.status != "completed" or (late and ruled_out and not entry.flagged):
            return False
    return True


def overriding_failure(subject: Subject, operation: Operation) -> Failure | None:
    """A waiting failure takes the place of any operation that would carry on as if it had not happened.

    Enforces EFFECT-3.
    """
    if operation.name in ("start", "perform", "complete", "recover", "repair", "replan"):
        return subject.nodes[operation.node].failure
    return None


@rule(
    "`complete` meets a failure that was journalled but never committed",
    lambda step: step.operation.name == "complete" and step.answer.code == "effect-failed",
    on=CHANGES,
    answers_for=("effect-failed", "failure", "causes"),
)
def failures_are_never_lost(step: Step) -> bool:
    """EFFECT-3: A failure is never lost. If its own commit lost the race, the next commit on that node
    applies it, with its cause.

    Otherwise a node could complete over work that is known to have failed.
    """
    for name, old in step.old.nodes.items():
        new = step.new.nodes[name]
        for causes in _failures_owed(step, name):
            if step.settles(name):
                applied = old.phase == "completed" or new.phase in ("failed", "invalidated")
                if not (applied and causes <= new.causes):
                    return False
            elif not (new.failure and causes <= new.failure.causes):
                return False
    return True


def _failures_owed(step: Step, node: str) -> Iterator[frozenset[str]]:
    """The causes of the failure that was waiting, and of each that is reported now and still matters."""
    if waiting := step.old.nodes[node].failure:
        yield waiting.causes
    for effect, report in step.results("failed"):
        entry = step.old.journal[effect.id]
        if entry.node == node and entry.runner == step.writer and entry.status != "completed":
            yield frozenset([report.cause] if report.cause else [])
