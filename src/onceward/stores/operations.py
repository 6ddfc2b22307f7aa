"""A driver's records and checkpoints, kept in any backend."""

from collections.abc import Sequence

from onceward.kernel.driver import Committed, KernelTransaction, NormalizedInput, Prepared, Rejected, Replayed
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.wire.faults import fault
from onceward.kernel.log.codec import WHOLE
from onceward.stores import checkpoints
from onceward.stores.backend import Backend

OPERATION_PREFIX = "driver/"


class StoredJournal:
    def __init__(self, backend: Backend, operation_id: str):
        self.backend = backend
        self.log = OPERATION_PREFIX + operation_id

    def read(self, position: int, limit: int) -> Sequence[bytes]:
        return self.backend.read(self.log, position, limit) or ()

    def find(self, key: str, before: int) -> bytes | None:
        return self.backend.find(self.log, key, before)

    def including(self, position: int, data: bytes, keys: Sequence[str]) -> "StoredJournal":
        return self


class StoredOperation:
    """One operation in a store, for one thread. Other processes may write to the same operation.

    Opening and submitting raise `Refused` if the log is damaged, and `StoreError` if the store fails.
    """

    def __init__(self, backend: Backend, operation_id: str, digest_size: int = WHOLE):
        self.operation_id, self._digest_size = operation_id, digest_size
        self.journal = StoredJournal(backend, operation_id)
        self.transaction = self._open()

    def submit(self, normalized: NormalizedInput) -> Committed | Replayed | Rejected:
        """Answer an input. A `Committed` one is durable."""
        if (other := normalized.envelope.operation_id) != self.operation_id:
            return Rejected(
                fault("operation_mismatch", f"this is operation {self.operation_id!r}, not {other!r}")
            )
        while (answer := self._attempt(normalized)) is None:
            self.transaction = self._open()
        return answer

    def checkpoint(self) -> None:
        candidate = self.transaction.checkpoint_candidate()
        if not isinstance(candidate, Rejected):
            self.journal.backend.save_checkpoint(self.journal.log, candidate.data)
            self.transaction.ack_checkpoint(candidate.through_step_seq, candidate.covered_head)

    def checkpoint_if_it_pays(self) -> None:
        """It costs as much as the workflow is large, so a large one waits, at most until the tail is full."""
        if len(self.transaction.tail.links) >= len(self.transaction.state.tasks.nodes):
            with checkpoints.saving(self.journal.log):
                self.checkpoint()

    def _attempt(self, normalized: NormalizedInput) -> Committed | Replayed | Rejected | None:
        """None if the log has moved on since it was read."""
        answer = self.transaction.prepare(normalized)
        if isinstance(answer, Rejected):
            if self.journal.read(self.transaction.state.head.next_step, 1):
                return None
            if answer.fault.code == "checkpoint_required":
                self.checkpoint()
                answer = self.transaction.prepare(normalized)
        return self._commit(answer) if isinstance(answer, Prepared) else answer

    def _commit(self, prepared: Prepared) -> Committed | Rejected | None:
        appended = False
        try:
            appended = self.journal.backend.append(
                self.journal.log, prepared.step_seq, prepared.record_bytes, prepared.record.keys
            )
        finally:
            # If a write that raised did land, the next attempt finds the log moved on and reads it back.
            if not appended:
                self.transaction.abort(prepared.token)
        if not appended:
            if not self.journal.read(prepared.step_seq, 1):
                raise Rejection(
                    "record_corrupted", f"the log has lost records before step {prepared.step_seq}"
                )
            return None
        committed = self.transaction.commit(prepared.token, prepared.record.record_digest)
        if isinstance(committed, Committed) and committed.checkpoint_advised:
            self.checkpoint_if_it_pays()
        return committed

    def _open(self) -> KernelTransaction:
        checkpoint = self.journal.backend.load_checkpoint(self.journal.log)
        opened = KernelTransaction.restore(
            self.journal, checkpoint, self.operation_id, checkpoints.warn_of_damage
        )
        opened.digest_size = self._digest_size
        return opened
