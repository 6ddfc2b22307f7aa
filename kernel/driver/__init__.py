"""The operation driver: it turns five classes of input into effects, for agents and workflows."""

from onceward.kernel.driver.answers import CheckpointCandidate, Committed, Prepared, Rejected, Replayed
from onceward.kernel.driver.journal import Journal, MemoryJournal
from onceward.kernel.driver.operation_driver import CanonicalOperationDriver
from onceward.kernel.driver.state import OperationState
from onceward.kernel.driver.syscall_tools import SYSCALL_TOOL_NAMES
from onceward.kernel.driver.transaction import KernelTransaction
from onceward.kernel.driver.wire.envelope import Envelope
from onceward.kernel.driver.wire.faults import Fault
from onceward.kernel.driver.wire.normalize import NormalizedInput, normalize
from onceward.kernel.driver.wire.steps import ROOT_TASK_ID, PlannedStep

__all__ = [
    "ROOT_TASK_ID",
    "SYSCALL_TOOL_NAMES",
    "CanonicalOperationDriver",
    "CheckpointCandidate",
    "Committed",
    "Envelope",
    "Fault",
    "Journal",
    "KernelTransaction",
    "MemoryJournal",
    "NormalizedInput",
    "OperationState",
    "PlannedStep",
    "Prepared",
    "Rejected",
    "Replayed",
    "normalize",
]
