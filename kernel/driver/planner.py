"""The pure function from a state and an admitted envelope to a decision."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from onceward.kernel.driver.decisions import focus_move
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.reduce import controls, events, resolutions, start
from onceward.kernel.driver.state import Changes, OperationState
from onceward.kernel.driver.wire.envelope import (
    ConfigureOperation,
    DeliverExternalEvent,
    Envelope,
    HostControl,
    Input,
    ResolveEffect,
    StartOperation,
)
from onceward.kernel.driver.wire.events import ChildCompleted, DeliverSignal
from onceward.kernel.driver.wire.steps import (
    ROOT_TASK_ID,
    AgentTurn,
    Ends,
    Focus,
    PlannedStep,
    PublishedEffect,
    Publishes,
    WorkflowController,
)

# Raise it with any change that could give an input another decision, the kernel's own wording included.
RULES_VERSION = 1

_ROOT_TURN = AgentTurn(ROOT_TASK_ID)


class Decision(Struct, frozen=True):
    step: PlannedStep
    changes: Changes
    used_keys: tuple[str, ...]


def decide(state: OperationState, envelope: Envelope, was_used: Callable[[str], bool]) -> Decision:
    """Raises `Rejection` if the input cannot be planned (STEP-5)."""
    draft = Draft(state, envelope, was_used)
    wall_ms = draft.config.execution_policy.max_wall_ms
    if draft.step_seq == 1 and wall_ms is not None:
        draft.progress = replace(draft.progress, deadline_ms=draft.now_ms + int(wall_ms))
    _reduce(draft, envelope.input)
    step = PlannedStep(
        root_kind=draft.root_kind,
        focus=_focus(draft),
        observations=tuple(draft.observations),
        disposition=_publish(draft, envelope.input_id) if draft.terminal is None else Ends(draft.terminal),
    )
    return Decision(step, draft.changes(), tuple(draft.used_keys))


def _reduce(draft: Draft, payload: Input) -> None:
    match payload:
        case ResolveEffect():
            resolutions.resolve(draft, payload)
        case DeliverExternalEvent(event=ChildCompleted() as completion):
            events.complete_child(draft, completion)
        case DeliverExternalEvent(event=DeliverSignal() as delivery):
            events.deliver_signal(draft, delivery)
        case HostControl():
            controls.obey(draft, payload.command)
        case StartOperation():
            start.start(draft, payload)
        case ConfigureOperation():
            draft.config = payload.config


def _focus(draft: Draft) -> Focus | None:
    """The focus that the step will have once it is committed (FOCUS-2)."""
    agent_root, workflow_id = draft.root_kind == "agent", draft.progress.workflow_id
    focus = draft.before.head.focus or (_ROOT_TURN if agent_root else None)
    move = focus_move(agent_root, isinstance(focus, WorkflowController), workflow_id is not None)
    if move == "enter":
        assert workflow_id is not None
        return WorkflowController(workflow_id, ROOT_TASK_ID if agent_root else None)
    return _ROOT_TURN if move == "leave" else focus


def _publish(draft: Draft, input_id: str) -> Publishes:
    """Give each effect its id, or reject the whole step (PENDING-1, PENDING-2)."""
    for effect in draft.effects:
        if not draft.supports(effect.kind):
            raise Rejection("unsupported_effect", f"host_effect_support.supported lacks {effect.kind}")
    pending = {type(published.effect) for published in draft.pending}
    published = []
    for index, effect in enumerate(draft.effects):
        if type(effect) in pending:
            raise Rejection("resource_limit_exceeded", f"two {effect.kind} effects would be pending at once")
        pending.add(type(effect))
        published.append(PublishedEffect(draft.scoped_id(f"effect:{index}"), input_id, effect))
    return Publishes(tuple(published))
