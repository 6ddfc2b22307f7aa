"""What a server reads from the store. Each of these blocks."""

from collections.abc import Mapping
from typing import NamedTuple

from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import status
from onceward.agent.outcomes import Outcome
from onceward.agent.runs import Runs
from onceward.kernel.errors import Refused
from onceward.stores.backend import Backend
from onceward.stores.bundles import RUN_PREFIX


class Look(NamedTuple):
    outcome: Outcome
    length: int  # Of its log.
    steps: Mapping[str, int]  # Of each agent under way. A model's error moves none of them on.


def at(backend: Backend, run_id: str) -> Look | None:
    """None if it has been erased since it was listed."""
    try:
        run = RunTransaction(backend, run_id)
    except Refused as error:
        if error.code == "erased":
            return None
        raise
    if not run.logs.position:
        return None
    outcome = status.as_it_stands(run)
    return Look(outcome, run.logs.position, {it: state.head.next_step for it, _, state in run.running()})


def ready(backend: Backend) -> list[str]:
    return Runs(backend).ids(state="ready")


def stalled(backend: Backend, seen: Mapping[str, int | None]) -> dict[str, bool]:
    """Each run that waits or is blocked, and whether its log is past the length at which it was `seen`.

    One that was seen at None is another agent's.
    """

    def has_news(run_id: str) -> bool:
        length = seen.get(run_id, 0)
        return length is not None and (not length or bool(backend.read(RUN_PREFIX + run_id, length, 1)))

    return {it: has_news(it) for state in ("blocked", "waiting") for it in Runs(backend).ids(state=state)}
