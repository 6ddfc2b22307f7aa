"""The driver's plan: from an operation and one admitted input to the next operation."""

from onceward.model.driver import actions as a
from onceward.model.driver.scope import Pick
from onceward.model.driver.state import Code, Focus, Operation, Planned, Terminal
from onceward.model.driver.transitions import context, workflow
from onceward.model.driver.transitions.budgets import call_provider
from onceward.model.driver.transitions.effects import end, unpublishable
from onceward.model.driver.transitions.resolution import resolve, target


def is_legal(op: Operation, sent: a.Input) -> bool:
    """An operation starts once, and takes nothing once it has ended (ROOT-1, END-2)."""
    match sent:
        case a.Configure():
            return op.phase == "created"
        case a.Start():
            return op.phase == "configured"
        case a.Cancel() | a.Compact() | a.SetDeadline() | a.PatchPolicy():
            return op.phase in ("configured", "running")
    return op.phase == "running"


def plan(op: Operation, sent: a.Input, pick: Pick) -> Operation | Code:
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
    return Planned(number, op.root, op.focus, op.published_by(number), op.terminal)


def reduce(op: Operation, sent: a.Input, pick: Pick) -> Operation | Code:
    match sent:
        case a.Configure():
            return op._replace(phase="configured")
        case a.Start():
            return start(op._replace(phase="running", root=sent.root), sent)
        case a.Resolution():
            effect = target(op, sent)
            return resolve(op, effect, sent, pick) if effect else "unexpected_effect_outcome"
        case a.ChildDone():
            return workflow.child_done(op, sent)
        case a.Signal():
            return context.signal(op, sent)
        case a.Cancel():
            return end(op, Terminal("cancelled", sent.reason))
        case a.Compact():
            return context.compact(op, pick) if op.root else "invalid_lifecycle"
        case a.SetDeadline():
            return op._replace(deadline=sent.deadline)
        case a.PatchPolicy() if sent.revision == op.revision:
            return op._replace(policy=sent.verdict, revision=op.revision + 1)
    return "invalid_config"


def start(op: Operation, entry: a.Start) -> Operation | Code:
    """Enter the root and publish its first effect, or refuse (ROOT-2)."""
    if entry.root == "agent":
        return call_provider(op._replace(focus=Focus("agent")))
    if not entry.nodes or not workflow.is_sound(entry.nodes):
        return "invalid_config"
    op = workflow.schedule(workflow.add_nodes(op, entry.nodes))
    return "invalid_lifecycle" if op.terminal else op  # The quota let nothing launch.
