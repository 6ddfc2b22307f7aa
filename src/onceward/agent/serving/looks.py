"""What a server reads from the store. Each of these blocks."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import status
from onceward.agent.operating.finding import RUNS
from onceward.agent.outcomes import Outcome
from onceward.runner import listing
from onceward.runner.transaction import ACTIVE
from onceward.stores.backend import Backend
from onceward.stores.errors import Erased
from onceward.stores.index import IndexEntry, Query

Listing = Mapping[str, IndexEntry]  # By run. It comes from the index alone, and opens no log.


class Look(NamedTuple):
    outcome: Outcome
    length: int  # Of its log.
    steps: Mapping[str, int]  # Of each agent under way. A model's error moves none of them on.


def at(backend: Backend, run_id: str) -> Look | None:
    """None if it has been erased since it was listed."""
    try:
        run = RunTransaction(backend, run_id)
        if not run.logs.position:
            return None
        outcome = status.as_it_stands(run)
    except Erased:
        return None
    return Look(outcome, run.logs.position, {it: state.head.next_step for it, _, state in run.running()})


def unattended(backend: Backend) -> Listing:
    """The runs that may be ready. Without an index, that is all of them."""
    if (found := listing.search(backend, Query(RUNS.prefix, [ACTIVE]))) is None:
        return dict.fromkeys(listing.scan(backend, RUNS.prefix), IndexEntry(ACTIVE))
    is_alive = cache(backend.is_alive)
    return _oldest_first({log: it for log, it in found.items() if not (it.owner and is_alive(it.owner))})


def resting(backend: Backend) -> Listing:
    """The runs that wait or are blocked."""
    return _oldest_first(listing.search(backend, Query(RUNS.prefix, RUNS.resting)) or {})


def _oldest_first(by_log: Mapping[str, IndexEntry]) -> Listing:
    ordered = sorted(by_log, key=lambda log: (by_log[log].since_ms, log))
    return {log.removeprefix(RUNS.prefix): by_log[log] for log in ordered}
