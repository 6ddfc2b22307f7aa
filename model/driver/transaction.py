"""The transaction: admit an input, stage its step, and install it once the host has made it durable."""

from attrs import evolve

from onceward.model.driver.actions import (
    INPUTS,
    Abort,
    Action,
    Append,
    Cancel,
    Checkpoint,
    Commit,
    Configure,
    Discard,
    Input,
    NoteCommitted,
    Resolution,
    Restart,
    kind_answered,
)
from onceward.model.driver.operation import is_legal, plan, planned_step
from onceward.model.driver.resolution import target
from onceward.model.driver.scope import Scope
from onceward.model.driver.state import (
    BOOK,
    DONE,
    NO_LIMIT,
    Answer,
    Code,
    Head,
    Operation,
    Record,
    State,
    Step,
)

CONFLICT = Answer("rejected", "transaction_conflict")


def initial(scope: Scope) -> State:
    head = Head(Operation(scope.config))
    return State(live=head, stored=head)


def step(scope: Scope, state: State, action: Action) -> tuple[State, Answer]:
    answer, after = act(scope, state, action)
    return after, answer


def act(scope: Scope, state: State, action: Action) -> tuple[Answer, State]:
    """A restart keeps only what is stored, and is the only way out of poison.

    Enforces POISON-1, POISON-2, REBUILD-1.
    """
    match action:
        case Restart():
            head = feed_again(scope, state.stored) if action.source == "inputs" else state.stored
            return DONE, State(head, head, restarted=scope.follows_restarts)
        case Input():
            return send(scope, state, action)
        case Append():
            return DONE, state._replace(stored=state.staged or state.stored)
        case _ if state.poisoned:
            return CONFLICT, state
        case Commit(forged=None) if state.staged:
            return commit(state, state.staged)
        case Commit():
            return CONFLICT, poison(state)
        case Abort(forged=False) if state.staged or isinstance(action, Discard):
            return DONE, state._replace(staged=None)
        case Checkpoint():
            return checkpoint(state)
    return CONFLICT, state


def checkpoint(state: State) -> tuple[Answer, State]:
    """It covers what is committed. A staged record will be the first of the new tail (REBUILD-2)."""

    def trimmed(head: Head) -> Head:
        return head._replace(tail=head.tail - state.live.tail)

    if state.live.operation.phase == "created":
        return Answer("rejected", "invalid_lifecycle"), state
    staged = state.staged and trimmed(state.staged)
    return DONE, state._replace(live=trimmed(state.live), stored=trimmed(state.stored), staged=staged)


def commit(state: State, head: Head) -> tuple[Answer, State]:
    """Apart from a rebuild, nothing else changes the live operation (FOCUS-1)."""
    answer = Answer("committed", planned=planned_step(head.operation))
    return answer, state._replace(live=head, stored=head, staged=None)


def poison(state: State) -> State:
    return state._replace(poisoned=True, staged=None)


def send(scope: Scope, state: State, action: Input) -> tuple[Answer, State]:
    """A plan is committed or staged. Every other answer leaves the live operation alone.

    Enforces FOCUS-1, STEP-1, POISON-1, POISON-2.
    """
    if action.flaw == "malformed":
        return Answer("rejected", "malformed_envelope"), state
    if state.poisoned or state.staged:
        return CONFLICT, poison(state) if action.via == "plan" else state
    match prepare(scope, state.live, sealed(state.live.operation, action)):
        case Record(planned=original):
            return Answer("replayed", planned=original), state
        case Head() as head if action.via == "submit":
            return commit(state, head)
        case Head() as head:
            return Answer("prepared", planned=planned_step(head.operation)), state._replace(staged=head)
        case code:
            return Answer("rejected", code), state


def sealed(op: Operation, action: Input) -> Input:
    """The envelope with its defaults filled in, as it is compared and recorded."""
    sent = evolve(
        action,
        via="submit",
        id=op.steps if action.id is None else action.id,
        at=op.clock if action.at is None else action.at,
    )
    if isinstance(sent, Resolution) and sent.effect is None:
        effect = op.awaited(kind_answered(sent))
        return evolve(sent, effect=effect.id if effect else (0, 0))  # Step 0 publishes nothing.
    return sent


