"""The staged focus, on the real driver: an input is planned, and then the host does anything twice."""

from typing import Any, Literal

from icontract import ensure

from onceward.contracts.registry import contract
from onceward.kernel.driver.operation_driver import CanonicalOperationDriver
from onceward.kernel.driver.state import Head, OperationState, Progress
from onceward.kernel.driver.wire.normalize import normalize
from onceward.kernel.driver.wire.steps import (
    ROOT_TASK_ID,
    AgentTurn,
    PlannedStep,
    Publishes,
    WorkflowController,
)
from onceward.model import core

Move = Literal["plan", "commit", "commit another step", "discard"]
COMMAND = {"kind": "host_control", "command": {"kind": "update_deadline"}}
AN_INPUT: Any = normalize({"operation_id": "op", "input_id": "in", "observed_at_ms": "0", "input": COMMAND})
ANOTHER_STEP = PlannedStep(disposition=Publishes(()))


def _from_and_to(enters: bool, workflow: Any) -> tuple[Any, Any]:
    foci = AgentTurn(ROOT_TASK_ID), WorkflowController(workflow, ROOT_TASK_ID)
    return foci if enters else foci[::-1]


def _in_the_core(enters: bool, workflow: int, moves: tuple[Move, ...]) -> list[object]:
    """What the core refuses poisons the driver, whose focus then never moves again."""
    here, there = _from_and_to(enters, workflow)
    driver: core.Driver | None = core.Driver(here, None, here)
    foci = [here]
    for move in moves:
        if driver is None or move == "commit another step":
            driver = None
        elif move == "commit":
            driver = core.install(core.append(driver) or driver)
        else:
            driver = core.plan(driver, there) if move == "plan" else core.discard(driver)
        foci.append(driver.focus if driver else foci[-1])
    return foci


@contract("FOCUS-1", "POISON-1", "POISON-2")
@ensure(
    lambda enters, workflow, then, last, result: (
        result == _in_the_core(enters, workflow, ("plan", then, last))
    )
)
def the_focus_is_staged_as_in_the_core(enters: bool, workflow: int, then: Move, last: Move) -> list[object]:
    """A step that enters a workflow, or leaves one, moves the focus only when that very step is committed."""
    name: Any = workflow  # A workflow's id is only ever compared, so a number stands for it.
    head = Head("op", 2, 0, "agent", _from_and_to(enters, name)[0])
    state = OperationState(head, progress=Progress(workflow_id=name if enters else None))
    driver, planned = CanonicalOperationDriver(state), ANOTHER_STEP
    foci: list[object] = [driver.focus]
    for move in ("plan", then, last):
        if move == "plan":
            planned = step if isinstance(step := driver.plan(AN_INPUT), PlannedStep) else planned
        elif move == "discard":
            driver.discard()
        else:
            driver.note_committed(planned if move == "commit" else ANOTHER_STEP)
        foci.append(driver.focus)
    return foci
