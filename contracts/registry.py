"""How a contract is declared: a function with icontract conditions, and the rules that it answers for."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

CONTRACTS: dict[Callable[..., Any], tuple[str, ...]] = {}
# For a contract that is made of several functions with conditions: each, by what its failure would mean.
OBLIGATIONS: dict[Callable[..., Any], Mapping[str, Callable[..., Any]]] = {}


def contract(*rules: str) -> Callable[[Function], Function]:
    """Have `onceward prove` confirm this function's conditions. Goes above the icontract decorators."""

    def declare(function: Function) -> Function:
        CONTRACTS[function] = rules
        return function

    return declare
