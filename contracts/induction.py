"""Proof by induction, as icontract conditions on the core's own functions."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from icontract import ensure, require

from onceward.contracts.registry import OBLIGATIONS, contract
from onceward.model import core

State = TypeVar("State")
Invariant = Callable[[State], bool]
RULES: dict[str, Any] = {**core.RULES, **core.CONSEQUENCES}


def steps_of(state: type) -> list[Callable[..., Any]]:
    """Each function of the core that takes this state and is not a rule, so that none can be left out."""
    functions = [it for it in vars(core).values() if inspect.isfunction(it) and it not in RULES.values()]
    return [it for it in functions if state in list(get_type_hints(it).values())[:1]]


def proves(rule_id: str, start: Callable[..., State]) -> Callable[[Invariant[State]], Invariant[State]]:
    """Declare an invariant that holds at the start, survives every step and implies this rule of the core."""

    def declare(invariant: Invariant[State]) -> Invariant[State]:
        OBLIGATIONS[invariant] = obligations(invariant, start, RULES[rule_id])
        return contract(rule_id)(invariant)

    return declare


def obligations(
    invariant: Invariant[State], start: Callable[..., State], rule: Invariant[State]
) -> dict[str, Callable[..., Any]]:
    def held(it: State) -> bool:
        return invariant(it)

    def holds(result: State) -> bool:
        return invariant(result)

    def holds_unless_refused(result: State | None) -> bool:
        return result is None or invariant(result)

    def is_true(result: bool) -> bool:
        return result

    found = {"the invariant does not hold at the start": ensure(holds)(start)}
    for step in steps_of(get_type_hints(start)["return"]):
        found[f"`{step.__name__}` breaks the invariant"] = require(held)(ensure(holds_unless_refused)(step))
    return {**found, "the invariant does not imply the rule": require(held)(ensure(is_true)(rule))}
