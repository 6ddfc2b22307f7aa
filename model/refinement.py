"""What it means for a step of a full model to be a step of the core.

A model's step is read, for each thing that it touches, as a `Claim`. Which of the core's steps it claims to
be follows from what was done and answered, never from the state that it left. The core then takes them.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from onceward.model import core
from onceward.spec.rules import Broken

State = core.Subject | core.Effect | core.Driver
Verdict = bool | Broken
CoreStep = tuple[Callable[..., Any], *tuple[Any, ...]]  # A function of the core, and its other arguments.

# A full model has no revision numbers and no count of runs. These stand for all; contracts/core.py shows why.
REVISION, AN_EARLIER_REVISION = 1, 0
LATEST_RUN, AN_EARLIER_RUN = 2, 1
PERMITS = {
    "unissued": core.Subject(REVISION),
    "fresh": core.Subject(REVISION, permit=REVISION),
    "stale": core.Subject(REVISION, permit=AN_EARLIER_REVISION),
    "spent": core.Subject(REVISION, permit=AN_EARLIER_REVISION, uses=1),
}
STATUSES = {
    "started": core.Status.STARTED,
    "unknown": core.Status.STARTED,
    "completed": core.Status.COMPLETED,
}


class Claim(NamedTuple):
    about: str
    before: State
    steps: tuple[CoreStep, ...]  # With none, it claims to have left the thing as it was.
    after: State | None  # None if the model has let go of the thing.


def effect(repeatable: bool, status: str | None, result: int = 0) -> core.Effect:
    return core.Effect(repeatable, STATUSES.get(status or "", core.Status.IDLE), result, LATEST_RUN)


def standing(it: core.Subject) -> str:
    if it.permit is None:
        return "unissued"
    if it.uses:
        return "spent"
    return "fresh" if it.permit == it.revision else "stale"


def visible(it: State) -> dict[str, Hashable]:
    """The part of the core's state that the full models have too."""
    if isinstance(it, core.Subject):
        return {"permit": standing(it), "charged": it.charged, "carry": it.carry}
    if isinstance(it, core.Effect):
        result = it.result if it.status is core.Status.COMPLETED else None
        return {"repeatable": it.repeatable, "status": it.status.value, "result": result}
    return {"focus": it.focus, "staged": it.staged, "durable": it.durable}


@lru_cache(4096)
def objection(claim: Claim) -> str | None:
    """Why the core does not bear this claim out."""
    state = claim.before
    for step, *arguments in claim.steps:
        if (after := step(state, *arguments)) is None:
            return f"For {claim.about}, this step would be a `{step.__name__}` that the core refuses."
        state = after
    ours, theirs = visible(state), visible(claim.after or state)
    taken = " and ".join(f"`{step.__name__}`" for step, *_ in claim.steps) or "doing nothing"
    for name, value in ours.items():
        if theirs[name] != value:
            return f"For {claim.about}, {taken} in the core leaves `{name}` as {value}, not {theirs[name]}."
    return None


def refines(claims: Iterable[Claim]) -> Verdict:
    for claim in claims:
        if why := objection(claim):
            return Broken(why)
    return True
