"""What a solver cannot see through, and what takes its place while a contract is confirmed."""

from typing import NamedTuple


class Unhashed(NamedTuple):
    """A digest that shows what it is of. This takes SHA-256 to have no collisions."""

    parts: tuple[object, ...]

    def hex(self) -> "Unhashed":
        return self


STAND_INS = {
    "onceward.kernel.authority.records.digest": lambda *parts: Unhashed(parts),
    # Only messages show an amount, and to print a number the solver would have to choose one.
    "onceward.kernel.authority.budgets.written": lambda dimension, amount: "so much",
}
