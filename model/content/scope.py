"""A small world to explore: settings, a fixed opening, and then a menu."""

from typing import Any

from attrs import frozen

from onceward.model.content import actions as a
from onceward.model.content.state import Run, Settings


@frozen(eq=False)
class Scope:
    """Texts never merge as abstract states do, so the opening leads straight to the place of interest."""

    name: str
    settings: Settings
    opening: tuple[Any, ...]
    depth: int  # How many inputs from the menu follow it.
    menu: tuple[Any, ...]

    @property
    def bounds(self) -> str:
        return f"{len(self.opening)} fixed inputs, then {self.depth} from a menu of {len(self.menu)}"


def enabled(scope: Scope, run: Run) -> list[Any]:
    taken = run.steps - 1
    if run.terminal or taken >= len(scope.opening) + scope.depth:
        return []
    return [it for it in scope.opening[taken : taken + 1] or scope.menu if is_awaited(run, it)]


def is_awaited(run: Run, action: Any) -> bool:
    """The host answers only what is pending, and a launch before anything else. Mistakes are the driver's."""
    if run.root is None:
        return isinstance(action, (a.Start, *a.CONTROLS)) and not isinstance(action, a.Compact)
    if run.awaited("spawn_tasks"):
        return a.kind_answered(action) == "spawn_tasks"
    if kind := a.kind_answered(action):
        return run.awaited(kind) is not None
    return (
        action.place < len(run.live) if isinstance(action, a.ChildDone) else not isinstance(action, a.Start)
    )
