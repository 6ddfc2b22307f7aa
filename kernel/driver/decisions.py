"""Each choice that the driver makes, as a function of plain values that a solver can cover in full."""

from typing import Literal

from onceward.kernel.driver.wire.scalars import Action, Termination, Urgency

Lifecycle = Literal["created", "configured", "running", "completed", "cancelled", "failed"]

LEGAL_WHILE: dict[str, tuple[Lifecycle, ...]] = {
    "configure_operation": ("created",),
    "start_operation": ("configured",),
    "resolve_effect": ("running",),
    "deliver_external_event": ("running",),
    "host_control": ("configured", "running"),
}

# How an input compares with a committed one that has its id, cancels too, or resolves the same effect.
Precedent = Literal["none", "same", "different"]
Admission = Literal[
    "plan",
    "replay_input",
    "replay_cancel",
    "replay_resolution",
    "operation_mismatch",
    "invalid_config",
    "duplicate_input_conflict",
    "clock_regression",
    "invalid_lifecycle",
    "unexpected_effect_outcome",
    "checkpoint_required",
]


def admission(
    own_operation: bool,
    config_valid: bool,
    same_id: Precedent,
    clock_regressed: bool,
    earlier_cancel: Precedent,
    legal: bool,
    earlier_resolution: Precedent,
    outcome_expected: bool,
    tail_full: bool,
) -> Admission:
    """The first check that applies decides (STEP-3, STEP-4, END-2, ROOT-1, RESOLVE-1)."""
    if not own_operation:
        return "operation_mismatch"
    if not config_valid:
        return "invalid_config"
    if same_id != "none":
        return "replay_input" if same_id == "same" else "duplicate_input_conflict"
    if clock_regressed:
        return "clock_regression"
    if earlier_cancel != "none":
        return "replay_cancel" if earlier_cancel == "same" else "duplicate_input_conflict"
    if not legal:
        return "invalid_lifecycle"
    if earlier_resolution == "same":
        return "replay_resolution"
    if earlier_resolution == "different" or not outcome_expected:
        return "unexpected_effect_outcome"
    return "checkpoint_required" if tail_full else "plan"


def tail_is_full(records: int, size: int, incoming: int, hard_records: int, hard_bytes: int) -> bool:
    """An empty tail takes any input: no checkpoint could make more room (REBUILD-2)."""
    return records > 0 and (records >= hard_records or size + incoming > hard_bytes)


def budget_verdict(
    earlier: Termination | None,
    turns: int,
    max_turns: int,
    tokens: int,
    max_tokens: int,
    now_ms: int,
    deadline_ms: int | None,
) -> Termination | None:
    """Why the next provider call is the final-answer turn, if it is. The first reason sticks (SPEND-1)."""
    if earlier is not None:
        return earlier
    if turns >= max_turns:
        return "max_turns"
    if tokens >= max_tokens:
        return "token_budget"
    if deadline_ms is not None and now_ms >= deadline_ms:
        return "deadline"
    return None


def fuse_verdict(
    enabled: bool, streak: int, deny_after: int, terminate_after: int
) -> Literal["pass", "deny", "terminate"]:
    """What a streak of identical batches leads to (GATE-2)."""
    if not enabled or streak < deny_after:
        return "pass"
    return "deny" if streak < terminate_after else "terminate"


def gate_outcome(offered: bool, vetoed: bool, first_rule: Action | None, default: Action) -> Action:
    """No rule of policy can let through a call that is vetoed or was not offered (GATE-1)."""
    if not offered or vetoed:
        return "deny"
    return default if first_rule is None else first_rule


def after_plain_reply(
    truncated: bool,
    continuations: int,
    max_continuations: int,
    phase_open: bool,
    criteria_unchecked: bool,
    signal_unseen: bool,
) -> Literal["continue_output", "evaluate_milestone", "check_criteria", "show_signal", "complete"]:
    """What follows a reply without calls, outside the final-answer turn (END-3, CONTEXT-3)."""
    if truncated and continuations < max_continuations:
        return "continue_output"
    if phase_open:
        return "evaluate_milestone"
    if criteria_unchecked:
        return "check_criteria"
    return "show_signal" if signal_unseen else "complete"


FailureDecision = Literal[
    "fail_operation", "fail_calls", "deny_calls", "fail_launches", "drop_archive", "resume", "nothing"
]


def failure_decision(effect_kind: str) -> FailureDecision:
    """The one thing a failed effect buys. It depends on nothing the host says, and is never a retry.

    Enforces RESOLVE-3.
    """
    match effect_kind:
        case "execute_tools":
            return "fail_calls"
        case "request_approval":
            return "deny_calls"
        case "spawn_tasks":
            return "fail_launches"
        case "archive_page_out":
            return "drop_archive"
        case "query_memory" | "load_payload":
            return "resume"
        case "preempt_tasks" | "persist_memory":
            return "nothing"
    return "fail_operation"


def focus_move(
    agent_root: bool, on_controller: bool, workflow_live: bool
) -> Literal["stay", "enter", "leave"]:
    """Where a step takes the focus, given whether it leaves a workflow live (FOCUS-2)."""
    if workflow_live and not on_controller:
        return "enter"
    return "leave" if agent_root and on_controller and not workflow_live else "stay"


def overflow_verdict(used: int, allowed: int, removable: bool) -> Literal["compact", "give_up"]:
    """A retry needs an attempt left and something to remove (CONTEXT-2)."""
    return "compact" if used < allowed and removable else "give_up"


Rung = Literal["none", "snip", "micro", "collapse", "auto", "renewal"]
RUNG_PERCENT: tuple[tuple[Rung, int], ...] = (
    ("renewal", 98),
    ("auto", 95),
    ("collapse", 90),
    ("micro", 80),
    ("snip", 70),
)
REGROWTH_PERCENT = 2


def pressure_rung(tokens: int, window: int, tokens_after_last: int) -> Rung:
    """The rung that the estimate has reached. None fires until the context has regrown since the last."""
    if 100 * (tokens - tokens_after_last) < REGROWTH_PERCENT * window:
        return "none"
    for rung, percent in RUNG_PERCENT:
        if 100 * tokens >= percent * window:
            return rung
    return "none"


def signal_route(
    urgency: Urgency, repeated: bool, children_live: bool, queue_full: bool
) -> Literal["ignore", "drop", "queue", "enter", "preempt"]:
    """No route interrupts the agent's own turn (CONTEXT-3)."""
    if repeated:
        return "ignore"
    if urgency == "normal":
        return "drop" if queue_full else "queue"
    return "preempt" if urgency == "critical" and children_live else "enter"


def launch_verdict(
    live: int, max_live: int | None, launched: int, max_launched: int | None
) -> Literal["wait", "fail", "launch"]:
    if max_live is not None and live >= max_live:
        return "wait"
    return "fail" if max_launched is not None and launched >= max_launched else "launch"


def node_score(longest_chain: int, descendants: int, passes_before_ready: int) -> int:
    return 1_000_000 * longest_chain + 10_000 * descendants - 1_000 * passes_before_ready


def quota_widens(current: int | None, proposed: int | None) -> bool:
    return current is not None and proposed is not None and proposed > current


def recall_count(requested: int | None, top_k: int) -> int:
    return top_k if requested is None else max(1, min(requested, top_k))
