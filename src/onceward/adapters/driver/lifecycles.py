"""The driver's state diagram: what to follow, and what to call each change."""

from onceward.model.driver import Step
from onceward.model.driver.actions import Commit, Restart
from onceward.model.driver.state import State
from onceward.spec.declarations import Lifecycle


def _focus(state: State) -> dict[str, str]:
    focus = state.live.operation.focus
    if focus is None:
        return {}
    return {"focus": "nested workflow" if focus.nested else focus.on}


def _what_moved_it(step: Step, thing: str) -> str:
    if isinstance(step.action, Restart):
        return "a rebuild that finds the step appended"
    if isinstance(step.action, Commit):
        return "the commit of a staged step"
    name = type(step.action).__name__
    return f"a committed {name}" if step.committed else name


LIFECYCLES = (Lifecycle("The driver's focus", "Who gets the next input.", _focus, _what_moved_it),)
