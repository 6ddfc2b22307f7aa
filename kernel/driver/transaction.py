"""Prepare, append, commit: how inputs become a digest-chained journal, and a journal a driver again."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from itertools import islice

from onceward.kernel.driver.admission import admit
from onceward.kernel.driver.answers import CheckpointCandidate, Committed, Prepared, Rejected, Replayed
from onceward.kernel.driver.context.rendering import render_effect
from onceward.kernel.driver.decisions import tail_is_full
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.journal import GENESIS, Journal, MemoryJournal, OperationChain, Position, follow
from onceward.kernel.driver.operation_driver import CanonicalOperationDriver
from onceward.kernel.driver.records import (
    Record,
    input_key,
    make_checkpoint,
    make_record,
    read_record,
)
from onceward.kernel.driver.state import OperationState
from onceward.kernel.driver.tail import Tail
from onceward.kernel.driver.wire.faults import Fault, fault
from onceward.kernel.driver.wire.normalize import NormalizedInput, RawInput, normalize
from onceward.kernel.driver.wire.steps import CallProvider, PublishedEffect
from onceward.kernel.log.codec import WHOLE

_EMPTY_JOURNAL = MemoryJournal()


class KernelTransaction:
    """One operation. Refusals are values and change nothing. `copy.copy` forks it in constant time."""

    digest_size = WHOLE  # Of the records that it makes.

    def __init__(self, journal: Journal = _EMPTY_JOURNAL, base: Position = GENESIS):
        self.driver = CanonicalOperationDriver(base.state)
        self.head_digest = base.digest
        self.candidate: Prepared | None = None
        self.tail = Tail(base.state.head.next_step, base.digest, base.state)
        self._journal = journal
        self._revisited = GENESIS

    def __copy__(self) -> "KernelTransaction":
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__, driver=copy(self.driver))
        return fork

    @classmethod
    def restore(
        cls,
        journal: Journal,
        checkpoint: bytes | None = None,
        operation_id: str | None = None,
        on_damage: Callable[[str], object] | None = None,
    ) -> "KernelTransaction":
        """Apply the decisions recorded after the checkpoint. Raises `Refused` if anything is damaged.

        With `on_damage`, a damaged checkpoint is told to it and passed over.

        Enforces REBUILD-1.
        """
        saved = OperationChain(journal, operation_id).restore(checkpoint, on_damage)
        base = GENESIS if saved is None else Position(saved.restored(), saved.digest)
        transaction = cls(journal, base)
        for record, data, position in follow(journal, base, operation_id):
            transaction.tail = transaction.tail.plus(record, data, position.state)
            base = position
        transaction.driver, transaction.head_digest = CanonicalOperationDriver(base.state), base.digest
        return transaction

    @classmethod
    def rebuild(cls, records: Iterable[bytes], checkpoint: bytes | None = None) -> "KernelTransaction":
        """`restore` from all of an operation's records, held in memory."""
        journal = _EMPTY_JOURNAL
        for position, data in enumerate(records):
            journal = journal.including(position, data, read_record(data).keys)
        return cls.restore(journal, checkpoint)

    @property
    def state(self) -> OperationState:
        return self.driver.state

    @property
    def checkpoint_advised(self) -> bool:
        bounds, records = self.state.config.recovery_policy.tail_bounds, len(self.tail.links)
        return records > 0 and (
            records >= int(bounds.soft_records) or self.tail.size >= int(bounds.soft_bytes)
        )

    def prepare(self, raw: RawInput | NormalizedInput) -> Prepared | Replayed | Rejected:
        """Stage the next record, or answer without changing anything (STEP-1, STEP-2, STEP-4)."""
        normalized = raw if isinstance(raw, NormalizedInput) else normalize(raw)
        if isinstance(normalized, Fault):
            return Rejected(normalized)
        if (conflict := self._conflict()) is not None:
            return Rejected(conflict)
        head, bounds = self.state.head, self.state.config.recovery_policy.tail_bounds
        full = tail_is_full(
            len(self.tail.links),
            self.tail.size,
            normalized.size,
            int(bounds.hard_records),
            int(bounds.hard_bytes),
        )
        earlier = admit(head, normalized, self._find, full)
        if isinstance(earlier, Record):
            return Replayed(earlier, partial(self._state_after, int(earlier.step_seq)))
        planned = earlier or self.driver.plan(normalized, self._find)
        if isinstance(planned, Fault):
            return Rejected(planned)
        assert self.driver.staged is not None
        decision, state = self.driver.staged
        record, data = make_record(
            normalized.envelope, decision, head.next_step, self.head_digest, self.digest_size
        )
        token = f"prepare:{record.step_seq}:{record.record_digest[-16:]}"
        self.candidate = Prepared(record, lambda: state, token, data)
        return self.candidate

    def commit(self, token: str, record_digest: str) -> Committed | Rejected:
        """Call it once the record is durable. Any mismatch means the journal may differ from this state.

        Enforces POISON-1.
        """
        candidate, self.candidate = self.candidate, None
        if candidate is None:
            return Rejected(self.driver.fail_closed("there was a commit with nothing prepared"))
        if (token, record_digest) != (candidate.token, candidate.record.record_digest):
            return Rejected(self.driver.fail_closed("a commit named another token or record digest"))
        if (poison := self.driver.note_committed(candidate.step)) is not None:
            return Rejected(poison)
        self.head_digest = record_digest
        self.tail = self.tail.plus(candidate.record, candidate.record_bytes, self.state)
        return Committed(candidate.record, candidate.state_after, self.checkpoint_advised)

    def abort(self, token: str) -> Rejected | None:
        if self.candidate is None or token != self.candidate.token:
            return Rejected(
                self.driver.poison or fault("transaction_conflict", "no candidate has this token")
            )
        self.candidate = None
        poison = self.driver.discard()
        return None if poison is None else Rejected(poison)

    def checkpoint_candidate(self) -> CheckpointCandidate | Rejected:
        if self.driver.poison is not None:
            return Rejected(self.driver.poison)
        if self.head_digest is None:
            return Rejected(fault("invalid_lifecycle", "nothing has been committed"))
        data = make_checkpoint(self.state, self.head_digest)
        return CheckpointCandidate(data, self.state.head.next_step - 1, self.head_digest)

    def ack_checkpoint(self, through_step_seq: int, covered_head: str) -> Rejected | None:
        """Call it once the checkpoint is stored. The tail then starts after that step (REBUILD-2)."""
        if self.driver.poison is not None:
            return Rejected(self.driver.poison)
        if self.tail.digest_after(through_step_seq) != covered_head:
            return Rejected(fault("checkpoint_incompatible", "the checkpoint covers no step of this tail"))
        self._journal = self.tail.added_to(self._journal, through_step_seq)
        self.tail = self.tail.after(through_step_seq)
        return None

    def pending_effects(self) -> tuple[PublishedEffect, ...]:
        """What the operation waits on, each effect exactly as it was published."""
        return tuple(map(self._as_published, self.state.head.pending))

    def _as_published(self, published: PublishedEffect) -> PublishedEffect:
        if not isinstance(published.effect, CallProvider):
            return published
        cause = self._find(input_key(published.causation_input_id))
        if cause is None:
            raise Rejection("record_corrupted", f"the record that published {published.effect_id} is missing")
        return render_effect(published, self._state_after(int(cause.step_seq)))

    def _conflict(self) -> Fault | None:
        """Why no input can be taken now (POISON-2)."""
        if self.driver.poison is None and self.candidate is not None:
            return fault("transaction_conflict", "a prepared input must first be committed or aborted")
        return self.driver.poison

    def _find(self, key: str) -> Record | None:
        record, before = self.tail.by_key.get(key), self.tail.start
        if record is None and before and (data := self._journal.find(key, before)) is not None:
            return read_record(data)
        return record

    def _state_after(self, step_seq: int) -> OperationState:
        """If the tail lacks it, this reads the journal, going on from the last such visit if it can."""
        if (state := self.tail.state_after(step_seq)) is not None:
            return state
        if self._revisited.state.head.next_step > step_seq + 1:
            self._revisited = GENESIS
        missing = step_seq + 1 - self._revisited.state.head.next_step
        journal = self.tail.added_to(self._journal, step_seq)
        for _, _, position in islice(follow(journal, self._revisited), missing):
            self._revisited = position
        if self._revisited.state.head.next_step != step_seq + 1:
            raise Rejection("record_corrupted", f"the journal ends before step {step_seq}")
        return self._revisited.state
