"""How the kernel reaches committed records. The host supplies the reading; the kernel checks the chain."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from immutables import Map
from msgspec import Struct

from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.records import Record, read_record
from onceward.kernel.driver.state import CREATED, OperationState, advance

PAGE_RECORDS = 256


class Journal(Protocol):
    def read(self, position: int, limit: int) -> Sequence[bytes]:
        """Up to `limit` records from step `position` on."""

    def find(self, key: str, before: int) -> bytes | None:
        """The record that has this key, if it is among the first `before`."""

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "Journal":
        """A journal that holds this committed record too. One that reads a store already does."""


class MemoryJournal(Struct, frozen=True):
    """A journal that is a value, for a transaction without a store."""

    records: Map[int, bytes] = Map()
    positions: Map[str, int] = Map()

    def read(self, position: int, limit: int) -> Sequence[bytes]:
        return [self.records[at] for at in range(position, min(position + limit, len(self.records)))]

    def find(self, key: str, before: int) -> bytes | None:
        position = self.positions.get(key, before)
        return self.records[position] if position < before else None

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "MemoryJournal":
        positions = self.positions.update(dict.fromkeys(keys, position))
        return MemoryJournal(self.records.set(position, data), positions)


class Position(Struct, frozen=True):
    """A point in the chain: the state there, and the digest of the record that led to it."""

    state: OperationState = CREATED
    digest: str | None = None


GENESIS = Position()


def follow(journal: Journal, position: Position) -> Iterator[tuple[Record, bytes, Position]]:
    """Each record after `position`, checked and applied."""
    while page := journal.read(position.state.head.next_step, PAGE_RECORDS):
        for data in page:
            position, record = _apply(position, data)
            yield record, data, position


def _apply(position: Position, data: bytes) -> tuple[Position, Record]:
    step_seq = position.state.head.next_step
    try:
        record = read_record(data)
    except Rejection as error:
        raise Rejection("record_corrupted", f"at step {step_seq}, {error.detail}") from None
    if (record.step_seq, record.previous_record_digest) != (str(step_seq), position.digest):
        raise Rejection("record_corrupted", f"the record at step {step_seq} does not continue the chain")
    state = advance(position.state, record.canonical_input, record.step, record.changes)
    return Position(state, record.record_digest), record
