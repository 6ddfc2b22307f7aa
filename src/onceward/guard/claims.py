"""Decides, from a key's log, whether a call runs, waits or is refused."""

from typing import Literal

from onceward.guard.errors import InDoubt, NeedsApproval
from onceward.guard.function import Intent
from onceward.guard.log import LAST_QUESTION, NODE, REPLACED, CallLog, Question, Replaced, Tried
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.authority.state import EffectClass, Entry
from onceward.kernel.authority.steps import AttemptStep
from onceward.kernel.digests import canonical, digest
from onceward.kernel.errors import Refused
from onceward.runner.commands import command

# A refusal is a value here, since it stands only if the log has not moved meanwhile.
Decision = AttemptStep | Entry | Refused | Literal["wait"]


def decide(log: CallLog, intent: Intent, owner: str) -> Decision:
    """A step to take, or the completed entry. GUARD-1, GUARD-2."""
    if log.is_new:
        log.create()
        return _approval(log, intent) or _claim(log, intent, owner, None, "start")
    draft = log.draft()
    entry = draft.entry(log.effect_id) or log.entry(log.effect_id)
    if entry and (entry.unresolved or entry.status == "completed"):
        if refusal := reuse(intent, entry):
            return refusal
        if entry.status == "completed":
            return entry
    if draft.fence(NODE) is not None:
        return "wait"
    if (
        entry
        and entry.unresolved
        and (entry.status == "unknown" or entry.effect_class != intent.effect_class)
    ):
        return in_doubt(log, entry)
    if refusal := _approval(log, intent):
        return refusal
    return _claim(log, intent, owner, entry, "start" if log.clear_failure(NODE) == "pending" else "perform")


def reuse(intent: Intent, entry: Entry) -> Refused | None:
    is_the_same = _effect("it", intent, entry.effect_class).work.fingerprint == entry.fingerprint
    return None if is_the_same else _reused(intent)


def in_doubt(log: CallLog, entry: Entry) -> InDoubt:
    ruling = command("resolve", name := log.id_of_doubt(entry), None, "--happened")
    return InDoubt(
        name, f"nobody knows whether {log.name} happened; say so with `{ruling}`, or --not-happened"
    )


def _reused(intent: Intent) -> Refused:
    shown = command("status", intent.id)
    return Refused(
        "key-reused", f"this key of {intent.name} is taken by a call with other arguments; see `{shown}`"
    )


def _effect(effect_id: str, intent: Intent, effect_class: EffectClass) -> Effect:
    return Effect(effect_id, intent.name, intent.payload, effect_class=effect_class)


def _claim(log: CallLog, intent: Intent, owner: str, earlier: Entry | None, operation: str) -> AttemptStep:
    effect = _effect(log.effect_id, intent, intent.effect_class)
    if earlier and earlier.fingerprint != effect.work.fingerprint:
        log.note(Replaced(), log=REPLACED)
        effect = _effect(log.effect_id, intent, intent.effect_class)
    if intent.maker:
        log.note(Tried(intent.maker), [intent.maker])
    return log.begin(Operation(operation, node=NODE, effects=[effect]), owner)


def _approval(log: CallLog, intent: Intent) -> Refused | None:
    """A call that has been asked about needs its answer, whatever today's program says. GUARD-3."""
    last = log.noted(LAST_QUESTION, Question)
    if last is None and not intent.needs_approval:
        return None
    question = log.noted(own_key := f"question {digest(intent.payload).hex()}", Question)
    if last and log.answer_to(last) is None and (question is None or question.number != last.number):
        return _reused(intent)
    answer = question and log.answer_to(question)
    if answer and not answer.approved:
        return Refused("denied", ": ".join(filter(None, (f"{intent.name} was denied", answer.reason))))
    if question is None and not intent.needs_approval:
        return None
    if question is None or canonical(question.to_approve) != canonical(intent.to_approve):
        question = Question(last.number + 1 if last else 1, intent.to_approve, log.subject.position)
        log.note(question, [LAST_QUESTION, own_key])
    elif answer:
        return None
    name = log.id_of_question(question.number)
    return NeedsApproval(name, f"{intent.name} waits for `{command('approve', name)}`, or for `deny`")
