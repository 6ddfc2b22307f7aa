"""Gathers the facts on which an input is admitted, replayed or turned down before any planning."""

from collections.abc import Callable

from onceward.kernel.digests import canonical
from onceward.kernel.driver.configuration import first_breach
from onceward.kernel.driver.decisions import LEGAL_WHILE, Admission, Precedent, admission
from onceward.kernel.driver.records import CANCEL_KEY, Record, input_key, subject_key
from onceward.kernel.driver.state import Head
from onceward.kernel.driver.wire import outcomes, steps
from onceward.kernel.driver.wire.envelope import ConfigureOperation, Envelope, ResolveEffect
from onceward.kernel.driver.wire.faults import Fault, fault
from onceward.kernel.driver.wire.normalize import NormalizedInput

Lookup = Callable[[str], Record | None]

_RESULT_OF: dict[type, type] = {
    steps.CallProvider: outcomes.ProviderResult,
    steps.ExecuteTools: outcomes.ToolsResult,
    steps.RequestApproval: outcomes.ApprovalResult,
    steps.SpawnTasks: outcomes.TasksSpawned,
    steps.PreemptTasks: outcomes.TasksPreempted,
    steps.PersistMemory: outcomes.MemoryPersisted,
    steps.QueryMemory: outcomes.MemoryQueried,
    steps.ArchivePageOut: outcomes.PageOutArchived,
    steps.LoadPayload: outcomes.PayloadLoaded,
    steps.EvaluateMilestone: outcomes.MilestoneEvaluated,
}


def admit(head: Head, normalized: NormalizedInput, find: Lookup, tail_full: bool) -> Record | Fault | None:
    """The record to replay, or the fault, or None if the input is to be planned."""
    envelope, payload = normalized.envelope, normalized.envelope.input
    breach = first_breach(payload.config) if isinstance(payload, ConfigureOperation) else None
    namesake = find(input_key(envelope.input_id))
    same_id: Precedent = "none"
    if namesake is not None:
        same_id = "same" if canonical(namesake.canonical_input) == canonical(envelope) else "different"

    outcome_expected = not isinstance(payload, ResolveEffect) or _is_expected(head, payload)
    subject = subject_key(envelope)
    cancels = subject == CANCEL_KEY
    earlier = find(subject) if subject is not None and (cancels or not outcome_expected) else None
    precedent: Precedent = "none"
    if earlier is not None:
        precedent = "same" if canonical(earlier.canonical_input.input) == canonical(payload) else "different"

    verdict = admission(
        head.operation_id in (None, envelope.operation_id),
        breach is None,
        same_id,
        int(envelope.observed_at_ms) < head.clock_ms,
        precedent if cancels else "none",
        head.lifecycle in LEGAL_WHILE[payload.kind],
        "none" if cancels else precedent,
        outcome_expected,
        tail_full,
    )
    match verdict:
        case "plan":
            return None
        case "replay_input":
            return namesake
        case "replay_cancel" | "replay_resolution":
            return earlier
        case "invalid_config":
            return fault(verdict, str(breach))
    return fault(verdict, _reason(verdict, head, envelope, namesake or earlier))


def _is_expected(head: Head, resolution: ResolveEffect) -> bool:
    """Whether it answers a pending effect, in that effect's kind or with a failure (RESOLVE-1)."""
    published, outcome = head.pending_effect(resolution.effect_id), resolution.outcome
    if published is None:
        return False
    return (
        isinstance(outcome, outcomes.EffectFailed)
        or type(outcome.result) is _RESULT_OF[type(published.effect)]
    )


def _reason(verdict: Admission, head: Head, envelope: Envelope, rival: Record | None) -> str:
    payload = envelope.input
    match verdict:
        case "operation_mismatch":
            return f"this is operation {head.operation_id!r}, not {envelope.operation_id!r}"
        case "clock_regression":
            return f"observed_at_ms {envelope.observed_at_ms} is before the last committed, {head.clock_ms}"
        case "invalid_lifecycle":
            return f"{payload.kind} is not legal while the operation is {head.lifecycle}"
        case "checkpoint_required":
            return "the tail is full: store and acknowledge a checkpoint, then send the input again"
    if rival is not None:
        return f"it contradicts input {rival.input_id!r}, which was committed as step {rival.step_seq}"
    assert isinstance(payload, ResolveEffect)
    published = head.pending_effect(payload.effect_id)
    if published is None:
        return f"effect {payload.effect_id!r} is not pending"
    return f"the result is not of the kind that resolves {published.effect.kind}"
