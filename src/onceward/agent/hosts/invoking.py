"""Calls a tool or its probe, and says what came of it. Only `ToolError` means that nothing happened."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve
from msgspec.structs import replace

from onceward.agent.hosts import memories
from onceward.agent.hosts.pending import Pending
from onceward.agent.hosts.raised import is_an_interruption
from onceward.agent.log.attachments import result_value
from onceward.agent.log.claims import Wait
from onceward.agent.log.notes import CallRef
from onceward.agent.log.wrapping import in_order
from onceward.agent.spans import logger, span
from onceward.agent.tools.tool import Tool
from onceward.kernel.authority.dimensions import parse_amounts
from onceward.kernel.authority.reports import (
    Call,
    Done,
    Failed,
    Happened,
    Report,
    report_of,
    report_of_exception,
)
from onceward.runner.functions import ToolContext, ToolError

RETRY_PAUSES = (0.1, 0.5, 2.0)  # Seconds before each further attempt at a keyed call.


async def act(
    pending: Pending,
    tool: Tool[..., Any],
    asked: CallRef,
    is_in_doubt: bool,
    call: Call,
    wait: Wait,
    *,
    key: str | None = None,
    stored: Callable[[object], object] = result_value,
) -> Report:
    """`is_in_doubt` says that an earlier attempt may have happened. `key` replaces the idempotency key."""
    context = evolve(pending.context(asked), usage=wait.usage)
    context.idempotency_key = key or context.idempotency_key
    is_keyed, process = tool.effect_class == "idempotent-keyed", os.getpid()
    pauses = iter(RETRY_PAUSES if is_keyed else ())
    while True:
        await wait.before(tool.probe if call.verb == "probe" else tool.function)
        try:
            checked = tool.check(in_order(call.effect.payload), written=asked.arguments)
            if call.verb == "probe":
                return await _probe(tool, checked, context, call, wait)
            value = await _execute(pending, tool, checked, context, call, wait)
            return report_of(call, Done(stored(value), context.usage))
        except BaseException as error:
            if is_an_interruption(error) or os.getpid() != process:  # A child that the tool forked.
                raise
            # A `ToolError` speaks for its own attempt alone (RUN-1).
            if isinstance(error, ToolError) and call.verb == "execute" and not (is_keyed and is_in_doubt):
                return report_of(call, Failed(error, context.usage))
            logger.warning("tool %s of run %r raised", tool.name, context.run_id, exc_info=error)
            report = report_of_exception(call, error, ToolError)
            if tool.effect_class == "pure":
                return report_of(call, Failed(f"The tool raised {report.error}.", context.usage))
            report = replace(report, usage=parse_amounts("usage", context.usage))
            if isinstance(error, ToolError) or (pause := next(pauses, None)) is None:
                return report
        is_in_doubt = True
        await wait.sleep(pause)
        if wait.is_overdue:
            return report


async def _probe(
    tool: Tool[..., Any], checked: Mapping[str, Any], context: ToolContext, call: Call, wait: Wait
) -> Report:
    found = await wait.finish(tool.invoke_probe(checked, context))
    if isinstance(found, Happened) and found.value is not None:
        found = Happened(result_value(await wait.finish(found.value)))
    return report_of(call, found)


async def _execute(
    pending: Pending,
    tool: Tool[..., Any],
    checked: Mapping[str, Any],
    context: ToolContext,
    call: Call,
    wait: Wait,
) -> object:
    effect_id = call.effect.id
    with span("tool", run_id=context.run_id, effect_id=effect_id, tool=tool.name, call_id=context.call_id):
        value = await wait.finish(tool.invoke(checked, context))
        if isinstance(value, memories.Memory):
            value = memories.keep(pending, effect_id, value)
    return value
