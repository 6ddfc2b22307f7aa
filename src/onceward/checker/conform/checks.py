"""Every check of a backend, as both `onceward conform` and the pytest suite run it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Literal

from attrs import evolve, frozen

from onceward.checker import authority
from onceward.checker.authority.disks import FILES_SCOPE
from onceward.checker.authority.live import Live
from onceward.checker.conform import contract, processes
from onceward.checker.conform.scratch import Corner
from onceward.checker.fuzz import fuzz
from onceward.checker.layer import Scope, Side
from onceward.checker.lockstep import explain
from onceward.checker.outcomes import Violation
from onceward.checker.replay import Trial

HYPOTHESIS_EXAMPLES, WALK_STEPS, WALK_DEPTH = 3, 400, 200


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


@contextmanager
def _live(url: str, scope: Any) -> Iterator[Side]:
    with closing(Corner(url)) as corner, closing(Live(scope, corner.connect)) as live:
        yield live


def _hold_to_model(scope: Scope, url: str, seed: int) -> Finding:
    trial = Trial(evolve(authority.LAYER, live=partial(_live, url)), scope, "live")
    outcome = fuzz(trial, f"{seed}/{scope.name}", HYPOTHESIS_EXAMPLES, WALK_STEPS, WALK_DEPTH)
    if (violation := outcome.violation) is None:
        return Finding("pass", f"{outcome.steps:,} steps", outcome.steps)
    said = violation.error or "; ".join(
        f"{it.path}: model {it.left}, store {it.right}" for it in violation.differences
    )
    return Finding("violation", f"{' '.join(violation.rules)} {said}".strip(), outcome.steps, violation)


CHECKS = (
    *(
        Check(clause.__name__.replace("_", "-"), clause.__doc__ or "", partial(_hold_to_clause, clause))
        for clause in (*contract.CLAUSES, *processes.CLAUSES)
    ),
    *(
        Check(
            f"model-{scope.name}",
            f"The kernel on this store keeps step with the model: {scope.bounds}.",
            partial(_hold_to_model, scope),
        )
        for scope in authority.LAYER.fuzz_scopes
        if scope.name != FILES_SCOPE
    ),
)
