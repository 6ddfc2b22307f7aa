"""Publishing effects, answering calls, and the end of an operation."""

from onceward.model.driver import actions as a
from onceward.model.driver.state import Code, Effect, Operation, Terminal


def publish(
    op: Operation, kind: a.Kind, tools: tuple[a.Tool, ...] = (), nodes: tuple[int, ...] = ()
) -> Operation:
    """An effect's id is its step and its place in that step (PENDING-1)."""
    place = len(op.published_by(op.steps))
    return op._replace(pending=(*op.pending, Effect((op.steps, place), kind, tools, nodes)))


def unpublishable(op: Operation) -> Code | None:
    """Why a finished plan must be refused after all (PENDING-1, PENDING-2)."""
    kinds = [effect.kind for effect in op.pending]
    if any(kind in op.config.unsupported for kind in kinds):
        return "unsupported_effect"
    if len(set(kinds)) < len(kinds):
        return "resource_limit_exceeded"
    return None


def give_results(op: Operation, count: int, *, error: bool = False) -> Operation:
    """Answer this many calls of the latest reply (CONTEXT-1)."""
    if not count:
        return op
    *earlier, turn = op.history
    turn = turn._replace(results=turn.results + count, errors=turn.errors or error)
    return op._replace(history=(*earlier, turn))


def end(op: Operation, terminal: Terminal) -> Operation:
    """Nothing stays pending, and each call still open gets an error for its result (END-1, CONTEXT-1)."""
    op = give_results(op, op.open_calls, error=True)
    return op._replace(phase="ended", terminal=terminal, pending=(), held=())
