"""Has CrossHair confirm each contract. Anything short of "confirmed over all paths" is not a pass."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from inspect import BoundArguments
from typing import Any
from unittest.mock import patch

from attrs import Factory, define, frozen

from onceward.contracts.registry import CONTRACTS, OBLIGATIONS
from onceward.contracts.stand_ins import STAND_INS
from onceward.spec.mismatch import Culprit
from onceward.spec.outcomes import Outcome, Violation
from onceward.spec.values import differences, fields_of, show
from onceward.tooling.specs import PAIRS

SECONDS_PER_CONTRACT = 60.0
CORE = "onceward.contracts.core"


def contracts(spec: str, *, model_only: bool = False) -> dict[str, Callable[..., Any]]:
    """The core's proofs of this spec's rules, then those of the module `contracts.SPEC`, if there is one."""
    if spec not in PAIRS:
        return {}
    import_module(CORE)
    rules = PAIRS[spec].spec.book.rules.keys()
    found = [it for it, its in CONTRACTS.items() if it.__module__ == CORE and rules & set(its)]
    if not model_only and find_spec(module := f"onceward.contracts.{spec}"):
        import_module(module)
        found += [it for it in CONTRACTS if it.__module__.startswith(module)]
    return {it.__name__: it for it in found}


@frozen
class CrossHair:
    """The engine's `Prover`."""

    model_only: bool = False  # The core, and none of the kernel's contracts.

    def contracts(self, spec: str) -> dict[str, tuple[str, ...]]:
        return {name: CONTRACTS[it] for name, it in contracts(spec, model_only=self.model_only).items()}

    def prove(self, spec: str, contract: str, seconds: float | None) -> Outcome:
        return prove(spec, contracts(spec)[contract], SECONDS_PER_CONTRACT if seconds is None else seconds)

    def check_itself(self) -> Outcome:
        """A prover that confirms a false contract confirms nothing."""
        from onceward.contracts.canary import false_contract

        refuted = prove("", false_contract).violation is not None
        note = "" if refuted else "CrossHair did not refute a contract that is false"
        return Outcome("prove", "", "", complete=refuted, note=note)


def prove(spec: str, contract: Callable[..., Any], seconds: float = SECONDS_PER_CONTRACT) -> Outcome:
    outcome = Outcome("prove", spec, contract.__name__, (contract.__doc__ or "").strip().partition("\n")[0])
    outcome.rules, outcome.is_inductive = CONTRACTS.get(contract, ()), contract in OBLIGATIONS
    for meaning, function in OBLIGATIONS.get(contract, {"the contract is false": contract}).items():
        found = _analyse(function, seconds)
        if isinstance(found, Counterexample):
            culprit: Culprit = "model" if contract.__module__ == CORE else "either"
            note = found.described(function.__name__)
            outcome.violation = Violation(
                culprit, list(outcome.rules), error=found.error or meaning, note=note
            )
            return outcome
        outcome.note = outcome.note or found
    outcome.complete = not outcome.note
    return outcome


@define
class Counterexample:
    arguments: Mapping[str, Any] = Factory(dict)
    result: Any = None
    error: str | None = None  # If the function or its condition raised.

    def described(self, function: str) -> str:
        """A step of the core takes a state, called `it`, and what it changed there is what matters."""
        arguments = dict(self.arguments)
        state = arguments.pop("it", None)
        lines = {"from": _listed(fields_of(state) or {}), "call": f"{function}({_listed(arguments)})"}
        if state and type(self.result) is type(state):
            changes = [f"{it.path}: {it.left} -> {it.right}" for it in differences(state, self.result)]
            lines["changes"] = ", ".join(changes)
        elif not self.error:
            lines["gives"] = repr(self.result)
        return "\n".join(f"  {label:8} {text}" for label, text in lines.items() if text)


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in values.items())


def _analyse(function: Callable[..., Any], seconds: float) -> Counterexample | str:
    """A counterexample, or why it is not confirmed, which is empty if it is."""
    # Imported here: z3 takes a second to load, and the other stages do without it.
    from crosshair.core import ConditionCheckable
    from crosshair.core_and_libs import AnalysisKind, MessageType, analyze_function
    from crosshair.enforce import EnforcedConditions
    from crosshair.options import AnalysisOptionSet

    options = AnalysisOptionSet(
        analysis_kind=[AnalysisKind.icontract],
        per_condition_timeout=seconds,
        per_path_timeout=seconds,
        max_uninteresting_iterations=0,
        report_all=True,
    )
    found, messages = Counterexample(), []

    def keep(arguments: BoundArguments, result: object, _: object) -> tuple[str, str]:
        found.arguments, found.result = arguments.arguments, result
        return function.__name__, "None"

    with ExitStack() as stack:
        # No callee has conditions, so each is run and none is assumed. Not looking for them saves time.
        stack.enter_context(patch.object(EnforcedConditions, "opcodes_wanted", frozenset()))
        for module in ("core", "libimpl.builtinslib"):  # Older releases lack it, and choose in their own way.
            stack.enter_context(patch(f"crosshair.{module}.proxy_for_one_of", _one_of, create=True))
        for name, stand_in in STAND_INS.items():
            stack.enter_context(patch(name, stand_in))
        for condition in analyze_function(function, options):
            if not isinstance(condition, ConditionCheckable):
                return "it has no condition to confirm"
            post = _called_directly(condition.conditions.post, function)
            condition.conditions = replace(
                condition.conditions, post=post, counterexample_description_maker=keep
            )
            for message in condition.analyze():
                if message.state in (MessageType.POST_ERR, MessageType.EXEC_ERR):
                    found.error = message.message
                if found.error or message.state == MessageType.POST_FAIL:
                    return found
                messages.append(message)
    doubts = [it.message for it in messages if it.state != MessageType.CONFIRMED]
    return next(iter(doubts), "") if messages else "it has no condition to confirm"


def _one_of(values: Sequence[object], name: str) -> object:
    """A path for each value of a `Literal` or an enum. CrossHair would solve for an index, more slowly."""
    from crosshair.statespace import context_statespace

    while half := len(values) // 2:
        values = values[:half] if context_statespace().smt_fork(desc=name) else values[half:]
    return values[0]


def _called_directly(parsed: Sequence[Any], function: Callable[..., Any]) -> list[Any]:
    """The postconditions. CrossHair would look up their arguments symbolically, for a quarter of its time."""

    def evaluate(condition: Callable[..., object], names: Sequence[str], values: Mapping[str, Any]) -> object:
        return condition(*[values["__return__" if name == "result" else name] for name in names])

    contracts = getattr(function, "__postconditions__", ())
    if len(contracts) != len(parsed) or any("OLD" in it.condition_args for it in contracts):
        return list(parsed)
    return [
        replace(it, evaluate=partial(evaluate, contract.condition, contract.condition_args))
        for it, contract in zip(parsed, contracts, strict=True)
    ]
