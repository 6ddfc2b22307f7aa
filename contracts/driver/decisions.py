"""The driver's pure decisions: what each must satisfy, and that it equals the model's.

Each function calls the kernel. Its conditions put the model in the same position, let it take the step,
and read the decision off the result. CrossHair walks every path once for each `ensure`, so each has one.
"""

from typing import Any, get_args

from icontract import ensure, require

from onceward.contracts.registry import contract
from onceward.kernel.driver import decisions
from onceward.model.driver.actions import Kind, Reply, Signal
from onceward.model.driver.state import Config, Effect, Focus, Node, Operation, Turn
from onceward.model.driver.transitions import budgets, context, gate, resolution, workflow

KINDS = get_args(Kind)
URGENCIES: tuple[Any, ...] = ("normal", "high", "critical")
VERDICTS: tuple[Any, ...] = ("allow", "ask_user", "deny")
PRECEDENTS = get_args(decisions.Precedent)
RUNGS = get_args(decisions.Rung)
AGENT = Operation(Config(), steps=2, phase="running", root="agent", focus=Focus("agent"))


# The transaction.


@contract("STEP-3", "STEP-4", "END-2", "RESOLVE-1", "REBUILD-2")
@require(lambda same_id, cancel, resolved: 0 <= same_id < 3 and 0 <= cancel < 3 and 0 <= resolved < 3)
@ensure(
    lambda own, same_id, regressed, cancel, legal, resolved, expected, full, result: (
        (result == "plan")
        == (own & (same_id + cancel + resolved == 0) & (regressed < 1) & legal & expected & (full < 1))
        and (result == "replay_input") == (own & (same_id == 1))
    )
)
def only_a_new_timely_legal_input_is_planned(
    own: bool,
    same_id: int,
    regressed: bool,
    cancel: int,
    legal: bool,
    resolved: int,
    expected: bool,
    full: bool,
) -> str:
    return decisions.admission(
        own,
        True,
        PRECEDENTS[same_id],
        regressed,
        PRECEDENTS[cancel],
        legal,
        PRECEDENTS[resolved],
        expected,
        full,
    )


# Budgets and the gate.


def _model_budget(
    stuck: bool, turns: int, max_turns: int, tokens: int, max_tokens: int, now: int, deadline: int | None
) -> str | None:
    config, final = Config(max_turns, max_tokens), "no_progress" if stuck else None
    op = AGENT._replace(config=config, final=final, turns=turns, tokens=tokens, clock=now, deadline=deadline)
    return budgets.call_provider(op).final


@contract("SPEND-1")
@ensure(
    lambda stuck, turns, max_turns, tokens, max_tokens, now, deadline, result: (
        result == _model_budget(stuck, turns, max_turns, tokens, max_tokens, now, deadline)
    )
)
def the_budget_check_equals_the_model(
    stuck: bool, turns: int, max_turns: int, tokens: int, max_tokens: int, now: int, deadline: int | None
) -> str | None:
    earlier: Any = "no_progress" if stuck else None
    return decisions.budget_verdict(earlier, turns, max_turns, tokens, max_tokens, now, deadline)


def _model_fuse(streak: int, deny_after: int, stop_after: int) -> str:
    config = Config(deny_repeats=deny_after, stop_repeats=stop_after)
    op = AGENT._replace(config=config, batch=("allowed",), repeats=streak - 1, history=(Turn(1),))
    after = gate.admit(op, ("allowed",))
    return "terminate" if after.final else "pass" if after.awaited("execute_tools") else "deny"


@contract("GATE-2")
@require(lambda deny_after, stop_after: 0 < deny_after < stop_after)
@ensure(
    lambda on, streak, deny_after, stop_after, result: (
        result == (_model_fuse(streak, deny_after, stop_after) if on else "pass")
    )
)
def the_fuse_equals_the_model(on: bool, streak: int, deny_after: int, stop_after: int) -> str:
    return decisions.fuse_verdict(on, streak, deny_after, stop_after)


def _model_gate(offered: bool, vetoed: bool, rule: int | None, default: int) -> str:
    if offered and vetoed:
        return gate.verdict(AGENT, "vetoed")
    op = AGENT._replace(policy=VERDICTS[default if rule is None else rule])
    return gate.verdict(op, "allowed" if offered else "hidden")


@contract("GATE-1")
@require(lambda rule, default: (rule is None or 0 <= rule < 3) and 0 <= default < 3)
@ensure(lambda offered, vetoed, rule, default, result: result == _model_gate(offered, vetoed, rule, default))
def the_gate_equals_the_model(offered: bool, vetoed: bool, rule: int | None, default: int) -> str:
    return decisions.gate_outcome(
        offered, vetoed, None if rule is None else VERDICTS[rule], VERDICTS[default]
    )


# What follows a result.


