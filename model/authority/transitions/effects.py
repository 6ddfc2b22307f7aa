"""What a report means: an executor's, a probe's or a compensation's."""

from onceward.model.authority.state import Attempt, Code, Effect, Operation, Refusal, Report, Subject
from onceward.model.authority.transitions import budgets, journal, paths
from onceward.model.authority.values import NOTHING

DOUBT_CODES: dict[str, Code] = {
    "irreversible": "irreversible-ambiguous",
    "compensatable": "reconciliation-required",
}


def record(
    subject: Subject, writer: str, operation: Operation, attempt: Attempt
) -> tuple[Subject, Code | None]:
    """Journal and charge each report (BUDGET-3, CARRY-1). Also returns why the run is in doubt, if it is."""
    holds_ticket = subject.nodes[operation.node].ticket == writer
    doubt, finished_one = attempt.doubt, False
    for (verb, effect), report in zip(attempt.calls, attempt.reports, strict=True):
        subject = budgets.charge(subject, operation.node, report.usage)
        is_probed = holds_ticket and subject.status(effect.id) == "started"
        match verb, report.kind:
            case "execute", "done" | "failed":
                subject = _record_result(subject, writer, effect, report)
                subject = _check_modified_paths(subject, operation, report)
                finished_one = finished_one or report.kind == "done"
            case "execute", "no-usage":
                doubt = doubt or "execution-usage-required"
            case "execute", "raised":
                doubt = doubt or DOUBT_CODES.get(effect.effect_class, "effect-in-doubt")
            case "probe", "happened" | "not-happened" if is_probed:
                subject = rule_on(subject, effect.id, report.kind == "happened", report.value)
            case "probe", "cannot-tell" if is_probed:
                subject = subject.with_entry(effect.id, status="unknown")
                doubt = doubt or "reconciliation-required"
            case "compensate", "done" if holds_ticket:
                subject = subject.with_entry(effect.id, compensation="completed")
            case "compensate", "nothing-to-undo" if holds_ticket:
                subject = subject.with_entry(effect.id, compensation=None)
    if finished_one and not subject.unfinished(operation):
        subject = budgets.penalise_zero_delta(subject, operation)
    return subject, doubt


def to_compensate(subject: Subject, attempt: Attempt) -> list[Effect]:
    """The effects that have just failed, and can be undone (EFFECT-1)."""
    executed = [effect for verb, effect in attempt.calls if verb == "execute"]
    return [effect for effect in executed if subject.journal[effect.id].compensation == "started"]


def rule_on(subject: Subject, effect_id: str, happened: bool, value: str | None) -> Subject:
    """A person or a probe ends a doubt. If the effect happened, its hold stands in for the lost report."""
    entry = subject.journal[effect_id]
    subject = subject.with_entry(effect_id, decided=entry.decided | {happened})
    if happened:
        subject = subject.with_node(entry.node, new_results=True)
        return subject.with_entry(effect_id, status="completed", value=value, changed=True, advanced=True)
    return subject.with_entry(effect_id, status="planned", hold=NOTHING, runner=None)


def _record_result(subject: Subject, writer: str, effect: Effect, report: Report) -> Subject:
    """Journal one result, however late it comes (JOURNAL-1, EFFECT-2, EFFECT-3, BUDGET-4)."""
    entry, done = subject.journal[effect.id], report.kind == "done"
    late = subject.nodes[entry.node].ticket != writer
    awaited = entry.runner == writer  # If not, it was ruled not to have happened, or a peer has taken over.
    if awaited or (done and entry.status == "planned"):
        subject = subject.with_entry(effect.id, runner=None, hold=NOTHING, unanswered=0)
    if late and any(ruling != done for ruling in entry.decided):
        subject = subject.with_entry(effect.id, flagged=True)
    if done:
        return subject if entry.status == "completed" else _complete(subject, effect.id, report)

    subject = budgets.charge(subject, entry.node, budgets.AN_ATTEMPT)
    if awaited and journal.merge(entry.status, "failed") == "failed":
        subject = subject.with_entry(effect.id, status="failed")
        subject = journal.fail(subject, entry.node, Refusal("effect-failed"), report.cause)
        if effect.effect_class == "compensatable" and late:
            subject = journal.compensation_unconfirmed(subject, effect.id)
        elif effect.effect_class == "compensatable":
            subject = subject.with_entry(effect.id, compensation="started")
    return subject


def _complete(subject: Subject, effect_id: str, report: Report) -> Subject:
    changed = bool(report.paths) or report.usage["changed_lines"] > 0
    subject = subject.with_node(subject.journal[effect_id].node, new_results=True)
    subject = subject.with_entry(effect_id, status="completed", value=report.value, paths=report.paths)
    return subject.with_entry(effect_id, changed=changed, advanced=report.advanced)


def _check_modified_paths(subject: Subject, operation: Operation, report: Report) -> Subject:
    """To stray from its node's paths ends the node's work. To stray from a repair's scope is a failure."""
    node = operation.node
    if not paths.allowed(report.paths, subject.nodes[node].allowed_paths):
        return journal.fail(subject.with_node(node, breached=True), node, budgets.BAD_PATH)
    if operation.scope and not paths.allowed(report.paths, operation.scope.allowed_paths):
        return journal.fail(budgets.charge(subject, node, budgets.AN_ATTEMPT), node, budgets.OUT_OF_SCOPE)
    return subject
