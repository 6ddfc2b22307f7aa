"""The one entry through which every effect is resolved, and what each outcome leads to."""

from onceward.model.driver import gate, workflow
from onceward.model.driver.actions import (
    INPUTS,
    RESOLUTIONS,
    Approval,
    Failed,
    Launched,
    Overflow,
    Reply,
    Resolution,
    Succeeded,
    ToolResults,
    Verdict,
    kind_answered,
)
from onceward.model.driver.budgets import call_provider
from onceward.model.driver.context import Pick, admit_signals, give_results, overflow
from onceward.model.driver.effects import end, publish
from onceward.model.driver.state import BOOK, Code, Effect, Operation, Step, Terminal, Turn

HOST_FAILED = Terminal("failed", "host_effect_failed")
MUST_ECHO = ("execute_tools", "evaluate_milestone", "archive_page_out", "load_payload")


def target(op: Operation, outcome: Resolution) -> Effect | None:
    """The pending effect that this outcome answers. A failure fits any kind (RESOLVE-1)."""
    for effect in op.pending:
        if effect.id == outcome.effect and (
            isinstance(outcome, Failed) or effect.kind == kind_answered(outcome)
        ):
            return effect
    return None


def resolve(op: Operation, effect: Effect, outcome: Resolution, pick: Pick) -> Operation | Code:
    """Take the effect off the pending list, and do what its outcome leads to.

    Enforces RESOLVE-1, RESOLVE-2, SPEND-2.
    """
    if not outcome.echoes and effect.kind in MUST_ECHO and not isinstance(outcome, Failed):
        return "unexpected_effect_outcome"
    op = op._replace(pending=tuple(other for other in op.pending if other != effect))
    match outcome:
        case Reply():
            return gate.unauthorised(op, outcome, effect.tools) or take_reply(op, outcome)
        case Overflow():
            return overflow(op, pick)
        case Approval():
            approved = tuple(tool for tool in outcome.approved if tool not in outcome.denied)
            return gate.release(op, effect.tools, approved)
        case ToolResults():
            op = op._replace(tokens=op.tokens + outcome.tokens, external=op.external + outcome.external)
            return gate.settle(give_results(op, len(effect.tools)))
        case Launched():
            return workflow.launched(op, tuple(n for n in effect.nodes if n in outcome.failed))
        case Verdict():
            op = op._replace(milestones_passed=op.milestones_passed + outcome.passed)
            done = op.milestones_passed == op.config.milestones
            return end(op, Terminal("agent", "completed")) if done else call_provider(op)
        case Succeeded(kind="preempt_tasks"):
            return workflow.preempted(op, effect)
        case Succeeded(kind="load_payload"):
            op = op._replace(external=op.external - 1, loaded="waiting")
        case Succeeded(kind="archive_page_out"):
            op = op._replace(paged_out=True)
    return carry_on_without(op, effect)


def _is_redelivery(step: Step) -> object:
    return step.answer.status == "replayed" and isinstance(step.action, Resolution) and step.action.id is None


@BOOK.rule(
    "a result is delivered again under a new input id",
    _is_redelivery,
    on=INPUTS,
    answers_for=("unexpected_effect_outcome", "pending", "effects"),
)
def resolved_once(step: Step) -> bool:
    """RESOLVE-1: An effect stays pending until one resolution, of its own kind or a failure, removes it.

    Results are delivered at least once. Taking one twice would run the next step twice.
    """
    action, staying = step.action, step.was.pending
    if not step.committed:
        return True
    if isinstance(action, Resolution):
        kind = kind_answered(action)
        named = [e for e in staying if (e.id == action.effect if action.effect else e.kind == kind)]
        if not named or not (isinstance(action, Failed) or named[0].kind == kind):
            return False
        staying = tuple(effect for effect in staying if effect not in named)
    return step.now.terminal is not None or step.now.pending == staying + step.effects


@BOOK.rule(
    "a loaded payload is not the one on record",
    lambda step: (
        step.action == Succeeded("load_payload", echoes=False)
        and step.was.awaited("load_payload") is not None
    ),
    on=RESOLUTIONS,
    answers_for=("external", "loaded"),
)
def results_echo_their_request(step: Step) -> bool:
    """RESOLVE-2: Tool results, verdicts, receipts and payloads name the call, phase or digest asked for.

    Otherwise a verdict on one phase could pass another, or any text stand in for a stored payload.
    An approval or launch report may name a stranger, who gains nothing by it.
    """
    assert isinstance(step.action, Resolution)
    receipt = isinstance(step.action, Succeeded) and step.action.kind in ("archive_page_out", "load_payload")
    matched = receipt or isinstance(step.action, ToolResults | Verdict)
    return step.action.echoes or not (matched and step.committed)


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


@BOOK.rule(
    "a failure says that it may be retried, and the operation goes on without it",
    lambda step: isinstance(step.action, Failed) and step.action.retryable and step.effects,
    on=(Failed,),
)
def a_failure_buys_one_decision(step: Step) -> bool:
    """RESOLVE-3: A failure buys one decision, and its intent is never published again.

    The effect may have happened before it failed. Only the host can know whether a retry is safe.
    """
    failed = next((effect for effect in step.was.pending if effect not in step.now.pending), None)
    if not step.committed or step.now.terminal:
        return True
    if failed is None or failed.kind in ("call_provider", "evaluate_milestone"):
        return False
    again = step.published(failed.kind)
    return again is None or (failed.kind == "spawn_tasks" and not set(again.nodes) & set(failed.nodes))


def take_reply(op: Operation, reply: Reply) -> Operation:
    """Every reply is paid for. Unless it is the last, its calls go to the gate.

    Enforces SPEND-1, SPEND-2, SPEND-3.
    """
    turn = Turn(0 if op.final else len(reply.calls), after_load=op.loaded == "shown")
    op = admit_signals(op._replace(tokens=op.tokens + reply.tokens, overflows=0, loaded=None))
    op = op._replace(
        history=(*op.history, turn),
        truncations=op.truncations if reply.truncated else 0,
    )
    if op.final:
        return end(op, Terminal("agent", op.final))
    if not reply.calls:
        return try_to_finish(op, reply)
    before = op.pending
    for tool in reply.calls:
        if tool in gate.SYSCALLS:
            op = gate.syscall(op, tool, reply.nodes)
    if host_calls := tuple(tool for tool in reply.calls if tool not in gate.SYSCALLS):
        return gate.admit(op, host_calls)
    return op if op.pending != before else call_provider(op)


def try_to_finish(op: Operation, reply: Reply) -> Operation:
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


@BOOK.rule(
    "the last of several milestones is passed",
    lambda step: step.now.terminal == Terminal("agent", "completed") and step.now.milestones_passed > 1,
    on=(Reply, Verdict),
    answers_for=("milestones_passed", "criteria_checked", "truncations"),
)
def completion_is_earned(step: Step) -> bool:
    """END-3: An agent completes only by passing its last milestone or, having none, after its self-check.

    `completed` is what a caller trusts; the agent's own word is not enough where more was asked for.
    """
    was, action = step.was, step.action
    if not step.committed or step.now.terminal != Terminal("agent", "completed"):
        return True
    if isinstance(action, Verdict):
        return action.passed and was.milestones_passed + 1 == was.config.milestones
    return not was.config.milestones and was.criteria_checked == was.config.criteria
