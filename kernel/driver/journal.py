"""How the kernel reaches committed records. The host supplies the reading; the kernel checks the chain."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from msgspec import Struct

from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.records import (
    Checkpoint,
    Record,
    bad_checkpoint,
    bad_record,
    read_checkpoint,
    read_record,
)
from onceward.kernel.driver.state import CREATED, OperationState, advance
from onceward.kernel.log import inline
from onceward.kernel.log.chain import Chain
from onceward.kernel.log.codec import Digest
from onceward.kernel.log.memory import MemoryLog
from onceward.kernel.sizes import SIZES


class Journal(Protocol):
    def read(self, position: int, limit: int) -> Sequence[bytes]:
        """Up to `limit` records from step `position` on."""

    def find(self, key: str, before: int) -> bytes | None:
        """The record that has this key, if it is among the first `before`."""

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "Journal":
        """A journal that holds this committed record too. One that reads a store already does."""


MemoryJournal = MemoryLog  # For a transaction without a store.


class Position(Struct, frozen=True):
    """A point in the chain: the state there, and the digest of the record that led to it."""

    state: OperationState = CREATED
    digest: str | None = None


GENESIS = Position()


class OperationChain(Chain[inline.Sealed, Record, Checkpoint]):
    """One operation's records, with damage named by the driver's fault codes."""

    codec = inline
    shape = Record
    ends_at_a_short_page = False  # A host's own journal may give fewer records than it has.

    def __init__(self, journal: Journal, operation_id: str | None = None):
        name = "the journal" if operation_id is None else f"operation {operation_id!r}"
        super().__init__(name, journal.read)
        self._operation_id = operation_id

    def follows(self, body: Record, position: int, digest: Digest) -> bool:
        return (body.step_seq, body.previous_record_digest) == (str(position), digest or None)

    def unseal_checkpoint(self, data: bytes, where: str) -> Checkpoint:
        return read_checkpoint(data, where)

    def verify(self, saved: Checkpoint) -> None:
        owners = {self._operation_id, *(read_record(first).operation_id for first in self.read(0, 1) or ())}
        if owners - {None, saved.head.operation_id}:
            raise Rejection(
                "checkpoint_incompatible", f"the checkpoint is that of {saved.head.operation_id!r}"
            )
        super().verify(saved)

    def corrupted(self, detail: str) -> Exception:
        return bad_record(detail)

    def lost(self, detail: str) -> Exception:
        return bad_checkpoint(detail)


def follow(
    journal: Journal, position: Position, operation_id: str | None = None
) -> Iterator[tuple[Record, bytes, Position]]:
    """Each record after `position`, checked and applied."""
    chain, state = OperationChain(journal, operation_id), position.state
    for seal, record in chain.follow(state.head.next_step, position.digest or "", SIZES.operation_page):
        if operation_id not in (None, record.operation_id):
            raise bad_record(f"the journal is that of {record.operation_id!r}")
        state = advance(state, record.canonical_input, record.step, record.changes)
        yield record, seal.data, Position(state, seal.digest)
