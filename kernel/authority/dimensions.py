"""The budget dimensions, and amounts of them."""

from collections.abc import Mapping
from decimal import Context, Decimal
from typing import Any, Literal, TypeGuard

from msgspec import Struct

from onceward.kernel.authority import inputs
from onceward.kernel.errors import InvalidInput

Amounts = dict[str, int]  # Sparse, in stored units, and never changed in place.
Stated = dict[str, int | None]  # Limits as they were asked for, in stored units. None is no limit.
Amount = float | Decimal  # In the caller's units.
Shown = Any  # A `Decimal` of money, and an int or a float of anything else. Nothing is always 0.
Whose = Literal["node", "subject"]


class Dimension(Struct, frozen=True):
    whose: Whose
    default: int | None
    scale: int = 1  # Stored units to one of the caller's.
    is_money: bool = False


# What BUDGET-1 limits.
DIMENSIONS = {
    "turns": Dimension("node", 10),
    "patches": Dimension("node", 10),
    "commands": Dimension("node", 25),
    "wall_time_minutes": Dimension("node", 30, scale=60_000),
    "changed_lines": Dimension("node", 400),
    "effect_attempts": Dimension("subject", 3),
    "authority_mutations": Dimension("subject", 10),
    "evidence_runs": Dimension("subject", 20),
    "review_sweeps": Dimension("subject", 1),
    "tokens": Dimension("subject", None),
    "usd": Dimension("subject", None, scale=10**12, is_money=True),
}
MAX_AMOUNT = 2**63 - 1
_EXACT = Context(prec=60, traps=[])  # The program's own context may round, or raise.


def add(total: Amounts, amounts: Amounts, sign: int = 1) -> Amounts:
    result = total.copy()
    for name, amount in amounts.items():
        result[name] = result.get(name, 0) + sign * amount
        if not result[name]:
            del result[name]
    return result


def parse_amounts(where: str, value: object) -> Amounts:
    amounts = {}
    for name, amount in inputs.mapping(where, value).items():
        if stored := _parse_amount(where, name, amount):
            amounts[str(name)] = stored
    return amounts


def parse_limits(where: str, value: object, whose: Whose) -> Amounts:
    """The limits in force, defaults included. A dimension that is left out of the result has none."""
    defaults = {
        name: None if it.default is None else it.default * it.scale
        for name, it in DIMENSIONS.items()
        if it.whose == whose
    }
    return in_force(defaults | parse_stated_limits(where, value, whose))


def parse_stated_limits(where: str, value: object, whose: Whose, for_nodes: str = "each node") -> Stated:
    limits = {}
    for name, limit in inputs.mapping(where, value).items():
        if (owner := whose_budget(where, name)) != whose:
            place = "`limits`" if owner == "subject" else for_nodes
            raise InvalidInput(
                "unknown-dimension", f"{where} names {name}, a {owner} budget; set it in {place}"
            )
        limits[str(name)] = None if limit is None else _parse_amount(where, name, limit)
    return limits


def whose_budget(where: str, name: object) -> Whose:
    return _dimension(where, name).whose


def in_force(limits: Mapping[str, int | None]) -> Amounts:
    return {name: limit for name, limit in limits.items() if limit is not None}


def shown(name: str, stored: int) -> Shown:
    """An amount in the caller's units."""
    scale = DIMENSIONS[name].scale
    if stored and DIMENSIONS[name].is_money:
        return _EXACT.divide(stored, scale)
    return stored / scale if stored % scale else stored // scale


def written(name: str, stored: int) -> str:
    """An amount for a message. A small `Decimal` would print with an exponent."""
    amount = shown(name, stored)
    return f"{amount:f}" if isinstance(amount, Decimal) else str(amount)


def _dimension(where: str, name: object) -> Dimension:
    if name not in DIMENSIONS:
        inputs.reject(f"each key of {where}", f"one of {', '.join(DIMENSIONS)}", name, "unknown-dimension")
    return DIMENSIONS[str(name)]


def _parse_amount(where: str, name: object, amount: object) -> int:
    dimension = _dimension(where, name)
    if not _is_a_number(amount) or not 0 <= amount <= MAX_AMOUNT:
        inputs.reject(f"{where}[{name!r}]", "a number from 0 to 2**63 - 1", amount)
    if dimension.scale == 1 and amount != int(amount):
        inputs.reject(f"{where}[{name!r}]", "a whole number", amount)
    if isinstance(amount, float) and dimension.is_money:
        amount = Decimal(float.__repr__(amount))  # What was written, and not its nearest binary fraction.
    if isinstance(amount, Decimal):
        return round(_EXACT.multiply(amount, dimension.scale))
    return round(amount * dimension.scale)


def _is_a_number(value: object) -> TypeGuard[Amount]:
    if isinstance(value, Decimal):
        return value.is_finite()
    return isinstance(value, (int, float)) and not isinstance(value, bool)
