"""The transaction: admit an input, stage its step, and install it once the host has made it durable."""

from attrs import evolve

from onceward.model.driver import actions as a
from onceward.model.driver.scope import Scope
from onceward.model.driver.state import (
    DONE,
    Answer,
    Code,
    Head,
    Operation,
    Record,
    State,
)
from onceward.model.driver.transitions.operation import is_legal, plan, planned_step
from onceward.model.driver.transitions.resolution import target

CONFLICT = Answer("rejected", "transaction_conflict")


def initial(scope: Scope) -> State:
    head = Head(Operation(scope.config))
    return State(live=head, stored=head)


def step(scope: Scope, state: State, action: a.Action) -> tuple[State, Answer]:
    """A restart keeps only what is stored, and is the only way out of poison.

    Enforces POISON-1, POISON-2, REBUILD-1.
    """
    match action:
        case a.Restart():
            head = feed_again(scope, state.stored) if action.source == "inputs" else state.stored
            return State(head, head, restarted=scope.follows_restarts), DONE
        case a.Input():
            return send(scope, state, action)
        case a.Append():
            return state._replace(stored=state.staged or state.stored), DONE
        case _ if state.poisoned:
            return state, CONFLICT
        case a.Commit(forged=None) if state.staged:
            return commit(state, state.staged)
        case a.Commit():
            return poison(state), CONFLICT
        case a.Abort(forged=False) if state.staged or isinstance(action, a.Discard):
            return state._replace(staged=None), DONE
        case a.Checkpoint():
            return checkpoint(state)
    return state, CONFLICT


def send(scope: Scope, state: State, action: a.Input) -> tuple[State, Answer]:
    """A plan is committed or staged. Every other answer leaves the live operation alone.

    Enforces FOCUS-1, STEP-1, POISON-1, POISON-2.
    """
    if action.flaw == "malformed":
        return state, Answer("rejected", "malformed_envelope")
    if state.staged and action.via == "plan":
        return poison(state), CONFLICT
    if state.poisoned or state.staged:
        return state, CONFLICT
    sent = with_defaults(state.live.operation, action)
    if answer := answer_without_planning(state.live, sent):
        return state, answer
    head = prepare(scope, state.live, sent)
    if isinstance(head, str):
        return state, Answer("rejected", head)
    if action.via == "submit":
        return commit(state, head)
    return state._replace(staged=head), Answer("prepared", planned=planned_step(head.operation))


def with_defaults(op: Operation, action: a.Input) -> a.Input:
    """The envelope as it is compared and recorded."""
    number = op.steps if action.id is None else action.id
    at = op.clock if action.at is None else action.at
    if isinstance(action, a.Resolution) and action.effect is None:
        effect = op.awaited(a.kind_answered(action))
        return evolve(action, via="submit", id=number, at=at, effect=effect.id if effect else a.NO_EFFECT)
    return evolve(action, via="submit", id=number, at=at)


def answer_without_planning(head: Head, sent: a.Input) -> Answer | None:
    """A refusal or a replay, or None if the input is to be planned. The order matters.

    Enforces STEP-3, STEP-4, RESOLVE-1, REBUILD-2.
    """
    op = head.operation
    if sent.flaw == "foreign":
        return Answer("rejected", "operation_mismatch")
    if isinstance(sent, a.Configure) and not sent.valid:
        return Answer("rejected", "invalid_config")
    if sent.id != op.steps:
        for record in head.journal:
            if record.input == sent:
                return Answer("replayed", planned=record.planned)
        return Answer("rejected", "duplicate_input_conflict")
    if (sent.at or 0) < op.clock:
        return Answer("rejected", "clock_regression")
    if isinstance(sent, a.Cancel) and op.terminal and op.terminal.kind == "cancelled":
        if op.terminal.reason == sent.reason:
            return Answer("replayed", planned=planned_step(op))
        return Answer("rejected", "duplicate_input_conflict")
    if not is_legal(op, sent):
        return Answer("rejected", "invalid_lifecycle")
    if isinstance(sent, a.Resolution) and not target(op, sent):
        for record in head.journal:
            if evolve(record.input, id=sent.id, at=sent.at) == sent:  # Delivered again, under a new id.
                return Answer("replayed", planned=record.planned)
        return Answer("rejected", "unexpected_effect_outcome")
    if head.tail >= op.config.max_tail:
        return Answer("rejected", "checkpoint_required")
    return None


def prepare(scope: Scope, head: Head, sent: a.Input) -> Head | Code:
    """The head with one more record, or why the plan is refused."""
    after = plan(head.operation, sent, scope.pick)
    if isinstance(after, str):
        return after
    journal = (*head.journal, Record(sent, planned_step(after)))
    return scope.abridged(Head(after, journal, head.tail + 1))


def commit(state: State, head: Head) -> tuple[State, Answer]:
    """Apart from a rebuild, nothing else changes the live operation (FOCUS-1)."""
    answer = Answer("committed", planned=planned_step(head.operation))
    return state._replace(live=head, stored=head, staged=None), answer


def poison(state: State) -> State:
    return state._replace(poisoned=True, staged=None)


def checkpoint(state: State) -> tuple[State, Answer]:
    """It covers what is committed. A staged record will be the first of the new tail (REBUILD-2)."""

    def trimmed(head: Head) -> Head:
        return head._replace(tail=head.tail - state.live.tail)

    if state.live.operation.phase == "created":
        return state, Answer("rejected", "invalid_lifecycle")
    staged = trimmed(state.staged) if state.staged else None
    return state._replace(live=trimmed(state.live), stored=trimmed(state.stored), staged=staged), DONE


def feed_again(scope: Scope, stored: Head) -> Head:
    """Build the operation afresh from its committed inputs alone (STEP-5)."""
    head = Head(Operation(scope.config))
    for record in stored.journal:
        again = prepare(scope, head, record.input)
        head = again if isinstance(again, Head) else head
    return head._replace(tail=stored.tail)
