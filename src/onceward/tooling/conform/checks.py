"""Every check of a backend, as both `onceward conform` and the pytest suite run it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any, Literal

from attrs import evolve, frozen

from onceward.adapters import authority, driver
from onceward.adapters.authority.disks import FILES_SCOPE
from onceward.adapters.authority.live import Live
from onceward.adapters.driver.live import on_store as driver_on_store
from onceward.spec.declarations import Layer, Scope, Side
from onceward.spec.fuzzing import fuzz
from onceward.spec.oracle import explain
from onceward.spec.outcomes import Violation
from onceward.spec.shrink import Trial
from onceward.stores.urls import Connect
from onceward.tooling.conform import contract, processes
from onceward.tooling.conform.scratch import Corner

HYPOTHESIS_EXAMPLES, WALK_STEPS, WALK_DEPTH = 3, 200, 200

OnStore = Callable[[Any, Connect], AbstractContextManager[Side]]


@frozen
class Finding:
    verdict: Literal["pass", "violation", "not-applicable"]
    detail: str = ""
    steps: int = 0
    violation: Violation | None = None


@frozen
class Check:
    name: str
    says: str
    run: Callable[[str, int], Finding]  # Given the URL and a seed.


def _hold_to_clause(clause: contract.Clause, url: str, seed: int) -> Finding:
    with closing(Corner(url)) as corner:
        if clause in processes.CLAUSES and not corner.is_shared_by_processes:
            return Finding("not-applicable", "no other process can open this store")
        try:
            clause(corner)
        except contract.BrokenContractError as broken:
            return Finding("violation", str(broken))
        except Exception as error:
            return Finding("violation", explain(error))
    return Finding("pass")


def _hold_to_model(layer: Layer, on_store: OnStore, scope: Scope, url: str, seed: int) -> Finding:
    @contextmanager
    def live(scope: Scope) -> Iterator[Side]:
        with closing(Corner(url)) as corner, on_store(scope, corner.connect) as side:
            yield side

    trial = Trial(evolve(layer, live=live), scope, "live")
    outcome = fuzz(trial, f"{seed}/{scope.name}", HYPOTHESIS_EXAMPLES, WALK_STEPS, WALK_DEPTH)
    if (violation := outcome.violation) is None:
        return Finding("pass", f"{outcome.steps:,} steps", outcome.steps)
    said = violation.error or "; ".join(
        f"{it.path}: model {it.left}, store {it.right}" for it in violation.differences
    )
    return Finding("violation", f"{' '.join(violation.rules)} {said}".strip(), outcome.steps, violation)


def _model_checks(layer: Layer, on_store: OnStore) -> Iterator[Check]:
    scopes = [scope for scope in layer.fuzz_scopes if scope.name != FILES_SCOPE]
    for number, scope in enumerate(scopes, 1):
        says = f"On this store, the {layer.name} kernel keeps step with its model ({scope.name})."
        yield Check(f"model-{layer.name}-{number}", says, partial(_hold_to_model, layer, on_store, scope))


CHECKS = (
    *(
        Check(clause.__name__.replace("_", "-"), clause.__doc__ or "", partial(_hold_to_clause, clause))
        for clause in (*contract.CLAUSES, *processes.CLAUSES)
    ),
    *_model_checks(authority.LAYER, lambda scope, connect: closing(Live(scope, connect))),
    *_model_checks(driver.LAYER, driver_on_store),
)
