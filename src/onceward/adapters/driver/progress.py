"""What progress means for the driver: PENDING-3 and SPEND-3, over whole histories."""

from onceward.model.driver import Scope, Step, actions
from onceward.model.driver.state import State
from onceward.spec.declarations import Progress


def _is_progress(step: Step) -> bool:
    return not isinstance(step.action, actions.Restart | actions.Cancel) and step.answer.status != "rejected"


def _is_quiescent(scope: Scope, state: State) -> bool:
    """It has ended, failed closed, or come to its scope's bound or to an input that the scope leaves out."""
    operation = state.live.operation
    if operation.terminal or state.poisoned or operation.steps >= scope.max_steps:
        return True
    answerable = {actions.kind_answered(it) for it in scope.inputs if isinstance(it, actions.Resolution)}
    return any(effect.kind not in answerable for effect in operation.pending)


PROGRESS = Progress(_is_quiescent, "PENDING-3", _is_progress, lambda step: step.effects, loop_rule="SPEND-3")
