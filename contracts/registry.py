"""How a contract is declared: a function with icontract conditions, and the rules that it answers for."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

CONTRACTS: dict[Callable[..., Any], tuple[str, ...]] = {}


def contract(*rules: str) -> Callable[[Function], Function]:
    """Have `onceward prove` confirm this function's conditions. Goes above the icontract decorators."""

    def declare(function: Function) -> Function:
        CONTRACTS[function] = rules
        return function

    return declare
