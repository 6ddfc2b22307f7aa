"""A small world to explore: one configuration, and what its host may do."""

from collections.abc import Callable, Collection, Iterator

from attrs import evolve, frozen

from onceward.model.driver import actions as a
from onceward.model.driver.state import NO_LIMIT, Config, Head, Operation, State

# A free choice: the places in the history that compaction would like to remove.
Pick = Callable[[Operation], Collection[int]]


@frozen
class Scope:
    name: str
    config: Config
    pick: Pick
    max_steps: int
    inputs: tuple[a.Input, ...]  # Sent whenever the operation is waiting for such an input.
    anytime: tuple[a.Action, ...] = ()  # Done in every state, sensible or not.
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

    def abridged(self, head: Head) -> Head:
        """Without what cannot matter in this scope, so that the search meets fewer states."""
        journal = head.journal[-self.remembers :] if self.remembers else ()
        return Head(head.operation, journal, head.tail if self.config.max_tail < NO_LIMIT else 0)


def enabled(scope: Scope, state: State) -> list[a.Action]:
    """What the host may do next. At the bound on commits it may only do what commits nothing."""
    op = state.live.operation
    possible = [action for action in scope.anytime if is_possible(state, action)]
    if op.steps >= scope.max_steps and not op.terminal:
        return [action for action in possible if not isinstance(action, a.Input)]
    if state.staged or state.poisoned:
        return possible
    return [sent for sent in scope.inputs if is_awaited(op, sent)] + possible + list(resends(state))


def is_awaited(op: Operation, sent: a.Input) -> bool:
    if isinstance(sent, a.ChildDone):
        return 0 <= sent.node - op.first_node < len(op.nodes) and op.node(sent.node).status == "live"
    if isinstance(sent, a.Resolution):
        return op.awaited(a.kind_answered(sent)) is not None
    if isinstance(sent, a.Configure):
        return op.phase == "created"
    return op.phase == ("configured" if isinstance(sent, a.Start) else "running")


def is_possible(state: State, action: a.Action) -> bool:
    """The host keeps its side of the bargain: it commits what it appended, and aborts what it did not."""
    appended = state.stored != state.live
    match action:
        case a.Append():
            return state.staged is not None and not appended
        case a.NoteCommitted():
            return True
        case a.Commit(forged=None):
            return appended or state.staged is None
        case a.Abort(forged=False):
            return not appended
        case a.Restart(source="inputs"):
            return len(state.stored.journal) == state.stored.operation.steps
        case a.Input(via="plan"):
            return state.staged is not None or state.poisoned  # Otherwise it would bypass the journal.
        case a.Input(flaw="foreign"):
            return state.live.operation.phase != "created"  # Until then, any id is its own.
    return True


def resends(state: State) -> Iterator[a.Input]:
    op = state.live.operation
    for record in state.live.journal:
        yield record.input
        yield evolve(record.input, at=op.clock + 1)
        if isinstance(record.input, a.Resolution):
            yield evolve(record.input, id=None, at=None)
