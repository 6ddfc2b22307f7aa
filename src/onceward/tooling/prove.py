"""Has CrossHair confirm each contract. Anything short of "confirmed over all paths" is not a pass."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from msgspec import Struct

from onceward.contracts.registry import CONTRACTS
from onceward.spec.outcomes import Outcome, Violation

SECONDS_PER_CONTRACT = 60.0


def contracts(spec: str) -> dict[str, Callable[..., Any]]:
    """Those of `contracts/SPEC.py`, if there is one."""
    if find_spec(module := f"onceward.contracts.{spec}"):
        import_module(module)
    return {it.__name__: it for it in CONTRACTS if it.__module__ == module}


class CrossHair:
    """The engine's `Prover`."""

    def contracts(self, spec: str) -> dict[str, tuple[str, ...]]:
        return {name: CONTRACTS[it] for name, it in contracts(spec).items()}

    def prove(self, spec: str, contract: str, seconds: float | None) -> Outcome:
        return prove(spec, contracts(spec)[contract], SECONDS_PER_CONTRACT if seconds is None else seconds)

    def check_itself(self) -> Outcome:
        """A prover that confirms a false contract confirms nothing."""
        from onceward.contracts.canary import false_contract

        refuted = prove("", false_contract).violation is not None
        note = "" if refuted else "CrossHair did not refute a contract that is false"
        return Outcome("prove", "", "", complete=refuted, note=note)


def prove(spec: str, contract: Callable[..., Any], seconds: float = SECONDS_PER_CONTRACT) -> Outcome:
    # Imported here: z3 takes a second to load, and the other stages do without it.
    from crosshair import enforce
    from crosshair.core_and_libs import AnalysisKind, MessageType, analyze_function, run_checkables
    from crosshair.options import AnalysisOptionSet

    options = AnalysisOptionSet(
        analysis_kind=[AnalysisKind.icontract],
        per_condition_timeout=seconds,
        per_path_timeout=seconds,
        max_uninteresting_iterations=0,
        report_all=True,
    )
    by_hand = enforce.manual_constructor

    def constructor(kind: type) -> Any:
        """CrossHair calls `__new__` and `__init__` itself, which a msgspec Struct does not allow."""
        return partial(kind) if issubclass(kind, Struct) else by_hand(kind)

    with patch.object(enforce, "manual_constructor", constructor):
        messages = run_checkables(analyze_function(contract, options))
    outcome = Outcome("prove", spec, contract.__name__, (contract.__doc__ or "").strip())
    outcome.rules = CONTRACTS.get(contract, ())
    refuting = (MessageType.POST_FAIL, MessageType.POST_ERR, MessageType.EXEC_ERR)
    if refuted := [message for message in messages if message.state in refuting]:
        outcome.violation = Violation("either", list(outcome.rules), error=refuted[0].message)
    elif unconfirmed := [message.message for message in messages if message.state != MessageType.CONFIRMED]:
        outcome.note = unconfirmed[0]
    elif not messages:
        outcome.note = "it has no condition to confirm"
    else:
        outcome.complete = True
    return outcome
