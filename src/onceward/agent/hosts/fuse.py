"""Stops a model that keeps making the same calls, and learns nothing by it."""

from collections.abc import Sequence

from onceward.agent.hosts.pending import Pending
from onceward.agent.log.batches import ALREADY_RAN
from onceward.agent.log.wrapping import as_asked, newest_first, refused
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.decisions import fuse_verdict
from onceward.kernel.driver.wire.config import RepeatFuse
from onceward.kernel.driver.wire.work import ToolCall

BLOWN = "Not run: the same calls keep being repeated, and bring nothing new."
_LIMITS = RepeatFuse()


def fused(pending: Pending, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    streak = _streak(pending.state, calls)
    verdict = fuse_verdict(
        pending.definition.repeat_fuse, streak, _LIMITS.deny_after, _LIMITS.terminate_after
    )
    if verdict == "pass":
        return calls
    if verdict == "terminate":
        pending.ask_for_the_final_answer("no_progress")
    return tuple(refused(it.id, it.name, it.arguments, BLOWN) for it in map(as_asked, calls))


def _streak(state: OperationState, calls: Sequence[ToolCall]) -> int:
    """How often in a row this batch was asked for, this time included, since its results last changed."""
    streak, results, latest = 1, dict[str | None, str](), dict[int, str]()
    for entry in newest_first(state):
        turn = entry.turn
        if turn.role == "tool":
            results[turn.tool_call_id] = turn.content.removeprefix(ALREADY_RAN)
        elif turn.role == "assistant":
            if streak == _LIMITS.terminate_after or _meaning(turn.tool_calls) != _meaning(calls):
                break
            for at, call in enumerate(turn.tool_calls):
                result = results.get(call.call_id, BLOWN)
                if result != BLOWN and latest.setdefault(at, result) != result:
                    return streak
            streak += 1
    return streak


def _meaning(calls: Sequence[ToolCall]) -> list[tuple[str, object]]:
    return [(it.name, it.arguments) for it in map(as_asked, calls)]
