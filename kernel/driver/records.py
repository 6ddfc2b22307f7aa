"""The two things a host stores: a record for each commit, and now and then a checkpoint."""

from functools import partial

import msgspec

from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.planner import RULES_VERSION, Decision
from onceward.kernel.driver.state import CREATED, Changes, Head, OperationState, as_changes, changed
from onceward.kernel.driver.wire.commands import Cancel
from onceward.kernel.driver.wire.envelope import Envelope, HostControl, ResolveEffect
from onceward.kernel.driver.wire.scalars import Shape
from onceward.kernel.driver.wire.steps import PlannedStep
from onceward.kernel.log import inline
from onceward.kernel.log.codec import WHOLE

CANCEL_KEY = "cancel"

bad_record = partial(Rejection, "record_corrupted")
bad_checkpoint = partial(Rejection, "checkpoint_corrupted")


class Record(Shape, frozen=True, kw_only=True):
    """One commit: the input, and the whole of what was decided, so that reopening never plans."""

    rules: int
    operation_id: str
    input_id: str
    step_seq: str
    previous_record_digest: str | None
    canonical_input: Envelope
    input_digest: str = ""  # Only in format 1, as is `step_digest`.
    step: PlannedStep
    step_digest: str = ""
    changes: Changes
    keys: tuple[str, ...]  # What the journal finds it by.
    record_digest: str


class Checkpoint(Shape, frozen=True):
    """The live state after one step. The past stays in the journal."""

    rules: int
    through_step_seq: int
    covered_head: str
    head: Head
    state: Changes
    checkpoint_digest: str

    @property
    def position(self) -> int:
        return self.through_step_seq + 1

    @property
    def digest(self) -> str:
        return self.covered_head

    def restored(self) -> OperationState:
        return changed(CREATED, self.head, self.state)


def input_key(input_id: str) -> str:
    return f"input:{input_id}"


def subject_key(envelope: Envelope) -> str | None:
    """The key of the thing that only one input may do: resolve this effect, or cancel."""
    payload = envelope.input
    if isinstance(payload, ResolveEffect):
        return f"effect:{payload.effect_id}"
    return CANCEL_KEY if isinstance(payload, HostControl) and isinstance(payload.command, Cancel) else None


def make_record(
    envelope: Envelope, decision: Decision, step_seq: int, previous: str | None, digest_size: int = WHOLE
) -> tuple[Record, bytes]:
    subject = subject_key(envelope)
    unsealed = Record(
        rules=RULES_VERSION,
        operation_id=envelope.operation_id,
        input_id=envelope.input_id,
        step_seq=str(step_seq),
        previous_record_digest=previous,
        canonical_input=envelope,
        step=decision.step,
        changes=decision.changes,
        keys=(input_key(envelope.input_id), *([subject] if subject else []), *decision.used_keys),
        record_digest="",
    )
    seal, data = inline.seal(unsealed, digest_size)
    return msgspec.structs.replace(unsealed, record_digest=seal.digest), data


def make_checkpoint(state: OperationState, covered_head: str) -> bytes:
    through = state.head.next_step - 1
    return inline.seal(Checkpoint(RULES_VERSION, through, covered_head, state.head, as_changes(state), ""))[1]


def read_record(data: bytes) -> Record:
    return inline.unseal(data, Record, "a record", bad_record)[1]


def read_checkpoint(data: bytes, where: str = "a checkpoint") -> Checkpoint:
    return inline.unseal(data, Checkpoint, where, bad_checkpoint)[1]
