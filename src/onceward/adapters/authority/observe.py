"""What the kernel holds and answers, in the model's terms."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from onceward.adapters.authority import bindings, explanations, translate
from onceward.adapters.authority.translate import SUBJECT
from onceward.kernel.authority import journal, records
from onceward.kernel.authority.dimensions import DIMENSIONS, Amounts
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.results import NotStored, Result, value_of
from onceward.kernel.authority.state import Entry, Subject
from onceward.kernel.authority.views import EffectStatus
from onceward.kernel.errors import Refused, StoreError
from onceward.model.authority import state as model
from onceward.model.authority import values
from onceward.model.authority.step import Step
from onceward.model.authority.values import Table
from onceward.runner.status import Status
from onceward.stores.authority import PREFIX, AuthorityStore

Fences = Mapping[int, str]  # The writer behind each ticket whose run has not ended.

# A completed entry keeps only a digest of its payload. This leads back from it.
_payloads: dict[bytes, str] = {}


@lru_cache(4096)
def expect(operation: model.Operation) -> None:
    bindings.check_holds_what_was_given(operation)
    for effect in operation.effects:
        _payloads[translate.effect(effect).work.fingerprint] = effect.payload


def subject(store: AuthorityStore, effect_ids: Iterable[str], fences: Fences) -> model.Subject:
    snapshot = store.snapshot(SUBJECT, lambda _: (list(effect_ids), None))
    draft, charter = journal.open_draft(snapshot), snapshot.subject.charter
    entries = {**snapshot.entries, **dict(snapshot.subject.open.items()), **draft.entries}
    return model.Subject(
        Table({name: node(draft, name, fences) for name in draft.subject.nodes}),
        limits(charter.limits, "subject"),
        model.Canon(Table(charter.canon.openspec), charter.canon.git_candidate),
        Table({effect_id: _scripted_entry(it, fences) for effect_id, it in entries.items()}),
        draft.ended is not None,
    )


def limits(stored: Amounts, whose: str) -> model.Limits:
    return Table({name: stored.get(name) for name, it in DIMENSIONS.items() if it.whose == whose})


def node(draft: Draft, name: str, fences: Fences) -> model.Node:
    plan, state, ledger, fence = (
        draft.subject.plans[name],
        draft.node(name),
        draft.ledger(name),
        draft.fence(name),
    )
    why = ledger.failure
    return model.Node(
        limits(plan.limits, "node"),
        plan.allowed_paths,
        state.phase,
        frozenset(state.causes),
        values.Amounts(state.charged),
        None if fence is None else fences.get(fence, "a run that has ended"),
        ledger.breached,
        values.Amounts(ledger.carry),
        model.Failure(model.Refusal(why.code, why.dimension), frozenset(ledger.causes)) if why else None,
        ledger.new_results,
    )


def _scripted_entry(it: Entry, fences: Fences) -> model.Entry:
    explanations.check_entry(it)
    payload = (
        msgspec.json.decode(it.payload) if it.unresolved else _payloads.get(it.fingerprint, "unheard of")
    )
    return entry(it, fences, payload, _value(value_of(it)))


def entry(it: Entry, fences: Fences, payload: str, value: str | None) -> model.Entry:
    """The model has only text for payloads and values, so the caller says what stands for them."""
    return model.Entry(
        it.node,
        it.effect_class,
        (it.kind, payload),
        it.status,
        None if it.fence is None else fences.get(it.fence),
        values.Amounts(it.hold),
        min(it.unanswered, 2),
        value,
        it.paths,
        it.changed,
        it.status == "completed" and it.advanced,
        it.event is not None,
        frozenset(it.decided),
        it.flagged,
        it.compensation,
    )


def standing(store: AuthorityStore, held: Subject, permit: Permit) -> Any:
    if store.backend.find(PREFIX + SUBJECT, records.permit_key(permit.permit_id), held.position):
        return "spent"
    return "fresh" if permit.expected_revision == held.head.revision else "stale"


def refusal(error: Refused | StoreError) -> model.Answer:
    explanations.check_error(error)
    return model.Answer(
        "blocked", error.code, getattr(error, "dimension", None), getattr(error, "budget_code", None)
    )


def result(
    it: Result, permit: Permit | None, before: Subject, after: Subject, first: Result | None
) -> model.Answer:
    """`first` is the result of the run that spent this permit, if one has."""
    committed, receipt = after.head != before.head, it.operation_receipt
    kind: Any = None
    if receipt and first and not committed:
        kind = "first" if it == first else "wrong"
    elif receipt and permit:
        said = receipt.permit_id, receipt.subject_id, receipt.operation, receipt.revision, receipt.outcome
        true = permit.permit_id, SUBJECT, permit.operation, after.head.revision, it.outcome
        whole = (after.position, after.head.commits) == (before.position + 1, before.head.commits + 1)
        whole &= (receipt.schema_version, receipt.kind) == (
            1,
            "operation-receipt/v1",
        ) and permit.permit_id in receipt.receipt_id
        kind = "new" if committed and said == true and whole else "wrong"
    if (
        permit
        and kind != "first"
        and (it.revision, it.operation_permit_id) != (after.head.revision, permit.permit_id)
    ):
        kind = "wrong"
    explanations.check_explained(it.code, it.detail, it.dimension, it.budget_code)
    values = Table({effect_id: _value(value) for effect_id, value in it.values.items()})
    return model.Answer(it.outcome, it.code, it.dimension, it.budget_code, committed, kind, values)


def check_permit(it: Permit, operation: model.Operation) -> None:
    said = it.schema_version, it.kind, it.domain, it.operation, it.subject_id, it.budget_ref, it.single_use
    true = 1, "operation-permit/v1", "lifecycle", operation.name, SUBJECT, f"{SUBJECT}:{operation.node}", True
    if said != true or {Permit.from_json(msgspec.to_builtins(it)), Permit.from_json(it.to_json())} != {it}:
        raise AssertionError(f"the permit is malformed: {it}")


def view(status: Status) -> model.View:
    nodes, effects = dict(status.nodes), dict(status.effects)
    return model.View(
        tuple((it.operation, it.node or "", it.effect_id or "") for it in status.offers),
        Table({name: node.phase for name, node in nodes.items()}),
        Table(
            {
                "": _stored_limits(status.limits),
                **{name: _stored_limits(it.limits) for name, it in nodes.items()},
            }
        ),
        Table({"": _stored(status.used), **{name: _stored(node.used) for name, node in nodes.items()}}),
        Table({"": _stored(status.held), **{name: _stored(node.held) for name, node in nodes.items()}}),
        Table({name: _stored(node.carry_over) for name, node in nodes.items()}),
        Table({effect_id: effect.status for effect_id, effect in effects.items()}),
        Table({name: (frozenset(it.causes), it.exhausted, it.in_flight) for name, it in nodes.items()}),
        Table({effect_id: _effect_details(it) for effect_id, it in effects.items()}),
    )


def _effect_details(it: EffectStatus) -> tuple[object, ...]:
    explanations.check_reason(it.status, it.error)
    in_doubt = it.payload if it.status in ("started", "unknown") else None
    zero_delta = it.event == "zero-delta-attempt"
    return (
        it.node,
        it.kind,
        it.effect_class,
        in_doubt,
        _value(it.value),
        zero_delta,
        it.flagged,
        it.compensation,
    )


def _value(value: Any) -> Any:
    return translate.UNSTORABLE if isinstance(value, NotStored) and "value is nan" in value.reason else value


def _stored(shown: Mapping[str, float]) -> values.Amounts:
    return values.Amounts(
        {name: round(amount * DIMENSIONS[name].scale) for name, amount in shown.items() if amount}
    )


def _stored_limits(shown: Mapping[str, float | None]) -> model.Limits:
    return Table(
        {name: None if it is None else round(it * DIMENSIONS[name].scale) for name, it in shown.items()}
    )


def first_unlike(expected: model.Answer, answers: Iterable[model.Answer]) -> model.Answer:
    """One action of the model may stand for many attempts, and each must get the model's answer."""
    first, *rest = answers
    return next((it for it in rest if it != expected), first)


def as_taken(step: Step, answer: model.Answer, held: model.Subject, standings: Mapping[str, Any]) -> Step:
    """The model's step, with all that the kernel has to say about it put in."""
    after, writers = step.after, step.after.writers
    for name, (permit, attempt) in writers.items():
        if permit and name in standings and standings[name] != permit.standing:
            writers = writers.put(name, model.Writer(permit._replace(standing=standings[name]), attempt))
    if writers is after.writers and answer == step.answer and (held is step.new or held == step.new):
        return step
    return Step.of(step.before, step.action, answer, model.World(held, writers, after.readers))
