"""The one entry through which every effect is resolved, and what each outcome leads to."""

from onceward.model.driver import actions as a
from onceward.model.driver.scope import Pick
from onceward.model.driver.state import Code, Effect, Operation, Terminal, Turn
from onceward.model.driver.transitions import gate, workflow
from onceward.model.driver.transitions.budgets import call_provider
from onceward.model.driver.transitions.context import admit_signals, overflow
from onceward.model.driver.transitions.effects import end, give_results, publish

HOST_FAILED = Terminal("failed", "host_effect_failed")
MUST_ECHO = ("execute_tools", "evaluate_milestone", "archive_page_out", "load_payload")


def target(op: Operation, outcome: a.Resolution) -> Effect | None:
    """The pending effect that this outcome answers. A failure fits any kind (RESOLVE-1)."""
    for effect in op.pending:
        fits = isinstance(outcome, a.Failed) or effect.kind == a.kind_answered(outcome)
        if effect.id == outcome.effect and fits:
            return effect
    return None


def resolve(op: Operation, effect: Effect, outcome: a.Resolution, pick: Pick) -> Operation | Code:
    """Take the effect off the pending list, and do what its outcome leads to.

    Enforces RESOLVE-1, RESOLVE-2, SPEND-2.
    """
    if not outcome.echoes and effect.kind in MUST_ECHO and not isinstance(outcome, a.Failed):
        return "unexpected_effect_outcome"
    op = op._replace(pending=tuple(other for other in op.pending if other != effect))
    match outcome:
        case a.Reply():
            return gate.unauthorised(op, outcome, effect.tools) or take_reply(op, outcome)
        case a.Overflow():
            return overflow(op, pick)
        case a.Approval():
            approved = tuple(tool for tool in outcome.approved if tool not in outcome.denied)
            return gate.release(op, effect.tools, approved)
        case a.ToolResults():
            external = op.external + 1 if outcome.external else op.external
            op = op._replace(tokens=op.tokens + outcome.tokens, external=external)
            return gate.settle(give_results(op, len(effect.tools)))
        case a.Launched():
            return workflow.launched(op, tuple(n for n in effect.nodes if n in outcome.failed))
        case a.Verdict():
            if outcome.passed:
                op = op._replace(milestones_passed=op.milestones_passed + 1)
            done = op.milestones_passed == op.config.milestones
            return end(op, Terminal("agent", "completed")) if done else call_provider(op)
        case a.Succeeded(kind="preempt_tasks"):
            return workflow.preempted(op, effect)
        case a.Succeeded(kind="load_payload"):
            op = op._replace(external=op.external - 1, loaded="waiting")
        case a.Succeeded(kind="archive_page_out"):
            op = op._replace(paged_out=True)
    return carry_on_without(op, effect)


def carry_on_without(op: Operation, effect: Effect) -> Operation:
    """The one decision that a failure buys. Where a result only adds context, a success leads here too.

    Enforces RESOLVE-3, PENDING-3.
    """
    match effect.kind:
        case "call_provider" | "evaluate_milestone":
            return end(op, HOST_FAILED)
        case "execute_tools":
            return gate.settle(give_results(op, len(effect.tools), error=True))
        case "request_approval":
            return gate.release(op, effect.tools, approved=())
        case "spawn_tasks":
            return workflow.launched(op, failed=effect.nodes)
        case "query_memory" | "load_payload" if not op.awaited("call_provider"):
            return call_provider(op)
        case "archive_page_out" if op.retrying:
            return call_provider(op._replace(retrying=False))
    return op


def take_reply(op: Operation, reply: a.Reply) -> Operation:
    """Every reply is paid for. Unless it is the last, its calls go to the gate.

    Enforces SPEND-1, SPEND-2, SPEND-3.
    """
    turn = Turn(0 if op.final else len(reply.calls), after_load=op.loaded == "shown")
    op = admit_signals(op._replace(tokens=op.tokens + reply.tokens, overflows=0, loaded=None))
    op = op._replace(history=(*op.history, turn), truncations=op.truncations if reply.truncated else 0)
    if op.final:
        return end(op, Terminal("agent", op.final))
    if not reply.calls:
        return try_to_finish(op, reply)
    before = op.pending
    for tool in reply.calls:
        if tool in a.SYSCALLS:
            op = gate.syscall(op, tool, reply.nodes)
    if host_calls := tuple(tool for tool in reply.calls if tool not in a.SYSCALLS):
        return gate.admit(op, host_calls)
    return op if op.pending != before else call_provider(op)


def try_to_finish(op: Operation, reply: a.Reply) -> Operation:
    """A reply without calls ends the run, unless something sends the agent round again (END-3, CONTEXT-3)."""
    if reply.truncated and op.truncations < op.config.truncation_retries:
        return call_provider(op._replace(truncations=op.truncations + 1))
    if op.milestones_passed < op.config.milestones:
        return publish(op, "evaluate_milestone")
    if op.config.criteria and not op.criteria_checked:
        return call_provider(op._replace(criteria_checked=True))
    if op.signal_unseen:
        return call_provider(op)
    return end(op, Terminal("agent", "completed"))
