"""What a journal promises."""

from onceward.model.records.state import (
    PROMPTING,
    Acknowledge,
    Audit,
    Commit,
    OpenDamaged,
    Recall,
    Reopen,
    Resend,
    Step,
)
from onceward.model.rules import RuleBook

BOOK: RuleBook[Step] = RuleBook()


@BOOK.rule(
    "a signal repeats a key that an earlier record holds",
    lambda step: step.action.input == "signal" and "signal" in step.before.journal and not step.answer.code,
    on=(Commit,),
    answers_for=("keys", "unsound", "shape"),
)
def a_record_is_sealed_and_filed(step: Step) -> bool:
    """RECORD-1: A record has a frozen shape, seals its input, step and predecessor, and holds its keys.

    Whatever must happen only once is looked up by key, in this version and in every later one.
    """
    sent = step.action.input
    used = {"reply": ["effect", "call"], "cancel": ["cancel"]}.get(sent, [])
    used += ["signal"] * (sent == "signal" and sent not in step.before.journal)
    kinds = [key.partition(":")[0] for key in step.answer.keys]
    return bool(step.answer.code) or (kinds == ["input", *used] and not step.answer.unsound)


@BOOK.rule(
    "the journal ends before its checkpoint does",
    lambda step: step.action.harm == "cut" and step.answer.code,
    on=(OpenDamaged,),
    answers_for=("record_corrupted", "checkpoint_corrupted", "names"),
)
def damage_is_refused(step: Step) -> bool:
    """RECORD-2: Opening refuses a checkpoint or tail that is damaged, out of place or another operation's.

    A state built on it could publish an effect that has already run.
    """
    damage, covered = step.action, step.before.stored
    if damage.harm == "cut":
        return bool(step.answer.code) == bool(damage.at < covered)
    return bool(step.answer.code) or (damage.at is not None and damage.at < covered - 1)


@BOOK.rule(
    "a record was decided otherwise, under older rules",
    lambda step: step.answer.under_other_rules,
    on=(Audit,),
    answers_for=("under_other_rules",),
)
def an_audit_decides_again(step: Step) -> bool:
    """RECORD-3: An audit refuses a sealed record that today's rules would not make, unless older ones did.

    A digest shows only that nobody has changed a record since, and a change of rules is no damage.
    """
    older = step.action.forgery == "older rules"
    forged = step.action.forgery is not None and not older
    return (bool(step.answer.code), bool(step.answer.under_other_rules)) == (forged, older)


@BOOK.rule(
    "two prompts from before the checkpoint are asked for, the later first",
    lambda step: step.answer.read > 1,
    on=(Resend, Recall),
    answers_for=("read",),
)
def old_answers_stay(step: Step) -> bool:
    """RECORD-4: An old step is given again just as it was, prompt and all. In order, all cost one reading.

    A record holds no prompt, so the prompt must follow from the records alone.
    """
    before = sum(it in PROMPTING for it in step.before.journal[: step.before.covered])
    most = before if step.action == Resend(newest_first=True) else min(before, 1)
    return step.answer.read <= most and not step.answer.unsound and (step.action.lost or not step.answer.code)


@BOOK.rule(
    "a tail of few records is too heavy for another",
    lambda step: (
        step.answer.code == "checkpoint_required" and len(step.before.tail) < step.before.scope.hard_records
    ),
    answers_for=("advised", "checkpoint_required"),
)
def advice_comes_before_refusal(step: Step) -> bool:
    """TAIL-1: A checkpoint is advised from either soft bound on, and no input takes a tail past a hard one.

    A host that heeds the advice is seldom refused, and one that does not cannot make opening slow.
    """
    scope, tail = step.after.scope, step.after.tail
    weight, grew = tail.count("heavy"), step.after.journal != step.before.journal
    within = len(tail) == 1 or (len(tail) <= scope.hard_records and weight <= scope.hard_weight)
    light = not tail or (len(tail) < scope.soft_records and weight < scope.soft_weight)
    return step.after.advised != light and (within or not grew)


@BOOK.rule(
    "a checkpoint is acknowledged after a later one",
    lambda step: isinstance(step.action, Acknowledge) and step.action.through + 1 < step.before.covered,
    on=(Acknowledge, Reopen),
    answers_for=("covered", "stored", "checkpoint_incompatible"),
)
def a_checkpoint_bounds_the_reading(step: Step) -> bool:
    """TAIL-2: Only a step of the tail, named by its digest, is acknowledged. Opening reads little more.

    Records after that step may have come in meanwhile, and they must stay at hand.
    """
    was, now = step.before, step.after
    if isinstance(step.action, Reopen):
        return step.answer.read <= len(now.tail) + 2
    return was.covered <= now.covered <= len(was.journal) and (now == was or not step.action.forged)
