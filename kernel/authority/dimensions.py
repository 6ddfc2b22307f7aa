"""The budget dimensions, and amounts of them."""

from typing import Literal

from msgspec import Struct

from onceward.kernel.authority import inputs
from onceward.kernel.errors import InvalidInput

Amounts = dict[str, int]  # Sparse, in stored units, and never changed in place.
Whose = Literal["node", "subject"]


class Dimension(Struct, frozen=True):
    whose: Whose
    default: int | None
    scale: int = 1  # Stored units to one of the caller's.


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
}
MAX_AMOUNT = 2**63 - 1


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
    limits = {name: dimension.default for name, dimension in DIMENSIONS.items() if dimension.whose == whose}
    for name, limit in inputs.mapping(where, value).items():
        if (owner := _dimension(where, name).whose) != whose:
            place = "`limits`" if owner == "subject" else "each node"
            raise InvalidInput(
                "unknown-dimension", f"{where} names {name}, a {owner} budget; set it in {place}"
            )
        limits[name] = limit
    return {name: _parse_amount(where, name, limit) for name, limit in limits.items() if limit is not None}


def shown(name: str, stored: int) -> float:
    """An amount in the caller's units."""
    scale = DIMENSIONS[name].scale
    return stored / scale if stored % scale else stored // scale


def _dimension(where: str, name: object) -> Dimension:
    if name not in DIMENSIONS:
        inputs.reject(f"each key of {where}", f"one of {', '.join(DIMENSIONS)}", name, "unknown-dimension")
    return DIMENSIONS[str(name)]


def _parse_amount(where: str, name: object, amount: object) -> int:
    scale = _dimension(where, name).scale
    if isinstance(amount, bool) or not isinstance(amount, (int, float)) or not 0 <= amount <= MAX_AMOUNT:
        inputs.reject(f"{where}[{name!r}]", "a number from 0 to 2**63 - 1", amount)
    if scale == 1 and amount % 1:
        inputs.reject(f"{where}[{name!r}]", "a whole number", amount)
    return round(amount * scale)
