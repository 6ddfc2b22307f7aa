"""The rules of the transaction: what a commit is, and what survives a mistake or a crash."""

from attrs import evolve

from onceward.model.driver import actions as a
from onceward.model.driver.rules.book import BOOK, Step
from onceward.model.driver.state import Answer


@BOOK.rule(
    "a plan that would move the focus is dropped",
    lambda step: (
        isinstance(step.action, a.Abort)
        and step.before.staged
        and step.was.focus not in (None, step.before.staged.operation.focus)
        and not step.after.staged
    ),
)
def focus_moves_only_on_commit(step: Step) -> bool:
    """FOCUS-1: The focus moves only on commit, and then to where the committed step says.

    A plan may never become durable. A focus that ran ahead of the journal would route the next input
    to a workflow that no rebuild has heard of.
    """
    if step.committed and step.answer.planned:
        return step.now.focus == step.answer.planned.focus
    return isinstance(step.action, a.Restart) or step.now.focus == step.was.focus


@BOOK.rule(
    "an input is refused after it has been planned",
    lambda step: step.answer.code in ("unsupported_effect", "resource_limit_exceeded"),
    on=(*a.INPUTS, a.Abort, a.Discard),
)
def a_refusal_changes_nothing(step: Step) -> bool:
    """STEP-1: A refusal, a replay or an abort changes nothing, and a prepare only fills the staging slot.

    The host can then send anything again without asking how far it got.
    """
    before, after = step.before, step.after
    if step.answer.status in ("rejected", "replayed") and not after.poisoned:
        return after == before
    aborted = step.answer.status == "done"
    return step.committed or (after.live == before.live and not (aborted and after.staged))


@BOOK.rule(
    "a step is committed after a restart",
    lambda step: step.committed and step.before.restarted,
    on=(*a.INPUTS, a.Commit, a.NoteCommitted),
)
def steps_count_commits(step: Step) -> bool:
    """STEP-2: Steps are numbered 0, 1, 2 and so on, over commits only.

    Effect ids are made from step numbers, and a gap in the journal must mean damage.
    """
    if not step.committed or not step.answer.planned:
        return step.now.steps == step.was.steps
    return step.answer.planned.number == step.was.steps == step.now.steps - 1


@BOOK.rule("an input comes from the past", lambda step: step.answer.code == "clock_regression", on=a.INPUTS)
def time_never_goes_back(step: Step) -> bool:
    """STEP-3: Committed time never decreases.

    Inputs are the driver's only clock. Turning it back would undo a deadline.
    """
    assert isinstance(step.action, a.Input)
    at = step.was.clock if step.action.at is None else step.action.at
    return not step.committed or step.was.clock <= at == step.now.clock


@BOOK.rule(
    "an envelope is sent again after the end",
    lambda step: (
        step.was.terminal and step.answer.status == "replayed" and not isinstance(step.action, a.Cancel)
    ),
    on=a.INPUTS,
)
def a_resend_gets_its_first_answer(step: Step) -> bool:
    """STEP-4: An envelope sent again gets its original step; a changed one under the same id conflicts.

    A host whose answer was lost cannot tell whether its input was committed.
    """
    action, before = step.action, step.before
    assert isinstance(action, a.Input)
    original = next((record for record in before.live.journal if record.input.id == action.id), None)
    if original is None or before.staged or before.poisoned:
        return True
    if evolve(action, via="submit") == original.input:
        return step.answer == Answer("replayed", planned=original.planned)
    return step.answer.status == "rejected"


@BOOK.rule(
    "a finished operation's inputs are fed to a new one",
    lambda step: step.action == a.Restart("inputs") and step.now.terminal,
    on=(a.Restart,),
)
def inputs_decide_everything(step: Step) -> bool:
    """STEP-5: Equal sequences of inputs give equal steps, whatever was refused or aborted in between.

    This is what lets a journal be audited, and a failure be replayed.
    """
    return step.action != a.Restart("inputs") or step.after.live == step.before.stored


@BOOK.rule(
    "a second plan is made while the first is staged",
    lambda step: isinstance(step.action, a.Input) and step.before.staged and step.after.poisoned,
    on=(*a.INPUTS, a.Commit, a.Abort, a.NoteCommitted, a.Discard),
)
def misuse_poisons(step: Step) -> bool:
    """POISON-1: Planning over a staged step poisons, as does committing an unstaged one. Nothing else does.

    The host and the driver then disagree about what is durable, and only the journal can settle it.
    """
    action, staged = step.action, step.before.staged
    replanned = isinstance(action, a.Input) and action.via == "plan" and staged is not None
    unstaged = isinstance(action, a.Commit) and (action.forged is not None or staged is None)
    return step.after.poisoned == (step.before.poisoned or replanned or unstaged)


@BOOK.rule("a poisoned driver is rebuilt", lambda step: step.before.poisoned and not step.after.poisoned)
def poison_fails_closed(step: Step) -> bool:
    """POISON-2: A poisoned driver refuses everything until it is rebuilt.

    Any answer from a state that the journal may not hold could publish an effect twice.
    """
    if isinstance(step.action, a.Restart | a.Append) or not step.before.poisoned:
        return True
    return step.answer.status == "rejected" and step.after == step.before


@BOOK.rule(
    "the process dies between the append and the commit",
    lambda step: step.before.stored != step.before.live,
    on=(a.Restart,),
)
def rebuilt_equals_live(step: Step) -> bool:
    """REBUILD-1: A driver rebuilt from the journal, or a checkpoint and its tail, equals the live one.

    A durable record is a commit, whether or not its writer lived to hear so; any other plan is gone.
    """
    return step.after.live == step.before.stored and not step.after.staged and not step.after.poisoned


@BOOK.rule(
    "a checkpoint makes room in a full tail",
    lambda step: step.after.live.tail < step.before.live.tail == step.was.config.max_tail,
    on=(*a.INPUTS, a.Commit, a.Checkpoint),
)
def the_tail_is_bounded(step: Step) -> bool:
    """REBUILD-2: The tail stays within its bound; a checkpoint empties it and changes nothing else.

    Opening an operation then costs the same however long it has run.
    """
    if isinstance(step.action, a.Checkpoint) and step.answer.status == "done":
        return step.after.live == step.before.live._replace(tail=0)
    return step.after.live.tail <= step.was.config.max_tail
