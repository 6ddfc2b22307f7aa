"""A small world to explore: one configuration, and what its host may do."""

from collections.abc import Iterator

from attrs import evolve, frozen

from onceward.model.driver.actions import (
    Abort,
    Action,
    Append,
    ChildDone,
    Commit,
    Configure,
    Input,
    NoteCommitted,
    Resolution,
    Restart,
    Start,
    kind_answered,
)
from onceward.model.driver.context import Pick
from onceward.model.driver.state import Config, State


@frozen
class Scope:
    name: str
    config: Config
    pick: Pick
    max_steps: int
    inputs: tuple[Input, ...]  # Sent whenever the operation is waiting for such an input.
    anytime: tuple[Action, ...] = ()  # Done in every state, sensible or not.
    remembers: int = 0  # How many of the latest inputs may be sent again, as they were or changed.
    follows_restarts: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether the driver is used by itself, with no transaction and no journal."""
        return self.inputs[0].via == "plan"

    @property
    def bounds(self) -> str:
        kinds = len(self.inputs) + len(self.anytime)
        return f"{self.max_steps} commits, {kinds} kinds of action, resends of the last {self.remembers}"


def enabled(scope: Scope, state: State) -> list[Action]:
    """What the host may do next. At the bound on commits it may only do what commits nothing."""
    op = state.live.operation
    possible = [action for action in scope.anytime if is_possible(state, action)]
    if op.steps >= scope.max_steps and not op.terminal:
        return [action for action in possible if not isinstance(action, Input)]
    if state.staged or state.poisoned:
        return possible
    return [*(sent for sent in scope.inputs if is_awaited(state, sent)), *possible, *resends(state)]


def is_awaited(state: State, sent: Input) -> bool:
    op = state.live.operation
    match sent:
        case Configure():
            return op.phase == "created"
        case Start():
            return op.phase == "configured"
        case Resolution():
            return op.awaited(kind_answered(sent)) is not None
        case ChildDone():
            return sent.node in op.nodes_that_are("live")
    return op.phase == "running"


def is_possible(state: State, action: Action) -> bool:
    """The host keeps its side of the bargain: it commits what it appended, and aborts what it did not."""
    appended = state.stored != state.live
    match action:
        case Append():
            return state.staged is not None and not appended
        case NoteCommitted():
            return True
        case Commit(forged=None):
            return appended or state.staged is None
        case Abort(forged=False):
            return not appended
        case Restart(source="inputs"):
            return len(state.stored.journal) == state.stored.operation.steps
        case Input(via="plan"):
            return state.staged is not None or state.poisoned  # Otherwise it would bypass the journal.
        case Input(flaw="foreign"):
            return state.live.operation.phase != "created"  # Until then, any id is its own.
    return True


def resends(state: State) -> Iterator[Input]:
    op = state.live.operation
    for record in state.live.journal:
        yield record.input
        yield evolve(record.input, at=op.clock + 1)
        if isinstance(record.input, Resolution):
            yield evolve(record.input, id=None, at=None)
