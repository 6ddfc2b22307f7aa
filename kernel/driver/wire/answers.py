"""The line that answers an envelope."""

from onceward.kernel.driver.wire.faults import Fault
from onceward.kernel.driver.wire.outcomes import Status
from onceward.kernel.driver.wire.scalars import U64
from onceward.kernel.driver.wire.steps import PlannedStep


class CommittedLine(Status, frozen=True, tag="committed"):
    step_seq: U64
    planned_step: PlannedStep


class ReplayedLine(Status, frozen=True, tag="replayed"):
    step_seq: U64
    planned_step: PlannedStep


class RejectedLine(Status, frozen=True, tag="rejected"):
    fault: Fault


AnswerLine = CommittedLine | ReplayedLine | RejectedLine
