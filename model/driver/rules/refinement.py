"""Each step is a step of the core's driver."""

from functools import lru_cache

from onceward.model import core
from onceward.model.driver import actions as a
from onceward.model.driver.rules.book import BOOK, Step
from onceward.model.driver.state import Focus, State
from onceward.model.refinement import Claim, CoreStep, Verdict, refines

Foci = tuple[Focus | None, ...]  # The live one, the stored one, and the staged one if a step is staged.


@BOOK.rule(
    "the process dies after a step that moves the focus is appended, and before it is committed",
    lambda step: type(step.action) is a.Restart and step.now.focus != step.was.focus,
)
def the_focus_follows_the_core(step: Step) -> Verdict:
    """REFINE-4: The live, the staged and the durable focus move only as in the core.

    That is how FOCUS-1 reaches this model, for any number of steps, dropped plans and crashes.
    """
    return refines(focus_claims(step))


def focus_claims(step: Step) -> list[Claim]:
    before, (status, _, planned), after = step.before, step.answer, step.after
    is_dropped = after.poisoned and before.staged is not None
    kind: type = type(step.action)
    return _claims(kind, status, planned and planned.focus, is_dropped, _foci(before), _foci(after))


def _foci(state: State) -> Foci:
    live, stored = state.live.operation.focus, state.stored.operation.focus
    return (live, stored, state.staged.operation.focus) if state.staged else (live, stored)


@lru_cache(4096)
def _claims(
    kind: type, status: str, planned: Focus | None, is_dropped: bool, before: Foci, after: Foci
) -> list[Claim]:
    number = [*before, planned, *after].index  # The core's foci are numbers: places in this list.
    steps: list[CoreStep] = []
    if status in ("prepared", "committed") and issubclass(kind, a.Input):
        steps.append((core.plan, number(planned)))
    # Only before a `Commit` is the append an action of its own.
    if kind is a.Append or (status == "committed" and kind is not a.Commit):
        steps.append((core.append,))
    if status == "committed":
        steps.append((core.install,))
    if is_dropped or (status == "done" and issubclass(kind, a.Abort)):
        steps.append((core.discard,))
    if kind is a.Restart:
        steps.append((core.rebuild,))

    def in_the_core(foci: Foci) -> core.Driver:
        live, stored, *staged = map(number, foci)
        return core.Driver(live, staged[0] if staged else None, stored)

    return [Claim("the focus", in_the_core(before), tuple(steps), in_the_core(after))]
