"""What a transaction answers."""

from collections.abc import Callable

from msgspec import Struct

from onceward.kernel.driver.context.rendering import calls_provider, render_step
from onceward.kernel.driver.records import Record
from onceward.kernel.driver.state import OperationState
from onceward.kernel.driver.wire.faults import Fault
from onceward.kernel.driver.wire.steps import PlannedStep


class Accepted(Struct, frozen=True):
    record: Record
    state_after: Callable[[], OperationState]

    @property
    def step_seq(self) -> int:
        return int(self.record.step_seq)

    @property
    def step(self) -> PlannedStep:
        """The decisions alone: a provider call is there, but not its prompt."""
        return self.record.step

    def rendered_step(self) -> PlannedStep:
        """The step with the prompt and tools of its provider call, which cost as much as they are long."""
        return render_step(self.step, self.state_after()) if calls_provider(self.step) else self.step


class Prepared(Accepted, frozen=True):
    """Append `record_bytes` at `step_seq`, findable by `record.keys`. Then commit, or abort."""

    token: str
    record_bytes: bytes


class Committed(Accepted, frozen=True):
    """Its effects may now run."""

    checkpoint_advised: bool


class Replayed(Accepted, frozen=True):
    """An earlier step already answers this input. Its effects are not published again."""


class Rejected(Struct, frozen=True):
    fault: Fault


class CheckpointCandidate(Struct, frozen=True):
    data: bytes
    through_step_seq: int
    covered_head: str
