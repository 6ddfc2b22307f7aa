"""The agent runner, held against the model of a run. The logs that it leaves are audited too."""

from collections.abc import Callable
from functools import partial
from typing import Any

from onceward.adapters.agent.adapter import InMemory, OnSqlite, observable, with_observed
from onceward.model import agent as model
from onceward.model.agent import Scope, Step
from onceward.model.agent.machine import Cancel, Crash, Make, Record, Resume
from onceward.model.agent.state import Result
from onceward.spec import Spec
from onceward.spec.target import Pair
from onceward.stores.backend import Backend

_EVERY_RESULT: tuple[Result, ...] = ("done", "failed", "raised")

SCOPES = (
    Scope("approval", ("gated",)),
    Scope("errors", ("irreversible",), results=_EVERY_RESULT, peers=True),
    Scope("cancel", ("irreversible",), cancels=True),
    Scope("shared-budget", ("idempotent-keyed",), agents=2, tokens=2, faults=0),
    Scope("lost-reply", ("idempotent-keyed",), tokens=2),
    Scope("resent", ("idempotent-keyed",), faults=2, results=("done", "failed")),
    Scope("denial", ("gated", "irreversible"), faults=0),
    Scope("twins", ("irreversible", "irreversible"), twins=True, results=("done", "failed")),
    Scope("gated-twins", ("gated", "gated"), faults=0, twins=True, short_forms=True),
)
DEEP_SCOPES = (
    Scope("parallel-calls", ("gated", "idempotent-keyed"), results=_EVERY_RESULT, cancels=True),
    Scope("workflow", ("irreversible",), agents=2, tokens=3, cancels=True),
    Scope("twins-apart", ("irreversible",), agents=2, twins=True, results=_EVERY_RESULT),
    Scope("rulings", ("irreversible", "idempotent-keyed"), faults=2, results=_EVERY_RESULT, short_forms=True),
)
FUZZ_SCOPES = (
    Scope(
        "runs",
        ("gated", "irreversible", "idempotent-keyed"),
        agents=2,
        tokens=6,
        faults=4,
        results=_EVERY_RESULT,
        cancels=True,
        peers=True,
        short_forms=True,
    ),
    Scope("repeated", ("gated", "irreversible"), agents=2, faults=3, results=_EVERY_RESULT, twins=True),
)


def _crashes_at(stage: str) -> Any:
    return lambda step: isinstance(step.action, Crash) and stage in step.before.in_flight.values()


def describe(step: Step) -> tuple[str, str, str]:
    action, answer = step.action, step.answer
    who = "worker" if isinstance(action, Resume | Make | Record | Crash) else "operator"
    told = [f"{name}={getattr(action, name)}" for name in action.__match_args__ if name != "effect"]
    did = " ".join([type(action).__name__.lower(), getattr(action, "effect", ""), *told]).strip()
    claims = f", claims {', '.join(step.claimed)}" if step.claimed else ""
    return who, did, (answer.code or answer.status) + claims


SPEC = Spec(
    name="agent",
    book=model.BOOK,
    initial=model.initial,
    enabled=model.enabled,
    step=model.step,
    step_type=Step,
    observable=observable,
    with_observed=with_observed,
    scopes=SCOPES,
    deep_scopes=DEEP_SCOPES,
    fuzz_scopes=FUZZ_SCOPES,
    describe=describe,
    coverage={
        "agent crash before a call": _crashes_at("claimed"),
        "agent crash after a call": _crashes_at("done"),
    },
    fault_actions=(Crash, Cancel),
    step_cost=10,
)


def pair(audit: Callable[[Backend], object]) -> Pair:
    """`audit` gives what is wrong with the store of a run that has ended, if anything."""
    return Pair(SPEC, partial(InMemory, audit), partial(OnSqlite, audit), called="kernel")
