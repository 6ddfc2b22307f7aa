"""The driver's plan: from an operation and one admitted input to the next operation."""

from onceward.model.driver import context, workflow
from onceward.model.driver.actions import (
    INPUTS,
    Cancel,
    ChildDone,
    Compact,
    Configure,
    Input,
    PatchPolicy,
    Resolution,
    SetDeadline,
    Signal,
    Start,
)
from onceward.model.driver.budgets import call_provider
from onceward.model.driver.effects import end, unpublishable
from onceward.model.driver.resolution import resolve, target
from onceward.model.driver.state import BOOK, Code, Focus, Operation, Planned, Step, Terminal


def is_legal(op: Operation, sent: Input) -> bool:
    """An operation starts once, and takes nothing once it has ended (ROOT-1, END-2)."""
    match sent:
        case Configure():
            return op.phase == "created"
        case Start():
            return op.phase == "configured"
        case Cancel() | Compact() | SetDeadline() | PatchPolicy():
            return op.phase in ("configured", "running")
    return op.phase == "running"


def plan(op: Operation, sent: Input, pick: context.Pick) -> Operation | Code:
    """The operation after one more step, or why there is no such step (STEP-2, STEP-5)."""
    op = op._replace(clock=sent.at or 0)
    if op.steps == 1 and op.config.max_wall is not None:
        op = op._replace(deadline=op.clock + op.config.max_wall)
    after = reduce(op, sent, pick)
    if isinstance(after, str):
        return after
    return unpublishable(after) or after._replace(steps=op.steps + 1)


def planned_step(op: Operation) -> Planned:
    """What the host is told of the step that led to `op`."""
    number = op.steps - 1
    return Planned(number, op.root, op.focus, tuple(e for e in op.pending if e.id[0] == number), op.terminal)


def reduce(op: Operation, sent: Input, pick: context.Pick) -> Operation | Code:
    match sent:
        case Configure():
            return op._replace(phase="configured")
        case Start():
            return start(op._replace(phase="running", root=sent.root), sent)
        case Resolution():
            effect = target(op, sent)
            return resolve(op, effect, sent, pick) if effect else "unexpected_effect_outcome"
        case ChildDone():
            return workflow.child_done(op, sent)
        case Signal():
            return context.signal(op, sent)
        case Cancel():
            return end(op, Terminal("cancelled", sent.reason))
        case Compact():
            return context.compact(op, pick) if op.root else "invalid_lifecycle"
        case SetDeadline():
            return op._replace(deadline=sent.deadline)
        case PatchPolicy() if sent.revision == op.revision:
            return op._replace(policy=sent.verdict, revision=op.revision + 1)
    return "invalid_config"


def start(op: Operation, entry: Start) -> Operation | Code:
    """Enter the root and publish its first effect, or refuse (ROOT-2)."""
    if entry.root == "agent":
        return call_provider(op._replace(focus=Focus("agent")))
    if not entry.nodes or not workflow.is_sound(entry.nodes):
        return "invalid_config"
    op = workflow.schedule(workflow.add_nodes(op, entry.nodes))
    return "invalid_lifecycle" if op.terminal else op  # The quota let nothing launch.


@BOOK.rule(
    "a running operation is started again as the other kind",
    lambda step: isinstance(step.action, Start) and step.was.root not in (None, step.action.root),
    answers_for=("root",),
)
def the_root_never_changes(step: Step) -> bool:
    """ROOT-1: The root's kind is fixed by the start, and never changes.

    It decides which terminal the caller will get, and who has the focus when a workflow ends.
    """
    return step.was.root in (None, step.now.root)


@BOOK.rule(
    "a workflow root launches several nodes as it starts",
    lambda step: (spawn := step.published("spawn_tasks")) and len(spawn.nodes) > 1,
    on=(Start,),
    answers_for=("invalid_config",),
)
def a_start_is_atomic(step: Step) -> bool:
    """ROOT-2: One input enters the root and publishes its first effect, or does neither.

    A crash can then never leave an operation half started, with nothing to wake it.
    """
    assert isinstance(step.action, Start)
    first = "call_provider" if step.action.root == "agent" else "spawn_tasks"
    kinds = [effect.kind for effect in step.effects]
    return not step.committed or (step.now.root == step.action.root and kinds == [first])


@BOOK.rule(
    "a workflow root gets the answer to a child's memory query",
    lambda step: (
        step.now.root == "workflow"
        and step.now.phase == "running"
        and step.was.awaited("query_memory")
        and not step.now.awaited("query_memory")
    ),
    on=INPUTS,
)
def a_workflow_root_has_no_agent(step: Step) -> bool:
    """ROOT-3: A workflow root never calls the provider.

    Nobody gave it a prompt or a goal of its own, and a reply could end it with an agent's terminal.
    """
    return step.now.root != "workflow" or not step.published("call_provider")
