"""What progress means for the authority runtime: LIFE-3 and LIFE-4, over whole histories."""

from onceward.adapters.authority.scopes import LIFECYCLE
from onceward.model.authority import actions
from onceward.model.authority.budgets import exhausted
from onceward.model.authority.lifecycle import FINISHED
from onceward.model.authority.state import World
from onceward.model.authority.steps import Step
from onceward.spec.declarations import Progress


def _is_way_on(step: Step) -> bool:
    return type(step.action) not in (actions.Crash, actions.Disconnect, actions.Restart)


def _may_rest(scope: actions.Scope, world: World) -> bool:
    """Every run can end. Where every operation is on the menu, every node can also be seen to its end."""
    if any(writer.attempt for writer in world.writers.values()):
        return False
    subject = world.subject
    return scope is not LIFECYCLE or all(
        not subject.entries(name, "started", "unknown")
        and (node.phase in FINISHED or exhausted(subject, name) or "ambiguous_effect" in node.causes)
        for name, node in subject.nodes.items()
    )


def _is_work(step: Step) -> bool:
    """The executor is called, or a node changes phase."""
    name = step.operation.node
    moved = step.answer.committed and bool(name) and step.old.nodes[name].phase != step.new.nodes[name].phase
    return moved or bool(step.started)


PROGRESS = Progress(_may_rest, "LIFE-3", _is_way_on, _is_work, loop_rule="LIFE-4")
