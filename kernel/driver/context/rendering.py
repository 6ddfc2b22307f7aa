"""The prompt of a provider call, derived from the state that its step left behind."""

from msgspec.structs import replace

from onceward.kernel.digests import canonical
from onceward.kernel.driver.configuration import stated
from onceward.kernel.driver.state import OperationState
from onceward.kernel.driver.syscall_tools import describe_tool
from onceward.kernel.driver.wire.steps import (
    CallProvider,
    PlannedStep,
    PublishedEffect,
    Publishes,
    RenderedContext,
)
from onceward.kernel.driver.wire.work import Turn


def calls_provider(step: PlannedStep) -> bool:
    return any(isinstance(published.effect, CallProvider) for published in step.effects)


def render_step(step: PlannedStep, state: OperationState) -> PlannedStep:
    effects = tuple([render_effect(published, state) for published in step.effects])
    return replace(step, disposition=Publishes(effects))


def render_effect(published: PublishedEffect, state: OperationState) -> PublishedEffect:
    if not isinstance(published.effect, CallProvider):
        return published
    facts = sorted(state.facts.values(), key=lambda fact: (not fact.pinned, fact.order))
    context = RenderedContext(
        "\n\n".join([fact.text for fact in facts]),
        tuple([entry.turn for entry in state.history]),
        Turn("user", _task_state(state)),
    )
    catalog = {tool.name: tool for tool in state.config.tool_catalog}
    tools = tuple([describe_tool(name, catalog.get(name), state.config) for name in state.offered])
    return replace(published, effect=CallProvider(context, tools))


def _task_state(state: OperationState) -> str:
    brief = state.brief
    lines = [f"Goal: {brief.goal}", *(f"Criterion: {criterion}" for criterion in brief.criteria)]
    lines += [f"{name}: {canonical(value).decode()}" for name, value in stated(brief.notes).items()]
    lines += [f"Active skill: {skill.name}" for skill in state.skills]
    if state.progress.closing is not None:
        lines.append(f"The run is ending ({state.progress.closing}). Give your final answer now.")
    return "\n".join(lines)
