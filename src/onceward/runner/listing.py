"""Finds runs and guarded calls by state, age and metadata: from the index, or else from their logs.

A state that can change without a write, as `running` does when its worker dies, is indexed as `active`.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from math import isfinite
from typing import Generic, NamedTuple, TypeVar

from attrs import Factory, frozen

from onceward.kernel.authority import inputs
from onceward.kernel.digests import digest
from onceward.kernel.errors import StoreError
from onceward.runner.transaction import ACTIVE, Transaction
from onceward.stores.authority import now_ms
from onceward.stores.backend import Backend, Indexing
from onceward.stores.errors import DAMAGE, Erased
from onceward.stores.index import NO_ENTRY, NO_LIMIT, UNSTATED, IndexEntry, Query

logger = logging.getLogger(__name__)

Log = TypeVar("Log", bound=Transaction)
Age = timedelta | float  # Or seconds.


@frozen
class Kind(Generic[Log]):
    """Runs, or guarded calls."""

    prefix: str
    open: Callable[[Backend, str], Log]
    look: Callable[[Log], tuple[str, Mapping[str, str]]]  # Its state now, and its metadata.
    at_rest: Callable[[Log], str]  # Its state in the index, while no ticket can change that.
    resting: Collection[str]  # The states of the index that are not finished, beside `active`.
    finished: Collection[str]  # With nothing unknown or in flight.
    at_work: Collection[str]  # What it can be while a live worker has a call under way.


@frozen
class Selection:
    state: str | None = None
    metadata: Mapping[str, str] = Factory(dict)
    until_ms: int = NO_LIMIT

    def admits(self, state: str, metadata: Mapping[str, str], since_ms: int) -> bool:
        return (
            self.state in (None, state)
            and self.metadata.items() <= metadata.items()
            and since_ms <= self.until_ms
        )


class Candidate(NamedTuple):
    id: str
    entry: IndexEntry | None  # None if the store has no index.


def until_ms(older_than: Age | None) -> int:
    if older_than is None:
        return NO_LIMIT
    seconds = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
    is_a_number = type(seconds) is int or (isinstance(seconds, float) and isfinite(seconds))
    if not is_a_number or seconds < 0:
        inputs.reject("older_than", "a timedelta or a number of seconds, and not negative", older_than)
    return max(0, now_ms() - int(min(seconds, NO_LIMIT) * 1000))


def required(older_than: Age | None) -> Age:
    """So that a missing setting does not prune everything."""
    return inputs.reject("older_than", "an age", None) if older_than is None else older_than


def labels_of(metadata: Mapping[str, str]) -> tuple[str, ...]:
    """Digests, so that the index holds nobody's name."""
    return tuple(digest(name, value).hex()[:32] for name, value in sorted(metadata.items()))


def search(backend: Backend, query: Query) -> Mapping[str, IndexEntry] | None:
    """None if the backend has no index, or the store none yet."""
    ask = getattr(backend, Indexing.search.__name__, None)
    return ask(query) if ask else None


def scan(backend: Backend, prefix: str) -> list[str]:
    return [log.removeprefix(prefix) for log in backend.logs() if log.startswith(prefix)]


def stateless(backend: Backend, prefix: str) -> list[str]:
    """The ids of logs that are never given a state, without listing all the others."""
    found = search(backend, Query(prefix, [UNSTATED]))
    return scan(backend, prefix) if found is None else sorted(it.removeprefix(prefix) for it in found)


def candidates(
    backend: Backend, kind: Kind[Log], wanted: Selection, latest: int = NO_LIMIT
) -> list[Candidate]:
    """All that may be wanted. Of each finished state, only so many of the `latest`."""
    query = Query(kind.prefix, (), labels_of(wanted.metadata), wanted.until_ms)
    resting, finished = (
        [it for it in states if wanted.state in (None, it)] for states in (kind.resting, kind.finished)
    )
    # The finished come last, since that is where the others may go meanwhile.
    if (found := search(backend, query._replace(states=[UNSTATED, ACTIVE, *resting]))) is None:
        return [Candidate(it, None) for it in scan(backend, kind.prefix)]
    if finished:
        found = {**found, **(search(backend, query._replace(states=finished, limit=latest)) or {})}
    is_alive, may_be_at_work = cache(backend.is_alive), wanted.state in (None, *kind.at_work)
    return [
        Candidate(log.removeprefix(kind.prefix), entry)
        for log, entry in sorted(found.items())
        if may_be_at_work or not (entry.owner and is_alive(entry.owner))
    ]


def ids(backend: Backend, kind: Kind[Log], wanted: Selection, *, may_write: bool = True) -> list[str]:
    """If it `may_write`, it indexes the logs of format 1 that it has to read, once the store has an index."""
    found, is_by_metadata_alone = [], wanted == Selection(metadata=wanted.metadata)
    for id, entry in candidates(backend, kind, wanted):
        if entry and (entry.state not in (ACTIVE, UNSTATED) or is_by_metadata_alone):
            found.append(id)
            continue
        with _passing_over(kind, id):
            log = kind.open(backend, id)
            if wanted.admits(*kind.look(log), log.since_ms):
                found.append(id)
            if may_write and entry == NO_ENTRY:
                with suppress(StoreError):  # It is read again next time.
                    log.enter_in_the_index(kind.at_rest)
    return found


def index_the_rest(backend: Backend, kind: Kind[Log]) -> int:
    """Gives each log of format 1 its state, unless it is damaged. Returns how many there were."""
    found = stateless(backend, kind.prefix)
    for id in found:
        with _passing_over(kind, id):
            kind.open(backend, id).enter_in_the_index(kind.at_rest)
    return len(found)


@contextmanager
def _passing_over(kind: Kind[Log], id: str) -> Iterator[None]:
    try:
        yield
    except Erased:
        pass
    except StoreError as error:
        if error.code not in DAMAGE:
            raise
        logger.warning("%r is passed over, since it cannot be read: %s", kind.prefix + id, error)
