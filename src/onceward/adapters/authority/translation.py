"""Between the model's values and the kernel's, for exploring, fuzzing and `audit` alike.

Fields are carried over by name, so most new ones need no edit here. One that has no counterpart on the other
side raises `AdapterError`, unless it is in `NOT_MODELLED`.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any, TypeVar, get_origin, get_type_hints

import attrs

from onceward.kernel.authority import reports, requests, state, views
from onceward.kernel.authority.dimensions import DIMENSIONS, shown
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.results import NotStored, Result, value_of
from onceward.kernel.digests import canonical
from onceward.kernel.errors import Refused, StoreError
from onceward.model.authority import state as model
from onceward.model.authority.actions import Scope
from onceward.model.authority.values import Amounts, Table
from onceward.runner.kernel import Kernel
from onceward.runner.status import Status
from onceward.spec.mismatch import AdapterError
from onceward.spec.reading import whole

Value = TypeVar("Value")
Fences = Mapping[int, str]  # The writer behind each ticket whose run has not ended.

SUBJECT = "the subject"
UNSTORABLE = "(not stored)"  # A report with this value returns one that JSON cannot hold.
PROBE_ANSWERS = {"happened": True, "not-happened": False, "cannot-tell": None}
# A `no-usage` report's value says in which way its usage is wrong.
BAD_USAGES: dict[str, Any] = {
    "missing": None,
    "negative": {"commands": -1},
    "not-a-number": {"wall_time_minutes": float("nan")},
    "infinite": {"tokens": float("inf")},
    "fraction": {"commands": 0.5},
    "boolean": {"commands": True},
    "unknown": {"gold": 1},
}

# The kernel's fields that the model leaves out: words, digests, and what follows from the rest.
NOT_MODELLED: dict[type, tuple[str, ...]] = {
    state.SubjectConfig: ("id", "policy"),
    state.Entry: ("payload", "queued", "error"),
    state.Ledger: ("held",),
    state.Refusal: ("detail",),
    requests.RepairScope: ("finding_ids",),
    reports.Report: ("effect_id", "verb", "error"),
    Result: ("revision", "operation_permit_id", "detail"),
    views.EffectStatus: ("error", "run"),
}

# The kernel keeps only a fingerprint of a finished effect's payload. This leads back from it.
_payloads: dict[bytes, str] = {}


class ExecutorRaisedError(Exception):
    """What a scripted executor raises."""


# From the model to the public API.


def create(kernel: Kernel, scope: Scope, **more_nodes: dict[str, Any]) -> None:
    nodes = _argument(tuple(model.NewNode(name, it, scope.allowed_paths) for name, it in scope.nodes.items()))
    canon = _argument(scope.canon._asdict())
    kernel.create(SUBJECT, nodes=nodes | more_nodes, limits=_argument(scope.limits), canon=canon)


@lru_cache(4096)
def kernel_operation(it: model.Operation) -> requests.Operation:
    return requests.Operation(it.name, **arguments(it))


def arguments(it: model.Operation) -> dict[str, Any]:
    required = requests.ARGUMENTS.get(it.name, ((), ()))[0]
    # False and 0 are real values of a required argument. Any other default means that it was not given.
    numbers = {name: value for name in required if isinstance(value := getattr(it, name, None), int)}
    return numbers | _stated(it, requests.Request, "name")


@lru_cache(4096)
def kernel_effect(it: model.Effect) -> requests.Effect:
    options = _stated(it, requests.Work, "id", "kind", "payload")
    return requests.Effect(it.id, it.kind, it.payload, **options)


def remember_payloads(it: model.Operation) -> None:
    """Each time, so that if two share a fingerprint, what is observed depends on this history alone."""
    for effect in it.effects:
        _payloads[kernel_effect(effect).work.fingerprint] = effect.payload


def perform(report: model.Report) -> Any:
    """Do what a host would do to give this report."""
    value = float("nan") if report.value == UNSTORABLE else report.value
    options = _stated(report, reports.Report, "kind", "value", "usage")
    if "paths" in options:
        options["modified_paths"] = options.pop("paths")
    match report.kind:
        case "done":
            options.pop("cause", None)
            return reports.Done(value, _argument(report.usage), **options)
        case "failed":
            options.pop("advanced", None)
            return reports.Failed("what the host said", _argument(report.usage), **options)
        case "no-usage":
            return reports.Done(report.value, BAD_USAGES[report.value or "missing"])
        case "raised":
            raise ExecutorRaisedError
        case "happened" if report.value is not None:
            return reports.Happened(value)
    return PROBE_ANSWERS.get(report.kind)


def _stated(it: Any, counterpart: Any, *passed_apart: str) -> dict[str, Any]:
    """Its fields as keyword arguments. Defaults are left to the kernel, so that they are checked too."""
    stated = {}
    for field in attrs.fields(type(it)):
        if field.name in passed_apart or (value := getattr(it, field.name)) == field.default:
            continue
        if field.name not in counterpart.__struct_fields__:
            raise _no_counterpart("model", type(it), field.name)
        stated[field.name] = _argument(value)
    return stated


def _argument(value: Any) -> Any:
    """A value of the model, as a user of the public API would write it."""
    match value:
        case model.Effect():
            return kernel_effect(value)
        case model.RepairScope():
            return _stated(value, requests.RepairScope)
        case model.Graph(fields, source, candidate_id):
            origin = {"source": source, "candidate_id": candidate_id}
            return {**fields, "derived_from": origin} if source or candidate_id else dict(fields)
        case (model.NewNode(), *_):
            return {it.name: _argument(it.limits) | _stated(it, state.Plan, "name", "limits") for it in value}
        case tuple():
            return [_argument(it) for it in value]
        case dict():
            return {
                name: shown(name, it) if name in DIMENSIONS and isinstance(it, int) else _argument(it)
                for name, it in value.items()
            }
    return value


# From the kernel to the model.


def by_name(kind: type[Value], *sources: Any, using: tuple[str, ...] = (), **worked_out: Any) -> Value:
    """A value of the model, each of whose fields is the first of that name in the kernel's `sources`.

    Those that are `worked_out` are taken as they are, and `using` names the other fields that went into them.
    """
    for name, at, convert in _plan(kind, tuple(map(type, sources)), using, tuple(worked_out)):  # type: ignore[arg-type]
        value = getattr(sources[at], name)
        worked_out[name] = convert(value) if convert else value
    return kind(**worked_out)


@cache
def _plan(
    kind: type, sources: tuple[Any, ...], using: tuple[str, ...], worked_out: tuple[str, ...]
) -> list[tuple[str, int, Any]]:
    """For each field to carry over: its name, which source has it, and the model's collection for it."""
    hints, plan = get_type_hints(kind), []
    for source in sources:
        _account_for(source, *hints, *using)
    for name, hint in hints.items():
        if name in worked_out:
            continue
        holders = [at for at, source in enumerate(sources) if name in source.__struct_fields__]
        if not holders:
            raise _no_counterpart("model", kind, name)
        collection = get_origin(hint) or hint
        plan.append((name, holders[0], collection if collection in (Table, Amounts, frozenset) else None))
    return plan


