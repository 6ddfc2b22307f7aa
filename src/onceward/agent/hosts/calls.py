"""Hosts `execute_tools`. Each call is an authority effect of its own."""

from functools import partial
from typing import Any

import msgspec

from onceward.agent.hosts import approvals, invoking, keys, paging, quotes, repeats
from onceward.agent.hosts.pending import Pending
from onceward.agent.log import batches, keyed
from onceward.agent.log.claims import Job, local_job
from onceward.agent.log.notes import CallRef
from onceward.agent.log.wrapping import WRAPPER, keeping_order, problem_of
from onceward.agent.tools.tool import Tool
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.state import Entry
from onceward.kernel.driver.wire.steps import ExecuteTools
from onceward.kernel.driver.wire.work import ToolCall


def host_tools(pending: Pending) -> None:
    batch, width = pending.published.effect, pending.definition.parallel_calls
    assert isinstance(batch, ExecuteTools)
    calls = batches.open_calls(pending.published)
    if not approvals.clear(pending, batch.calls, calls):
        return
    occupied: set[int] = set()  # Lanes keep the model's order, even past a call that is in doubt.
    for index, (sent, call) in enumerate(zip(batch.calls, calls, strict=True)):
        if (place := index % width) not in occupied:
            lane = f"{pending.operation_id}#{place}" if place else pending.operation_id
            result = pending.claims.settle(call.id, lane, partial(_job, pending, sent, call))
            if not (result or batches.skipped(pending.run, call.id)):
                occupied.add(place)
    if not occupied:
        batches.resolve_batch(pending.run, pending.operation_id, pending.published)


def _job(pending: Pending, sent: ToolCall, call: CallRef, entry: Entry | None) -> Job | None:
    """None if the call is skipped, or must wait."""
    if problem := problem_of(sent):
        return local_job(call.id, WRAPPER, problem)
    if call.tool == paging.READ_RESULT:
        return local_job(call.id, call.tool, quotes.read(pending, call))
    was_keyed = entry is not None and keyed.noted(pending.run, call.id) is not None
    own = None if was_keyed else entry  # Otherwise it is the key's log that knows.
    if batches.skipped(pending.run, call.id) or (own and batches.needs_a_ruling(own)):
        return None
    tool = pending.definition.tools.get(call.tool)
    if tool is None or (own and own.effect_class != tool.effect_class):
        pending.lacks(f"the {f'{own.effect_class} ' if own else ''}tool {call.tool}, for {call.id}")
        return None
    # A call that has been started is always sent again as it was.
    arguments = msgspec.json.decode(entry.payload) if entry else _first_arguments(pending, tool, call)
    if arguments is None:
        return None
    call = batches.as_edited(pending.run, call)
    work = Effect(call.id, tool.name, arguments, effect_class=tool.effect_class, reserve=tool.reserve)
    is_alone = not pending.path and pending.definition.parallel_calls == 1
    act = partial(invoking.act, pending, tool, call, bool(entry and entry.unresolved))
    job = Job(work, act, in_the_callers_thread=is_alone and tool.timeout is None, timeout=tool.timeout)
    return keys.under_its_key(pending, tool, call, job, entry)


def _first_arguments(pending: Pending, tool: Tool[..., Any], call: CallRef) -> Any:
    """With the defaults filled in. None for a repeat that nobody approved (RUN-6)."""
    run = pending.run
    question = batches.question_about(run, pending.state, call)
    edit = question and batches.edit_of(run, call.id)
    is_edited = bool(question and edit and edit.question == question.id)
    twins = repeats.Twins(pending, tool, batches.as_edited(run, call), question.id if question else None)
    if not twins.has(call.id):
        if first := twins.unforeseen(question, is_edited=is_edited) if question else twins.first():
            if repeats.has_run(run, first):
                batches.skip(run, call, batches.ALREADY_RAN + batches.result_of(run, first)[0], first)
            return None
        if (question is None or is_edited) and (twin := twins.earlier()):
            quotes.skip_repeat(pending, call, twin)
            return None
        twins.enter(call.id)
    if edit and is_edited:
        return edit.arguments
    return question.arguments if question else keeping_order(approvals.with_defaults(tool, call.arguments))
