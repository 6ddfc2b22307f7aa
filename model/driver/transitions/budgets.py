"""The one place that calls the provider, and so the one place where budgets are checked."""

from onceward.model.driver import actions as a
from onceward.model.driver.state import Operation
from onceward.model.driver.transitions.effects import publish

OFFERED: tuple[a.Tool, ...] = ("allowed", "asked", "vetoed", "plan", "once", "recall", "nest", "append")
NEEDED_BY_THE_PROMPT: tuple[a.Kind, ...] = (
    *a.BATCH_EFFECTS,
    "query_memory",
    "load_payload",
    "evaluate_milestone",
)


def exhausted(op: Operation) -> str | None:
    """The first budget that has run out, if any has (SPEND-1)."""
    if op.turns >= op.config.max_turns:
        return "max_turns"
    if op.tokens >= op.config.max_tokens:
        return "token_budget"
    if op.deadline is not None and op.clock >= op.deadline:
        return "deadline"
    return None


def call_provider(op: Operation) -> Operation:
    """Ask for the next reply, unless there is no agent or the last reply's work is still out.

    Enforces SPEND-1, ROOT-3, CONTEXT-1.
    """
    if op.root == "workflow" or op.awaited(*NEEDED_BY_THE_PROMPT) or op.retrying or op.open_calls:
        return op
    op = op._replace(final=op.final or exhausted(op), signal_unseen=False)
    if op.loaded:
        op = op._replace(loaded="shown")
    if op.final:
        return publish(op, "call_provider", tools=())
    return publish(op, "call_provider", (*OFFERED, "read") if op.external or op.paged_out else OFFERED)
