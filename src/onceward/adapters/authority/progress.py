"""What progress means for the authority runtime: LIFE-3 and LIFE-4, over whole histories."""

from onceward.adapters.authority.scopes import LIFECYCLE
from onceward.model.authority import Step, actions
from onceward.model.authority.rules.lifecycle import is_at_rest
from onceward.model.authority.state import World
from onceward.spec.declarations import Progress


def _is_progress(step: Step) -> bool:
    return type(step.action) not in (actions.Crash, actions.Disconnect, actions.Restart)


def _is_quiescent(scope: actions.Scope, world: World) -> bool:
    """Every run can end. Where every operation is on the menu, every node can also be seen to its end."""
    if any(writer.attempt for writer in world.writers.values()):
        return False
    subject = world.subject
    return scope.name != LIFECYCLE.name or all(is_at_rest(subject, name) for name in subject.nodes)


def _is_work(step: Step) -> bool:
    """The executor is called, or a node changes phase."""
    name = step.answer.committed and step.operation.node
    moved = name and step.old.nodes[name].phase != step.new.nodes[name].phase
    return bool(moved or (step.answer.calls and step.started))


PROGRESS = Progress(_is_quiescent, "LIFE-3", _is_progress, _is_work, loop_rule="LIFE-4")
