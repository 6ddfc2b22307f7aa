"""The context: compaction, overflow and signals."""

from onceward.model.driver import actions as a
from onceward.model.driver.scope import Pick
from onceward.model.driver.state import Operation, Terminal
from onceward.model.driver.transitions.budgets import call_provider
from onceward.model.driver.transitions.effects import end, publish


def compact(op: Operation, pick: Pick) -> Operation:
    """Remove whole turns, never an unfinished one, and hand them to the host if it keeps archives.

    Enforces CONTEXT-1.
    """
    picked = pick(op)
    kept = tuple(turn for n, turn in enumerate(op.history) if n not in picked or turn.results < turn.calls)
    if kept == op.history or "archive_page_out" in op.config.unsupported:
        return op._replace(history=kept)
    return publish(op._replace(history=kept), "archive_page_out")


def overflow(op: Operation, pick: Pick) -> Operation:
    """Retry with less context, or give up if there is no less or no retry (CONTEXT-2, SPEND-3)."""
    smaller = compact(op, pick)
    if op.overflows >= op.config.overflow_retries or smaller.history == op.history:
        return end(op, Terminal("agent", "context_overflow"))
    is_archiving = smaller.pending != op.pending
    return call_provider(smaller._replace(overflows=op.overflows + 1, retrying=is_archiving))


def signal(op: Operation, arrival: a.Signal) -> Operation:
    """A signal only leaves a mark, unless it is critical and there are children to preempt (CONTEXT-3)."""
    if arrival.urgency == "normal":
        return op._replace(signal_queued=True)
    op, live = op._replace(signal_unseen=True), op.nodes_that_are("live")
    return publish(op, "preempt_tasks", nodes=live) if arrival.urgency == "critical" and live else op


def admit_signals(op: Operation) -> Operation:
    return op._replace(signal_queued=False, signal_unseen=op.signal_unseen or op.signal_queued)
