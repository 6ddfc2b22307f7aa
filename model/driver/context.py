"""The context: results for calls, signals, overflow and compaction."""

from collections.abc import Callable, Collection

from onceward.model.driver.actions import INPUTS, Compact, Overflow, Reply, Signal
from onceward.model.driver.budgets import call_provider
from onceward.model.driver.effects import end, publish
from onceward.model.driver.state import BOOK, Operation, Step, Terminal

# A free choice: the places in the history that compaction would like to remove.
Pick = Callable[[Operation], Collection[int]]


def give_results(op: Operation, count: int, *, error: bool = False) -> Operation:
    """Answer this many calls of the latest reply (CONTEXT-1)."""
    if not count:
        return op
    *earlier, turn = op.history
    turn = turn._replace(results=turn.results + count, errors=turn.errors or error)
    return op._replace(history=(*earlier, turn))


def compact(op: Operation, pick: Pick) -> Operation:
    """Remove whole turns, never an unfinished one, and hand them to the host if it keeps archives.

    Enforces CONTEXT-1.
    """
    picked = pick(op)
    kept = tuple(turn for n, turn in enumerate(op.history) if n not in picked or turn.results < turn.calls)
    if kept == op.history or "archive_page_out" in op.config.unsupported:
        return op._replace(history=kept)
    return publish(op._replace(history=kept), "archive_page_out")


@BOOK.rule(
    "compaction removes a turn that has calls",
    lambda step: (
        isinstance(step.action, Compact | Overflow)
        and sum(turn.calls for turn in step.now.history) < sum(turn.calls for turn in step.was.history)
    ),
    on=INPUTS,
    answers_for=("history", "calls", "results", "errors"),
)
def calls_and_results_stay_paired(step: Step) -> bool:
    """CONTEXT-1: Each call has one result by the next provider call or the end, and they leave together.

    Providers reject a prompt with half a pair, and a reader of a cancelled run must see every call's fate.
    """
    history = step.now.history
    settled = history if step.now.terminal or step.now.awaited("call_provider") else history[:-1]
    return all(t.results == t.calls for t in settled) and all(t.results <= t.calls for t in history[-1:])


def overflow(op: Operation, pick: Pick) -> Operation:
    """Retry with less context, or give up if there is no less or no retry (CONTEXT-2, SPEND-3)."""
    smaller = compact(op, pick)
    if op.overflows >= op.config.overflow_retries or smaller.history == op.history:
        return end(op, Terminal("agent", "context_overflow"))
    return call_provider(smaller._replace(overflows=op.overflows + 1, retrying=smaller.pending != op.pending))


@BOOK.rule(
    "the prompt overflows again after a compaction",
    lambda step: step.committed and step.was.overflows,
    on=(Overflow,),
    answers_for=("overflows", "retrying", "paged_out"),
)
def the_ladder_ends(step: Step) -> bool:
    """CONTEXT-2: An overflow is no failure. It buys a retry with less context, a bounded number of times.

    Asking again with the same prompt cannot help, so the operation then ends with `context_overflow`.
    """
    was, now = step.was, step.now
    if not step.committed or now.terminal:
        return not step.committed or now.terminal == Terminal("agent", "context_overflow")
    return (
        len(now.history) < len(was.history) and was.overflows < now.overflows <= was.config.overflow_retries
    )


def signal(op: Operation, arrival: Signal) -> Operation:
    """A signal only leaves a mark, unless it is critical and there are children to preempt (CONTEXT-3)."""
    if arrival.urgency == "normal":
        return op._replace(signal_queued=True)
    op, live = op._replace(signal_unseen=True), op.nodes_that_are("live")
    return publish(op, "preempt_tasks", nodes=live) if arrival.urgency == "critical" and live else op


def admit_signals(op: Operation) -> Operation:
    return op._replace(signal_queued=False, signal_unseen=op.signal_unseen or op.signal_queued)


@BOOK.rule(
    "a signal sends a finished agent round again",
    lambda step: (
        isinstance(step.action, Reply)
        and not step.action.calls
        and step.was.signal_queued
        and step.published("call_provider")
    ),
    on=(Reply, Signal),
    answers_for=("signal_queued", "signal_unseen"),
)
def signals_are_heard(step: Step) -> bool:
    """CONTEXT-3: A signal never interrupts the agent's turn, and no reply completes the run over one.

    A call made at once would orphan the work in flight; finishing would drop what the sender said.
    Only passing the last milestone, or running out of budget, ends a run with a signal unseen.
    """
    if isinstance(step.action, Signal):
        return all(effect.kind == "preempt_tasks" for effect in step.effects)
    waiting = step.was.signal_queued or step.was.signal_unseen
    return not (step.committed and waiting and step.now.terminal == Terminal("agent", "completed"))
