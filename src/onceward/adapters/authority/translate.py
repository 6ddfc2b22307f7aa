"""The model's values, as a user of the public API would write them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from onceward.kernel.authority.dimensions import DIMENSIONS, shown
from onceward.kernel.authority.reports import Done, Failed, Happened
from onceward.kernel.authority.requests import Effect, Operation
from onceward.model.authority import state as model
from onceward.model.authority.actions import Scope
from onceward.runner.kernel import Kernel

SUBJECT = "the subject"
REASON = "what the host said"
UNSTORABLE = "(not stored)"  # A report with this value returns one that JSON cannot hold.
PROBE_ANSWERS = {"happened": True, "not-happened": False, "cannot-tell": None}


class ExecutorRaisedError(Exception):
    """What a scripted executor raises."""


def amounts(stored: Mapping[str, int | None]) -> dict[str, Any]:
    return {
        name: amount and (shown(name, amount) if name in DIMENSIONS else amount)
        for name, amount in stored.items()
    }


def create(kernel: Kernel, scope: Scope, subject_id: str = SUBJECT, **more_nodes: dict[str, Any]) -> None:
    nodes = {name: {**amounts(it), "allowed_paths": scope.allowed_paths} for name, it in scope.nodes.items()}
    canon = {"openspec": dict(scope.canon.openspec), "git_candidate": scope.canon.git_candidate}
    kernel.create(subject_id, nodes=nodes | more_nodes, limits=amounts(scope.limits), canon=canon)


@lru_cache(4096)
def effect(it: model.Effect) -> Effect:
    options: dict[str, Any] = {"paths": it.paths, "reserve": amounts(it.reserve)}
    options["effect_class"] = it.effect_class if it.effect_class != "irreversible" else None
    return Effect(it.id, it.kind, it.payload, **{name: given for name, given in options.items() if given})


def arguments(it: model.Operation) -> dict[str, Any]:
    given: dict[str, Any] = {
        "node": it.node,
        "nodes": {new.name: {**amounts(new.limits), "allowed_paths": new.allowed_paths} for new in it.nodes},
        "effects": [effect(each) for each in it.effects],
        "together": it.together,
        "causes": it.causes,
        "scope": it.scope and {"node_ids": it.scope.node_ids, "allowed_paths": it.scope.allowed_paths},
        "effect_id": it.effect_id,
        "claims": [dict(claim) for claim in it.claims],
        "requires": it.requires,
    }
    given = {key: value for key, value in given.items() if value}
    if it.name == "decide":
        given |= {"happened": it.happened, "value": it.value}
    if it.graph:
        origin = {"source": it.graph.source, "candidate_id": it.graph.candidate_id}
        given["graph"] = {**it.graph.fields, **({"derived_from": origin} if any(origin.values()) else {})}
    return given


@lru_cache(4096)
def operation(it: model.Operation) -> Operation:
    return Operation(it.name, **arguments(it))


def perform(report: model.Report) -> Any:
    """Do what a host would do to give this report."""
    value = float("nan") if report.value == UNSTORABLE else report.value
    # Defaults are left to the kernel, so that they are checked too.
    paths: Any = {"modified_paths": report.paths} if report.paths else {}
    match report.kind:
        case "done":
            idle: Any = {} if report.advanced else {"advanced": False}
            return Done(value, amounts(report.usage), **paths, **idle)
        case "failed":
            cause: Any = [report.cause] if report.cause else []
            return Failed(REASON, amounts(report.usage), *cause, **paths)
        case "no-usage":
            return Done(report.value, BAD_USAGES[report.value or "missing"])
        case "raised":
            raise ExecutorRaisedError(REASON)
        case "happened" if report.value is not None:
            return Happened(value)
    return PROBE_ANSWERS.get(report.kind)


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