def _account_for(source: Any, *read: str) -> None:
    for name in source.__struct_fields__:
        if name not in read and name not in NOT_MODELLED.get(source, ()):
            raise _no_counterpart("kernel", source, name)


def _no_counterpart(side: str, kind: type, field: str) -> AdapterError:
    return AdapterError(
        f"the {side}'s {kind.__name__}.{field} has no counterpart; see adapters/authority/translation.py"
    )


def scripted(it: state.Entry) -> Any:
    """An entry's value, where the model's own reports gave it."""
    return returned(value_of(it))


def digested(it: state.Entry | requests.Request) -> str | None:
    """What stands for a value of a real history, which may be any JSON. The model has only text."""
    return None if it.value == state.NULL else f"JSON {sha256(it.value).hexdigest()[:16]}"


def returned(value: Any) -> Any:
    """The caller whose own executor gave the NaN gets it back."""
    return UNSTORABLE if isinstance(value, NotStored | float) else value


def payload_of(fingerprint: bytes) -> str:
    return _payloads.get(fingerprint, fingerprint.hex())


def _text(field: Any) -> Any:
    return field if field is None or isinstance(field, str) else "\0" + canonical(field).decode()


def _texts(fields: Mapping[str, Any]) -> Table[str]:
    return Table({name: _text(field) for name, field in fields.items() if field is not None})


def _limits(stored: Mapping[str, int], whose: str) -> model.Limits:
    return Table({name: stored.get(name) for name, it in DIMENSIONS.items() if it.whose == whose})


def operation(request: requests.Request) -> model.Operation:
    return by_name(
        model.Operation,
        request,
        node="" if request.name in ("stop", "escalate") else request.node,
        effects=tuple(_work(it, payload_of(it.fingerprint)) for it in request.effects),
        scope=request.scope and by_name(model.RepairScope, request.scope),
        nodes=tuple(
            by_name(model.NewNode, plan, name=name, limits=_limits(plan.limits, "node"))
            for name, plan in request.nodes.items()
        ),
        node_limits=Table({name: Table(limits) for name, limits in request.node_limits.items()}),
        value=digested(request),
        graph=None if request.graph is None else _graph(request.graph),
        claims=tuple(map(_texts, request.claims)),
    )


