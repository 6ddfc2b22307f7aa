"""What a store's index says of each log, and how it is asked."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from onceward.kernel.authority.state import Stored

UNSTATED = "unstated"  # The state of a log that has never been given one.
NO_LIMIT = 2**63 - 1


class IndexEntry(Stored, frozen=True):
    """States, owners and labels are short words, of ASCII letters, digits and `-`."""

    state: str
    since_ms: int = 0
    owner: str = ""
    # Only with a log's first record. They stay, and a search does not return them.
    labels: tuple[str, ...] = ()


NO_ENTRY = IndexEntry(UNSTATED)


class Query(NamedTuple):
    prefix: str  # Of the logs' names. It has a `/`.
    states: Collection[str]
    labels: Sequence[str] = ()  # A log must have them all.
    until_ms: int = NO_LIMIT  # The latest `since_ms`.
    limit: int = NO_LIMIT  # For each state: so many with the latest `since_ms`.


def kind_of(name: str) -> str:
    """Such as `run/`. Each kind of log is indexed by itself."""
    return name[: name.find("/") + 1]
