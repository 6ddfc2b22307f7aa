"""A child's completion, and the delivery of a signal."""

from onceward.kernel.digests import canonical, digest
from onceward.kernel.driver import scheduler
from onceward.kernel.driver.context import memory
from onceward.kernel.driver.decisions import signal_route
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Declined, Rejection
from onceward.kernel.driver.reduce import requests, workflows
from onceward.kernel.driver.wire.events import ChildCompleted, DeliverSignal, Signal, TaskTarget
from onceward.kernel.driver.wire.steps import ROOT_TASK_ID


def complete_child(draft: Draft, event: ChildCompleted) -> None:
    """Only a live attempt's report counts (TASK-2)."""
    number = draft.tasks.live_number(event.task_id, event.attempt_id)
    if number is None:
        raise Rejection("invalid_authority", f"{event.attempt_id!r} is no live attempt of {event.task_id!r}")
    for request in event.parent_requests:
        try:
            requests.grant(draft, request)
        except Declined as refusal:
            draft.observe("request_refused", f"{request.kind}: {refusal}")
    if event.result.status == "completed":
        scheduler.complete_node(draft, number, event.result.output)
    else:
        scheduler.fail_node(draft, number, event.result.error or event.result.status)
    workflows.schedule(draft)


def deliver_signal(draft: Draft, delivery: DeliverSignal) -> None:
    signal = delivery.signal
    if delivery.attempt == 0:
        raise Rejection("malformed_envelope", "`attempt` counts from 1 - at `$.input.event.attempt`")
    target = signal.target.task_id if isinstance(signal.target, TaskTarget) else ROOT_TASK_ID
    if target != ROOT_TASK_ID and draft.tasks.live_number(target) is None:
        raise Rejection("invalid_authority", f"the target {target!r} is neither the root nor a live child")

    key = None if signal.dedupe_key is None else f"signal:{digest(signal.dedupe_key).hex()}"
    queue_full = len(draft.queued_signals) >= draft.config.signal_policy.queue_max
    repeated = key is not None and draft.is_used(key)
    route = signal_route(signal.urgency, repeated, bool(draft.tasks.live), queue_full)
    draft.observe("signal_routed", f"{signal.signal_id}: {route}")
    if route in ("ignore", "drop"):
        return
    if key is not None:
        draft.use(key)
    if route == "queue":
        draft.queued_signals += (_describe(signal),)
    else:
        memory.enter_signal(draft, _describe(signal))
    if route == "preempt":
        scheduler.preempt_all(draft, signal.signal_id)


def _describe(signal: Signal) -> str:
    return f"[Signal] {canonical(signal).decode()}"