def _graph(fields: Mapping[str, Any]) -> model.Graph:
    origin = fields.get("derived_from")
    origin = origin if isinstance(origin, dict) else {}
    return model.Graph(_texts(fields), _text(origin.get("source")), _text(origin.get("candidate_id")))


def _work(it: requests.Work, payload: str) -> model.Effect:
    return by_name(model.Effect, it, using=("fingerprint",), payload=payload)


def call(it: reports.Call) -> model.Call:
    return whole(model.Call, verb=it.verb, effect=_work(it.effect.work, it.effect.payload))


def report(it: reports.Report, entry: state.Entry | None) -> model.Report:
    """A record holds a value once, in its entry."""
    return by_name(model.Report, it, value=entry and digested(entry))


def subject(draft: Draft, nodes: Table[model.Node], journal: Table[model.Entry]) -> model.Subject:
    charter = draft.subject.charter
    return by_name(
        model.Subject,
        charter,
        nodes=nodes,
        limits=_limits(charter.limits, "subject"),
        canon=by_name(model.Canon, charter.canon, openspec=_texts(charter.canon.openspec)),
        journal=journal,
        ended=draft.ended is not None,
    )


def node(draft: Draft, name: str, fences: Fences) -> model.Node:
    plan, ledger = draft.subject.plans[name], draft.ledger(name)
    failure = None
    if ledger.failure:
        failure = whole(
            model.Failure, why=by_name(model.Refusal, ledger.failure), causes=frozenset(ledger.causes)
        )
    return by_name(
        model.Node,
        plan,
        draft.node(name),
        ledger,
        limits=_limits(plan.limits, "node"),
        ticket=ticket(draft, name, fences),
        failure=failure,
    )


def ticket(draft: Draft, name: str, fences: Fences) -> str | None:
    return None if (fence := draft.fence(name)) is None else fences.get(fence, "a run that has ended")


def runner(it: state.Entry, fences: Fences) -> str | None:
    return None if it.fence is None else fences.get(it.fence)


def entry(it: state.Entry, fences: Fences, value: Callable[[state.Entry], str | None]) -> model.Entry:
    return by_name(
        model.Entry,
        it,
        using=("kind", "fingerprint", "fence", "stored", "event"),
        work=(it.kind, payload_of(it.fingerprint)),
        runner=runner(it, fences),
        unanswered=min(it.unanswered, 2),
        value=value(it),
        advanced=it.status == "completed" and it.advanced,
        zero_delta=it.event is not None,
    )


def refusal(error: Refused | StoreError) -> model.Answer:
    said = {name: getattr(error, name) for name in model.Answer._fields if hasattr(error, name)}
    return model.Answer("blocked", **said)


def answer(it: Result, *, committed: bool, receipt: str | None) -> model.Answer:
    return by_name(
        model.Answer,
        it,
        using=("operation_receipt",),
        committed=committed,
        receipt=receipt,
        values=Table({effect_id: returned(value) for effect_id, value in it.values.items()}),
        calls=(),
        view=None,
        depends_on_telemetry=False,
    )


def view(status: Status) -> model.View:
    nodes, effects = dict(status.nodes), dict(status.effects)
    budgets: dict[str, Any] = {"": status, **nodes}
    shown_apart = ("phase", "limits", "used", "held", "carry_over")
    return whole(
        model.View,
        offers=tuple((it.operation, it.node or "", it.effect_id or "") for it in status.offers),
        phases=Table({name: it.phase for name, it in nodes.items()}),
        limits=Table({name: Table(_stored(it.limits)) for name, it in budgets.items()}),
        used=Table({name: _amounts(it.used) for name, it in budgets.items()}),
        held=Table({name: _amounts(it.held) for name, it in budgets.items()}),
        carry=Table({name: _amounts(it.carry_over) for name, it in nodes.items()}),
        statuses=Table({effect_id: it.status for effect_id, it in effects.items()}),
        nodes=Table({name: by_name(model.NodeView, it, using=shown_apart) for name, it in nodes.items()}),
        effects=Table({effect_id: _effect_view(it) for effect_id, it in effects.items()}),
    )


def _effect_view(it: views.EffectStatus) -> model.EffectView:
    return by_name(
        model.EffectView,
        it,
        using=("status", "event"),
        payload=it.payload if it.status in state.UNRESOLVED else None,
        value=returned(it.value),
        zero_delta=it.event == "zero-delta-attempt",
    )


def _stored(amounts: Mapping[str, float | None]) -> dict[str, Any]:
    """From the caller's units."""
    return {name: it and _in_steps(name, it) for name, it in amounts.items()}


@lru_cache(4096)
def _in_steps(dimension: str, amount: float) -> int:
    return round(Fraction(amount) * DIMENSIONS[dimension].scale)


def _amounts(amounts: Mapping[str, float]) -> Amounts:
    return Amounts(_stored({name: it for name, it in amounts.items() if it}))
