"""The driver proper: the committed state, and a one-place slot for the step that may follow it."""

from onceward.kernel.driver.admission import Lookup, admit
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.planner import Decision, decide
from onceward.kernel.driver.state import CREATED, OperationState, advance
from onceward.kernel.driver.wire.faults import Fault, fault
from onceward.kernel.driver.wire.normalize import NormalizedInput
from onceward.kernel.driver.wire.scalars import RootKind
from onceward.kernel.driver.wire.steps import Focus, PlannedStep


def _no_record(key: str) -> None:
    return None


class CanonicalOperationDriver:
    """Every attribute is an immutable value, so `copy.copy` forks a driver."""

    def __init__(self, state: OperationState = CREATED):
        self.state = state
        self.staged: tuple[Decision, OperationState] | None = None
        self.poison: Fault | None = None

    def __copy__(self) -> "CanonicalOperationDriver":
        fork = object.__new__(type(self))
        fork.__dict__.update(self.__dict__)
        return fork

    @property
    def root_kind(self) -> RootKind | None:
        return self.state.head.root_kind

    @property
    def focus(self) -> Focus | None:
        return self.state.head.focus

    def plan(self, normalized: NormalizedInput, find: Lookup = _no_record) -> PlannedStep | Fault:
        """Stage the step for an input. `find` reaches the past, for used syscall ids and dedupe keys.

        Enforces FOCUS-1, STEP-1, POISON-1.
        """
        if self.staged is not None:
            return self.fail_closed("a step was planned while another was still staged")
        refusal = self.poison or admit(self.state.head, normalized, _no_record, tail_full=False)
        if isinstance(refusal, Fault):
            return refusal
        try:
            decision = decide(self.state, normalized.envelope, lambda key: find(key) is not None)
        except Rejection as rejection:
            return rejection.fault
        self.staged = decision, advance(self.state, normalized.envelope, decision.step, decision.changes)
        return decision.step

    def note_committed(self, step: PlannedStep) -> Fault | None:
        """Install the staged step. Nothing else moves the root kind or the focus.

        Enforces FOCUS-1, POISON-1, REFINE-4.
        """
        if self.staged is None or self.staged[0].step != step:
            return self.fail_closed("the step noted as committed is not the staged one")
        self.state, self.staged = self.staged[1], None
        return None

    def discard(self) -> Fault | None:
        """Empty the slot. Planning changed nothing else, so there is nothing to undo."""
        self.staged = None
        return self.poison

    def fail_closed(self, cause: str) -> Fault:
        """Poison the driver. Only a rebuild gives one that answers again (POISON-2)."""
        self.staged = None
        if self.poison is None:
            message = f"{cause}; the driver is poisoned until it is rebuilt from the journal"
            self.poison = fault("transaction_conflict", message)
        return self.poison
