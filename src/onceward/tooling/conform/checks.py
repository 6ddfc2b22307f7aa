"""Every check of a backend, as both `onceward conform` and the pytest suite run it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Literal

from attrs import frozen

from onceward.adapters import authority, driver
from onceward.adapters.authority.disks import SCOPE_ON
from onceward.adapters.authority.live import Live
from onceward.adapters.driver.live import on_store as driver_on_store
from onceward.spec.declarations import Adapter, Spec
from onceward.spec.fuzzing import Round, fuzz
from onceward.spec.machine import Machine
from onceward.spec.mismatch import explain
from onceward.spec.outcomes import Violation
from onceward.spec.target import Target, close
from onceward.stores.urls import Connect
from onceward.tooling.conform import contract, optional, processes
from onceward.tooling.conform.scratch import Corner

STEPS_PER_SCOPE = 400

OnStore = Callable[[Any, Connect], Adapter]  # Given a scope.


@frozen
class Finding:
    verdict: Literal["pass", "violation", "not-applicable"]
    detail: str = ""
    steps: int = 0
    violation: Violation | None = None
    spec: Spec[Any] | None = None  # That the violation is of.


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
        except optional.LackingError as lacking:
            return Finding("not-applicable", str(lacking))
        except contract.BrokenContractError as broken:
            return Finding("violation", str(broken))
        except Exception as error:
            return Finding("violation", explain(error))
    return Finding("pass")


class _InACorner:
    """An adapter in scratch logs of its own, whose connections close with it."""

    def __init__(self, on_store: OnStore, url: str, scope: Any):
        with ExitStack() as stack:
            corner = stack.enter_context(closing(Corner(url)))
            self._adapter = on_store(scope, corner.connect)
            stack.callback(close, self._adapter)
            self.close = stack.pop_all().close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)


def _hold_to_model(machine: Machine, on_store: OnStore, url: str, seed: int) -> Finding:
    target = Target(machine, partial(_InACorner, on_store, url))
    outcome = fuzz(target, Round(f"{seed}/{machine.name}", STEPS_PER_SCOPE))
    if (violation := outcome.violation) is None:
        return Finding("pass", f"{outcome.steps:,} steps", outcome.steps)
    said = violation.error or "; ".join(
        f"{it.path}: model {it.left}, store {it.right}" for it in violation.differences
    )
    detail = f"{' '.join(violation.rules)} {said}".strip()
    return Finding("violation", detail, outcome.steps, violation, machine.spec)


def _model_checks(spec: Spec[Any], on_store: OnStore) -> Iterator[Check]:
    machines = [Machine(spec, scope) for scope in spec.fuzz_scopes if scope.name not in SCOPE_ON.values()]
    for number, machine in enumerate(machines, 1):
        says = f"On this store, the {spec.name} kernel keeps step with its model ({machine.name})."
        yield Check(f"model-{spec.name}-{number}", says, partial(_hold_to_model, machine, on_store))


CHECKS = (
    *(
        Check(clause.__name__.replace("_", "-"), clause.__doc__ or "", partial(_hold_to_clause, clause))
        for clause in (*contract.CLAUSES, *optional.CLAUSES, *processes.CLAUSES)
    ),
    *_model_checks(authority.SPEC, Live),
    *_model_checks(driver.SPEC, driver_on_store),
)
