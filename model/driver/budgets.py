"""The one place that calls the provider, and so the one place where budgets are checked."""

from typing import get_args

from onceward.model.driver.actions import (
    INPUTS,
    RESOLUTIONS,
    ChildDone,
    HostTool,
    Kind,
    Reply,
    Tool,
    ToolResults,
)
from onceward.model.driver.effects import publish
from onceward.model.driver.state import BOOK, Operation, Step, Terminal

OFFERED: tuple[Tool, ...] = ("allowed", "asked", "vetoed", "plan", "once", "recall", "nest", "append")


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
    work = op.awaited(
        "execute_tools", "request_approval", "query_memory", "load_payload", "evaluate_milestone"
    )
    if op.root == "workflow" or work or op.retrying or any(t.results < t.calls for t in op.history[-1:]):
        return op
    op = op._replace(final=op.final or exhausted(op), signal_unseen=False, loaded=op.loaded and "shown")
    if op.final:
        return publish(op, "call_provider")
    return publish(op, "call_provider", (*OFFERED, "read") if op.external or op.paged_out else OFFERED)


@BOOK.rule(
    "the last reply asks for tools all the same",
    lambda step: step.committed and step.was.final and isinstance(step.action, Reply) and step.action.calls,
    on=INPUTS,
    answers_for=("final", "deadline"),
)
def one_last_reply(step: Step) -> bool:
    """SPEND-1: An exhausted budget buys exactly one more reply, with no tools, whichever path leads there.

    The agent gets to say what it has. One path that forgot to look would let it run without limit.
    """
    was, now, call = step.was, step.now, step.published("call_provider")
    if step.committed and was.final and isinstance(step.action, Reply):
        return now.terminal == Terminal("agent", was.final)
    if call is None:
        return True
    late = now.deadline is not None and now.clock >= now.deadline
    spent = late or now.turns >= now.config.max_turns or now.tokens >= now.config.max_tokens
    last = bool(spent or was.final or now.repeats >= now.config.stop_repeats)
    return last == (not call.tools) == bool(now.final) and was.final in (None, now.final)


@BOOK.rule(
    "a turn is counted though no tool ran",
    lambda step: step.now.turns > step.was.turns and isinstance(step.action, Reply),
    on=INPUTS,
    answers_for=("turns", "tokens"),
)
def usage_is_counted(step: Step) -> bool:
    """SPEND-2: Each reply and result adds its tokens once, and each settled batch of host calls one turn.

    A batch counts whether it ran, failed or was denied; otherwise failing would be free.
    """
    action, was, now = step.action, step.was, step.now
    if not step.committed:
        return True
    tokens = action.tokens if isinstance(action, Reply | ToolResults) else 0
    began = isinstance(action, Reply) and not was.final and set(action.calls) & _HOST_TOOLS
    settled = (began or was.awaited(*_BATCH)) and not now.awaited(*_BATCH) and not now.terminal
    return (now.tokens, now.turns) == (was.tokens + tokens, was.turns + bool(settled))


_HOST_TOOLS = set(get_args(HostTool))
_BATCH: tuple[Kind, ...] = ("request_approval", "execute_tools")
_STEPS_TO_A_REPLY = {"call_provider": 1, "request_approval": 3}  # Any other kind is two steps away.


@BOOK.rule(
    "the provider is called again with no turn counted",
    lambda step: (
        isinstance(step.action, Reply)
        and step.published("call_provider")
        and step.now.turns == step.was.turns
    ),
    on=(*RESOLUTIONS, ChildDone),
)
def every_loop_spends(step: Step) -> bool:
    """SPEND-3: Every loop spends a budget: tokens, overflow retries or a workflow's nodes.

    A result that spends none of them must bring the operation nearer to its next reply, which does.
    So no host, however obliging, can keep it going round for nothing.
    """

    def spent(op: Operation) -> tuple[int, int, int]:
        finished = op.first_node + len(op.nodes_that_are("completed", "failed", "skipped"))
        return op.tokens, op.overflows, finished

    def distance(op: Operation) -> int:
        return sum(_STEPS_TO_A_REPLY.get(effect.kind, 2) for effect in op.pending)

    if not step.committed or step.now.terminal:
        return True
    return spent(step.now) > spent(step.was) or distance(step.now) < distance(step.was)
