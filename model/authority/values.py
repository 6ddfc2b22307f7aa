"""Two immutable mappings, so that a whole state can be hashed and compared."""

from typing import Self, TypeVar

Value = TypeVar("Value")


class Table(dict[str, Value]):
    """A dict that is never changed in place."""

    _hash: int | None = None

    def __hash__(self) -> int:  # type: ignore[override]
        if self._hash is None:
            self._hash = hash(frozenset(self.items()))
        return self._hash

    def put(self, key: str, value: Value) -> Self:
        return type(self)({**self, key: value})


class Amounts(Table[int]):
    """So much of each budget dimension. What is not named is zero."""

    def __missing__(self, dimension: str) -> int:
        return 0

    def __add__(self, other: "Amounts") -> "Amounts":
        if not (self and other):
            return self or other
        total = Amounts(self)
        for dimension, amount in other.items():
            total[dimension] = self.get(dimension, 0) + amount
        return total


NOTHING = Amounts()
EMPTY: Table = Table()  # type: ignore[type-arg]