def prepare(scope: Scope, head: Head, sent: Input) -> Head | Record | Code:
    """The next head, or the record that already answers this input, or a refusal. Order matters.

    Enforces STEP-3, STEP-4, RESOLVE-1, REBUILD-2.
    """
    op = head.operation
    if sent.flaw == "foreign":
        return "operation_mismatch"
    if isinstance(sent, Configure) and not sent.valid:
        return "invalid_config"
    if sent.id != op.steps:
        return next((record for record in head.journal if record.input == sent), "duplicate_input_conflict")
    if (sent.at or 0) < op.clock:
        return "clock_regression"
    if isinstance(sent, Cancel) and op.terminal and op.terminal.kind == "cancelled":
        same = op.terminal.reason == sent.reason
        return Record(sent, planned_step(op)) if same else "duplicate_input_conflict"
    if not is_legal(op, sent):
        return "invalid_lifecycle"
    if isinstance(sent, Resolution) and not target(op, sent):
        repeats = (r for r in head.journal if evolve(r.input, id=sent.id, at=sent.at) == sent)
        return next(repeats, "unexpected_effect_outcome")
    if head.tail >= op.config.max_tail:
        return "checkpoint_required"
    after = plan(op, sent, scope.pick)
    if isinstance(after, str):
        return after
    journal = (
        (*head.journal, Record(sent, planned_step(after)))[-scope.remembers :] if scope.remembers else ()
    )
    tail_is_bounded = op.config.max_tail < NO_LIMIT
    return Head(after, journal, head.tail + 1 if tail_is_bounded else head.tail)


def feed_again(scope: Scope, stored: Head) -> Head:
    """Build the operation afresh from its committed inputs alone (STEP-5)."""
    head = Head(Operation(scope.config))
    for record in stored.journal:
        again = prepare(scope, head._replace(tail=0), record.input)
        head = again if isinstance(again, Head) else head
    return head._replace(tail=stored.tail)


@BOOK.rule(
    "a plan that would move the focus is dropped",
    lambda step: (
        isinstance(step.action, Abort)
        and step.before.staged
        and step.was.focus not in (None, step.before.staged.operation.focus)
        and not step.after.staged
    ),
    answers_for=("focus",),
)
def focus_moves_only_on_commit(step: Step) -> bool:
    """FOCUS-1: The focus moves only on commit, and then to where the committed step says.

    A plan may never become durable. A focus that ran ahead of the journal would route the next input
    to a workflow that no rebuild has heard of.
    """
    if step.committed and step.answer.planned:
        return step.now.focus == step.answer.planned.focus
    return isinstance(step.action, Restart) or step.now.focus == step.was.focus


@BOOK.rule(
    "an input is refused after it has been planned",
    lambda step: step.answer.code in ("unsupported_effect", "resource_limit_exceeded"),
    on=(*INPUTS, Abort, Discard),
    answers_for=("malformed_envelope", "operation_mismatch", "staged", "refused"),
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
    on=(*INPUTS, Commit, NoteCommitted),
    answers_for=("steps", "number"),
)
def steps_count_commits(step: Step) -> bool:
    """STEP-2: Steps are numbered 0, 1, 2 and so on, over commits only.

    Effect ids are made from step numbers, and a gap in the journal must mean damage.
    """
    if not step.committed or not step.answer.planned:
        return step.now.steps == step.was.steps
    return step.answer.planned.number == step.was.steps == step.now.steps - 1


@BOOK.rule(
    "an input comes from the past",
    lambda step: step.answer.code == "clock_regression",
    on=INPUTS,
    answers_for=("clock_regression", "clock"),
)
def time_never_goes_back(step: Step) -> bool:
    """STEP-3: Committed time never decreases.

    Inputs are the driver's only clock. Turning it back would undo a deadline.
    """
    assert isinstance(step.action, Input)
    at = step.was.clock if step.action.at is None else step.action.at
    return not step.committed or step.was.clock <= at == step.now.clock


