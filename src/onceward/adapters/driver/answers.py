"""A planned step in the model's terms.

It reads fields by their names on the wire, so it takes the kernel's own values and decoded JSON alike.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from onceward.adapters.driver.envelopes import OPERATION, TOOL_NAMES
from onceward.kernel.driver import ROOT_TASK_ID
from onceward.model.driver import state as model
from onceward.model.driver.actions import EffectId, Tool
from onceward.spec.reading import whole


def planned(number: int, step: Any, offered: Collection[str] | None = None) -> model.Planned:
    """A step that is not rendered does not say which tools its provider call has, so it needs `offered`."""
    return whole(
        model.Planned,
        number=number,
        root=getattr(step, "root_kind", None),
        focus=focus(getattr(step, "focus", None)),
        effects=tuple([effect(published, offered) for published in effects_of(step)]),
        terminal=terminal(getattr(step.disposition, "terminal", None)),
    )


def effects_of(step: Any) -> Sequence[Any]:
    return getattr(step.disposition, "effects", ())


def effect(published: Any, offered: Collection[str] | None) -> model.Effect:
    body = published.effect
    calls: tuple[Tool, ...] = ()
    nodes: tuple[int, ...] = ()
    match body.kind:
        case "call_provider":
            names = [tool.name for tool in getattr(body, "tools", ())] if offered is None else offered
            calls = _offer(tuple(names))
        case "execute_tools":
            calls = tools(body.calls)
        case "request_approval":
            calls = tools(body.requests)
        case "spawn_tasks":
            nodes = _nodes(body.tasks)
        case "preempt_tasks":
            nodes = _nodes(body.attempts)
    return whole(model.Effect, id=effect_id(published.effect_id), kind=body.kind, tools=calls, nodes=nodes)


@cache
def effect_id(text: str) -> EffectId:
    step, place = text.removeprefix(f"{OPERATION}:step:").split(":effect:")
    return int(step), int(place)


def tools(calls: Iterable[Any]) -> tuple[Tool, ...]:
    return tuple([call.call_id.partition(":")[2] for call in calls])


def focus(wire: Any) -> model.Focus | None:
    if hasattr(wire, "workflow_id"):
        since = int(wire.workflow_id.removeprefix(f"{OPERATION}:workflow:"))
        nested = getattr(wire, "parent_task_id", None) == ROOT_TASK_ID
        return whole(model.Focus, on="workflow", since=since, nested=nested)
    return None if wire is None else model.Focus("agent")


def terminal(wire: Any) -> model.Terminal | None:
    if wire is None:
        return None
    match wire.kind:
        case "agent":
            reason = wire.result.termination
        case "workflow":
            reason = wire.outcome.status
        case "failed":
            reason = wire.failure.code
        case _:
            reason = wire.reason
    return whole(model.Terminal, kind=wire.kind, reason=reason)


@cache
def _offer(names: tuple[str, ...]) -> tuple[Tool, ...]:
    offerable = (tool for tool in TOOL_NAMES if tool not in ("long", "alike", "garbled", "twin"))
    return tuple(tool for tool in offerable if TOOL_NAMES[tool] in names)


def _nodes(tasks: Iterable[Any]) -> tuple[int, ...]:
    return tuple(sorted(int(task.task_id.removeprefix("wf-node")) for task in tasks))
