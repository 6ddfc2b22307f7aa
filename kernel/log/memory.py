"""A log that is a value."""

from collections.abc import Sequence

from immutables import Map
from msgspec import Struct


class MemoryLog(Struct, frozen=True):
    records: Map[int, bytes] = Map()
    positions: Map[str, tuple[int, ...]] = Map()  # Of the records that have each key, the last first.

    def read(self, position: int, limit: int) -> Sequence[bytes]:
        return [self.records[at] for at in range(position, min(position + limit, len(self.records)))]

    def find(self, key: str, before: int) -> bytes | None:
        for position in self.positions.get(key, ()):
            if position < before:
                return self.records[position]
        return None

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "MemoryLog":
        """This log with its next record. One that it already holds changes nothing."""
        if position in self.records:
            return self
        positions = self.positions
        for key in keys:
            positions = positions.set(key, (position, *positions.get(key, ())))
        return MemoryLog(self.records.set(position, data), positions)
