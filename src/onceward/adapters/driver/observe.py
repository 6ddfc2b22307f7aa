"""The kernel's state and steps, in the model's terms."""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import takewhile
from typing import Any, Literal, get_args

from onceward.adapters.driver.envelopes import OPERATION, TOOL_NAMES
from onceward.kernel.driver import ROOT_TASK_ID, OperationState, PlannedStep
from onceward.kernel.driver.decisions import Lifecycle
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.wire import steps
from onceward.model.driver import state as model
from onceward.model.driver.actions import EffectId, Tool

_LIFECYCLES = get_args(Lifecycle)


def lifecycle_after(terminal_kind: str) -> str:
    return "completed" if terminal_kind in ("agent", "workflow") else terminal_kind


def operation(state: OperationState, like: model.Operation) -> model.Operation:
    """`like` supplies what the kernel holds only in another form: `config`, `batch` and `once_used`."""
    head, progress = state.head, state.progress
    archives = sum(":page-out:" in handle for handle in state.handles)
    phase: Any = head.lifecycle if head.lifecycle in _LIFECYCLES else None
    if head.terminal:
        phase = "ended" if phase == lifecycle_after(head.terminal.kind) else head.lifecycle
    return model.Operation(
        config=like.config,
        steps=head.next_step,
        clock=head.clock_ms,
        phase=phase,
        root=head.root_kind,
        focus=_focus(head.focus),
        pending=tuple([_effect(published, state.offered) for published in head.pending]),
        terminal=_terminal(head.terminal),
        turns=progress.turns,
        tokens=progress.tokens,
        deadline=progress.deadline_ms,
        final=progress.closing,
        overflows=progress.overflows,
        truncations=progress.continuations,
        criteria_checked=progress.criteria_checked,
        milestones_passed=progress.phases_passed,
        policy=state.config.governance_policy.default_action if progress.policy_revision else None,
        revision=progress.policy_revision,
        batch=like.batch,
        repeats=progress.streak,
        held=_tools(state.held),
        once_used=like.once_used,
        history=_turns(state.history),
        retrying=progress.awaiting_archive,
        external=len(state.handles) - archives,
        loaded=_loaded(state),
        paged_out=archives > 0,
        signal_queued=bool(state.queued_signals),
        signal_unseen=progress.signal_unseen,
        nodes=tuple([_node(state, number) for number in sorted(state.tasks.nodes)]),
        first_node=progress.next_node - len(state.tasks.nodes),
        launches=progress.launched,
    )


def planned(number: int, step: PlannedStep, offered: Collection[str]) -> model.Planned:
    effects = tuple([_effect(published, offered) for published in step.effects])
    return model.Planned(number, step.root_kind, _focus(step.focus), effects, _terminal(step.terminal))


def offered_in(rendered: PlannedStep) -> tuple[str, ...]:
    calls = (it.effect for it in rendered.effects if isinstance(it.effect, steps.CallProvider))
    return tuple([tool.name for call in calls for tool in call.tools])


def _effect(published: steps.PublishedEffect, offered: Collection[str]) -> model.Effect:
    kind: Any = published.effect.kind
    effect_id = _effect_id(published.effect_id)
    match published.effect:
        case steps.CallProvider():
            return model.Effect(effect_id, kind, _offer(tuple(offered)))
        case steps.ExecuteTools(calls=calls) | steps.RequestApproval(requests=calls):
            return model.Effect(effect_id, kind, _tools(calls))
        case steps.SpawnTasks(tasks=tasks) | steps.PreemptTasks(attempts=tasks):
            nodes = tuple(sorted(int(task.task_id.removeprefix("wf-node")) for task in tasks))
            return model.Effect(effect_id, kind, nodes=nodes)
    return model.Effect(effect_id, kind)


@cache
def _effect_id(text: str) -> EffectId:
    step, place = text.removeprefix(f"{OPERATION}:step:").split(":effect:")
    return int(step), int(place)


@cache
def _offer(names: tuple[str, ...]) -> tuple[Tool, ...]:
    return tuple(
        tool for tool, name in TOOL_NAMES.items() if name in names and tool not in ("garbled", "twin")
    )


def _tools(calls: Iterable[Any]) -> tuple[Tool, ...]:
    return tuple([call.call_id.partition(":")[2] for call in calls])


def _focus(focus: steps.Focus | None) -> model.Focus | None:
    if isinstance(focus, steps.WorkflowController):
        since = int(focus.workflow_id.removeprefix(f"{OPERATION}:workflow:"))
        return model.Focus("workflow", since, focus.parent_task_id == ROOT_TASK_ID)
    return None if focus is None else model.Focus("agent")


def _terminal(terminal: steps.Terminal | None) -> model.Terminal | None:
    match terminal:
        case steps.AgentTerminal():
            return model.Terminal("agent", terminal.result.termination)
        case steps.WorkflowTerminal():
            return model.Terminal("workflow", terminal.outcome.status)
        case steps.CancelledTerminal():
            return model.Terminal("cancelled", terminal.reason)
        case steps.FailedTerminal():
            return model.Terminal("failed", terminal.failure.code)
    return None


def _turns(history: Iterable[Entry]) -> tuple[model.Turn, ...]:
    """A result that answers no open call of the reply before it shows as a turn with no calls."""
    turns: list[model.Turn] = []
    unanswered: list[str] = []
    loaded = False
    for entry in history:
        message = entry.turn
        if message.role == "assistant":
            unanswered = [call.call_id for call in message.tool_calls]
            turns.append(model.Turn(len(unanswered), after_load=loaded))
            loaded = False
        elif message.role != "tool":
            unanswered = []  # Providers want results straight after their calls.
            loaded |= _is_a_body(entry)
        elif message.tool_call_id in unanswered:
            unanswered.remove(message.tool_call_id)
            turn = turns[-1]
            turns[-1] = turn._replace(results=turn.results + 1, errors=turn.errors or message.is_error)
        else:
            turns.append(model.Turn(0, 1, message.is_error))
    return tuple(turns)


def _is_a_body(entry: Entry) -> bool:
    return entry.turn.role == "user" and entry.turn.content.startswith("[Full content")


def _loaded(state: OperationState) -> Literal["waiting", "shown"] | None:
    if any(map(_is_a_body, state.inbox)):
        return "waiting"
    since_the_reply = takewhile(lambda entry: entry.turn.role != "assistant", reversed([*state.history]))
    return "shown" if any(map(_is_a_body, since_the_reply)) else None


def _node(state: OperationState, number: int) -> model.Node:
    status = state.tasks.rows[number].status
    return model.Node(tuple(state.tasks.nodes[number].needs), "waiting" if status == "ready" else status)
