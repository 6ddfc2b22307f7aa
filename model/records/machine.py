"""What each action on a journal leads to."""

from hashlib import sha256
from typing import Any, get_args, get_type_hints

from onceward.model.records.state import (
    PROMPTING,
    Acknowledge,
    Answer,
    Audit,
    Checkpoint,
    Commit,
    OpenDamaged,
    Recall,
    Reopen,
    Resend,
    Scope,
    State,
    Step,
)

SIGNAL_KEY = "signal:" + sha256(b'["key"]').hexdigest()
HARMS = get_args(get_args(get_type_hints(OpenDamaged)["harm"])[0])
FORGERIES = get_args(get_args(get_type_hints(Audit)["forgery"])[0])


def initial(scope: Scope) -> State:
    return State(scope)


def enabled(scope: Scope, state: State) -> list[Any]:
    count = len(state.journal)
    inputs: Any = ("configure", "start")[count : count + 1] or scope.inputs
    actions: list[Any] = [
        Commit(it) for it in inputs if count < scope.length and "cancel" not in state.journal
    ]
    if not count:
        return actions
    actions += [Checkpoint(), Reopen(), Reopen(False)]
    if not scope.harms:
        actions += [Acknowledge(at) for at in range(count + 1)] + [Acknowledge(count - 1, forged=True)]
        return [*actions, Resend(), Resend(newest_first=True), Resend(lost=True), Recall(), Recall(lost=True)]
    if state.covered:
        return actions  # The harm is done to a copy, which knows nothing of this process's tail.
    actions += [OpenDamaged(harm, at) for harm in HARMS for at in range(count)]
    actions.append(OpenDamaged(None, expects="other"))
    if state.stored:
        return actions + [
            OpenDamaged(it, None, name)
            for it in ("flipped", "unreadable", "foreign")
            for name in ("op", None)
        ]
    return [
        *actions,
        Audit(),
        *(Audit(it) for it in FORGERIES if count > 1 and "cancel" not in state.journal),
    ]


def step(scope: Scope, state: State, action: Any) -> Step:
    """Enforces TAIL-1."""
    answer, after = act(state, action)
    due = len(after.tail) >= scope.soft_records or after.tail.count("heavy") >= scope.soft_weight
    return Step(state, action, answer, after._replace(advised=due and bool(after.tail)))


def act(state: State, action: Any) -> tuple[Answer, State]:
    """Enforces TAIL-2."""
    match action:
        case Commit():
            return commit(state, action)
        case Checkpoint():
            return Answer(), state._replace(stored=len(state.journal))
        case Acknowledge() if action.forged or not state.covered <= action.through + 1 <= len(state.journal):
            return Answer("checkpoint_incompatible", ("checkpoint",)), state
        case Acknowledge():
            return Answer(), state._replace(covered=action.through + 1)
        case Reopen():
            covered = state.stored * action.checkpoint
            return Answer(read=len(consulted(len(state.journal), covered))), state._replace(covered=covered)
        case OpenDamaged():
            return open_damaged(state, action), state
        case Audit():
            return audit(state, action), state
    return look_back(state, action), state


def commit(state: State, action: Commit) -> tuple[Answer, State]:
    """A record is filed under whatever only one input may do (RECORD-1, TAIL-1)."""
    scope, number, tail = state.scope, len(state.journal), (*state.tail, action.input)
    if state.tail and (len(tail) > scope.hard_records or tail.count("heavy") > scope.hard_weight):
        return Answer("checkpoint_required", ("checkpoint",)), state
    keys = [f"input:input-{number}"]
    if action.input == "reply":
        keys += [f"effect:op:step:{prompts(state)[-1]}:effect:0", f"call:call-{number}"]
    if action.input == "signal" and "signal" not in state.journal:
        keys.append(SIGNAL_KEY)
    if action.input == "cancel":
        keys.append("cancel")
    return Answer(keys=tuple(keys)), state._replace(journal=(*state.journal, action.input))


def prompts(state: State) -> list[int]:
    return [number for number, it in enumerate(state.journal) if it in PROMPTING]


def look_back(state: State, action: Resend | Recall) -> Answer:
    """Only a prompt from before the checkpoint's own step is worked out from the journal (RECORD-4)."""
    old = [number for number in prompts(state) if number + 1 < state.covered]
    if isinstance(action, Resend):
        if action.lost and old:
            return Answer("record_corrupted", (str(old[0]),))
        return Answer(read=len(old) if action.newest_first else len(old[:1]))
    pending = [] if "cancel" in state.journal else prompts(state)[-1:]
    if action.lost and pending and pending[0] < state.covered:
        return Answer("record_corrupted", (f"op:step:{pending[0]}:effect:0",))
    return Answer(read=len(set(pending) & set(old)))


def consulted(count: int, covered: int) -> list[int]:
    """Opening reads the tail, and the first and last records that a checkpoint covers (TAIL-2)."""
    return [0, covered - 1] * bool(covered) + list(range(covered, count))


def open_damaged(state: State, damage: OpenDamaged) -> Answer:
    """Enforces RECORD-2."""
    covered, at, harm = state.stored, damage.at, damage.harm
    if harm is None:
        return Answer("checkpoint_incompatible" if covered else "record_corrupted", ("op",))
    cause = {"flipped": ("digest",), "unreadable": ("stranger",)}.get(harm, ())
    if at is None:
        return (
            Answer("checkpoint_incompatible", ("other",))
            if harm == "foreign"
            else Answer("checkpoint_corrupted", ("checkpoint", *cause))
        )
    if harm == "cut":
        return Answer("checkpoint_corrupted", (str(covered - 1),)) if at < covered else Answer()
    if at >= covered:
        if harm == "foreign" and at == 0:
            return Answer("record_corrupted", ("other",))
        return Answer("record_corrupted", (str(at), *cause))
    if cause and at in consulted(len(state.journal), covered):
        return Answer("record_corrupted", ("record", *cause))
    if harm == "foreign" and at == 0:
        return Answer("checkpoint_incompatible", ("op",))
    return Answer("checkpoint_corrupted", (str(at),)) if at == covered - 1 else Answer()


def audit(state: State, action: Audit) -> Answer:
    """A record with a used id comes after the last one (RECORD-3)."""
    last = len(state.journal) - (action.forgery != "used id")
    if action.forgery == "older rules":
        return Answer(under_other_rules=(last,))
    return Answer("record_corrupted", (str(last), "rules")) if action.forgery else Answer()