@BOOK.rule(
    "an envelope is sent again after the end",
    lambda step: (
        step.was.terminal and step.answer.status == "replayed" and not isinstance(step.action, Cancel)
    ),
    on=INPUTS,
    answers_for=("duplicate_input_conflict", "replayed"),
)
def a_resend_gets_its_first_answer(step: Step) -> bool:
    """STEP-4: An envelope sent again gets its original step; a changed one under the same id conflicts.

    A host whose answer was lost cannot tell whether its input was committed.
    """
    action, before = step.action, step.before
    assert isinstance(action, Input)
    original = next((record for record in before.live.journal if record.input.id == action.id), None)
    if original is None or before.staged or before.poisoned:
        return True
    if evolve(action, via="submit") == original.input:
        return step.answer == Answer("replayed", planned=original.planned)
    return step.answer.status == "rejected"


@BOOK.rule(
    "a finished operation's inputs are fed to a new one",
    lambda step: step.action == Restart("inputs") and step.now.terminal,
    on=(Restart,),
    answers_for=("fed-again",),
)
def inputs_decide_everything(step: Step) -> bool:
    """STEP-5: Equal sequences of inputs give equal steps, whatever was refused or aborted in between.

    This is what lets a journal be audited, and a failure be replayed.
    """
    return step.action != Restart("inputs") or step.after.live == step.before.stored


@BOOK.rule(
    "a second plan is made while the first is staged",
    lambda step: isinstance(step.action, Input) and step.before.staged and step.after.poisoned,
    on=(*INPUTS, Commit, Abort, NoteCommitted, Discard),
    answers_for=("poisoned", "transaction_conflict"),
)
def misuse_poisons(step: Step) -> bool:
    """POISON-1: Planning over a staged step poisons, as does committing an unstaged one. Nothing else does.

    The host and the driver then disagree about what is durable, and only the journal can settle it.
    """
    action, staged = step.action, step.before.staged
    replanned = isinstance(action, Input) and action.via == "plan" and staged is not None
    unstaged = isinstance(action, Commit) and (action.forged is not None or staged is None)
    return step.after.poisoned == (step.before.poisoned or replanned or unstaged)


@BOOK.rule(
    "a poisoned driver is rebuilt",
    lambda step: step.before.poisoned and not step.after.poisoned,
)
def poison_fails_closed(step: Step) -> bool:
    """POISON-2: A poisoned driver refuses everything until it is rebuilt.

    Any answer from a state that the journal may not hold could publish an effect twice.
    """
    if isinstance(step.action, Restart | Append) or not step.before.poisoned:
        return True
    return step.answer.status == "rejected" and step.after == step.before


@BOOK.rule(
    "the process dies between the append and the commit",
    lambda step: step.before.stored != step.before.live,
    on=(Restart,),
    answers_for=(
        "rebuilt",
        "checkpoint-unsaved",
        "record_corrupted",
        "checkpoint_corrupted",
        "checkpoint_incompatible",
    ),
)
def rebuilt_equals_live(step: Step) -> bool:
    """REBUILD-1: A driver rebuilt from the journal, or a checkpoint and its tail, equals the live one.

    A durable record is a commit, whether or not its writer lived to hear so; any other plan is gone.
    """
    return step.after.live == step.before.stored and not step.after.staged and not step.after.poisoned


@BOOK.rule(
    "a checkpoint makes room in a full tail",
    lambda step: step.after.live.tail < step.before.live.tail == step.was.config.max_tail,
    on=(*INPUTS, Commit, Checkpoint),
    answers_for=("checkpoint_required", "tail"),
)
def the_tail_is_bounded(step: Step) -> bool:
    """REBUILD-2: The tail stays within its bound; a checkpoint empties it and changes nothing else.

    Opening an operation then costs the same however long it has run.
    """
    if isinstance(step.action, Checkpoint) and step.answer.status == "done":
        return step.after.live == step.before.live._replace(tail=0)
    return step.after.live.tail <= step.was.config.max_tail