def _model_finish(truncated: bool, used: int, allowed: int, phase: bool, criteria: bool, signal: bool) -> str:
    config = Config(truncation_retries=allowed, milestones=1 if phase else 0, criteria=criteria)
    op = AGENT._replace(config=config, truncations=used, signal_unseen=signal)
    after = resolution.try_to_finish(op, Reply(truncated=truncated))
    if after.terminal or after.awaited("evaluate_milestone"):
        return "complete" if after.terminal else "evaluate_milestone"
    if after.truncations > used:
        return "continue_output"
    return "check_criteria" if after.criteria_checked else "show_signal"


@contract("END-3", "CONTEXT-3")
@ensure(
    lambda truncated, used, allowed, phase, criteria, signal, result: (
        result == _model_finish(truncated, used, allowed, phase, criteria, signal)
    )
)
def a_plain_reply_equals_the_model(
    truncated: bool, used: int, allowed: int, phase: bool, criteria: bool, signal: bool
) -> str:
    return decisions.after_plain_reply(truncated, used, allowed, phase, criteria, signal)


def _model_failure(kind: Kind) -> str:
    """Fail one effect of an operation that is in the middle of everything, and see what gives."""
    nodes = (Node((), "live"), Node((), "live"))
    history = (Turn(1),) if kind in ("execute_tools", "request_approval") else ()
    op = AGENT._replace(history=history, held=("asked",), nodes=nodes, retrying=kind == "archive_page_out")
    after = resolution.carry_on_without(op, Effect((1, 0), kind, ("asked",), (0,)))
    signs = {
        "fail_operation": after.terminal,
        "deny_calls": not after.held,
        "fail_calls": after.turns,
        "fail_launches": after.nodes_that_are("failed"),
        "drop_archive": after.retrying != op.retrying,
        "resume": after.pending,
    }
    return next((decision for decision, seen in signs.items() if seen), "nothing")


@contract("RESOLVE-3")
@require(lambda kind: 0 <= kind < len(KINDS))
@ensure(lambda kind, result: result == _model_failure(KINDS[kind]))
def a_failure_equals_the_model(kind: int) -> str:
    return decisions.failure_decision(KINDS[kind])


# The context.


@contract("CONTEXT-2")
@require(lambda tokens, more, window, floor: tokens >= 0 and more >= 0 and window > 0 and floor >= 0)
@ensure(
    lambda tokens, window, floor, result: (
        result[0] <= result[1]
        and (result[0] == 0 or (tokens > floor and 2 * tokens > window))
        and (tokens < window + floor or RUNGS[result[0]] == RUNGS[-1])
    )
)
def pressure_climbs_the_ladder(tokens: int, more: int, window: int, floor: int) -> tuple[int, int]:
    """More pressure never means a lower rung, and no rung fires again before the context has regrown."""
    return (
        RUNGS.index(decisions.pressure_rung(tokens, window, floor)),
        RUNGS.index(decisions.pressure_rung(tokens + more, window, floor)),
    )


def _model_signal(urgency: int, children: bool) -> str:
    op = AGENT._replace(nodes=(Node((), "live"),) if children else ())
    after = context.signal(op, Signal(URGENCIES[urgency]))
    return "preempt" if after.pending else "queue" if after.signal_queued else "enter"


@contract("CONTEXT-3")
@require(lambda urgency: 0 <= urgency < 3)
@ensure(lambda urgency, children, result: result == _model_signal(urgency, children))
def a_signal_equals_the_model(urgency: int, children: bool) -> str:
    return decisions.signal_route(URGENCIES[urgency], False, children, False)


# Workflows.


def _model_launch(live: int, max_live: int, launched: int, max_launched: int) -> str:
    """One child stands for all that are live, with the cap moved to match."""
    config = Config(max_live=max_live - live + 1, max_launches=max_launched)
    op = AGENT._replace(config=config, launches=launched, nodes=(Node((), "live"), Node(())))
    return {"waiting": "wait", "live": "launch", "failed": "fail"}[workflow.schedule(op).nodes[1].status]


@contract("TASK-1")
@ensure(
    lambda live, max_live, launched, max_launched, result: (
        result == _model_launch(live, max_live, launched, max_launched)
    )
)
def a_launch_equals_the_model(live: int, max_live: int, launched: int, max_launched: int) -> str:
    return decisions.launch_verdict(live, max_live, launched, max_launched)


def _model_focus(agent_root: bool, on_workflow: bool, workflow_live: bool) -> str:
    op = AGENT._replace(root="agent" if agent_root else "workflow")
    if on_workflow:
        op = workflow.add_nodes(op._replace(steps=1), ((),))._replace(steps=2)
    after = workflow.add_nodes(op, ((),)) if workflow_live else workflow.close(op, "completed")
    return "stay" if after.focus == op.focus else "enter" if after.nodes else "leave"


@contract("FOCUS-2")
@ensure(
    lambda agent_root, on_workflow, workflow_live, result: (
        result == _model_focus(agent_root, on_workflow, workflow_live)
    )
)
def the_focus_equals_the_model(agent_root: bool, on_workflow: bool, workflow_live: bool) -> str:
    return decisions.focus_move(agent_root, on_workflow, workflow_live)
