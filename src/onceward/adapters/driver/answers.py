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


def planned(number: int, step: Any, offered: Collection[str] | None = None) -> model.Planned:
    """A step that is not rendered does not say which tools its provider call has, so it needs `offered`."""
    return model.Planned(
        number,
        getattr(step, "root_kind", None),
        focus(getattr(step, "focus", None)),
        tuple([effect(published, offered) for published in effects_of(step)]),
        terminal(getattr(step.disposition, "terminal", None)),
    )


def effects_of(step: Any) -> Sequence[Any]:
    return getattr(step.disposition, "effects", ())


def effect(published: Any, offered: Collection[str] | None) -> model.Effect:
    body, number = published.effect, effect_id(published.effect_id)
    match kind := body.kind:
        case "call_provider":
            names = [tool.name for tool in getattr(body, "tools", ())] if offered is None else offered
            return model.Effect(number, kind, _offer(tuple(names)))
        case "execute_tools":
            return model.Effect(number, kind, tools(body.calls))
        case "request_approval":
            return model.Effect(number, kind, tools(body.requests))
        case "spawn_tasks":
            return model.Effect(number, kind, nodes=_nodes(body.tasks))
        case "preempt_tasks":
            return model.Effect(number, kind, nodes=_nodes(body.attempts))
    return model.Effect(number, kind)


@cache
def effect_id(text: str) -> EffectId:
    step, place = text.removeprefix(f"{OPERATION}:step:").split(":effect:")
    return int(step), int(place)


def tools(calls: Iterable[Any]) -> tuple[Tool, ...]:
    return tuple([call.call_id.partition(":")[2] for call in calls])


def focus(wire: Any) -> model.Focus | None:
    if hasattr(wire, "workflow_id"):
        since = int(wire.workflow_id.removeprefix(f"{OPERATION}:workflow:"))
        return model.Focus("workflow", since, getattr(wire, "parent_task_id", None) == ROOT_TASK_ID)
    return None if wire is None else model.Focus("agent")


def terminal(wire: Any) -> model.Terminal | None:
    if wire is None:
        return None
    match kind := wire.kind:
        case "agent":
            return model.Terminal(kind, wire.result.termination)
        case "workflow":
            return model.Terminal(kind, wire.outcome.status)
        case "failed":
            return model.Terminal(kind, wire.failure.code)
    return model.Terminal(kind, wire.reason)


@cache
def _offer(names: tuple[str, ...]) -> tuple[Tool, ...]:
    offerable = (tool for tool in TOOL_NAMES if tool not in ("garbled", "twin"))
    return tuple(tool for tool in offerable if TOOL_NAMES[tool] in names)


def _nodes(tasks: Iterable[Any]) -> tuple[int, ...]:
    return tuple(sorted(int(task.task_id.removeprefix("wf-node")) for task in tasks))
