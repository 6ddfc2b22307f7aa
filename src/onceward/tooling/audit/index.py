"""Holds the store's index against the logs that it speaks for."""

from collections.abc import Mapping
from typing import Any

from onceward.agent.operating.finding import RUNS
from onceward.guard.operating import CALLS
from onceward.runner import listing
from onceward.runner.listing import Kind
from onceward.runner.transaction import ACTIVE
from onceward.stores.backend import Backend
from onceward.stores.index import UNSTATED, IndexEntry, Query


class IndexAudit:
    def __init__(self, backend: Backend):
        self._backend = backend
        self._entries: dict[str, Mapping[str, IndexEntry] | None] = {}  # By prefix, as they first were.

    def complaint(self, name: str) -> tuple[int, str] | None:
        """The record at which a run or a guarded call is not as the index says, and how (FIND-1)."""
        kind: Kind[Any] | None = next((it for it in (RUNS, CALLS) if name.startswith(it.prefix)), None)
        if kind is None:
            return None
        log = kind.open(self._backend, name.removeprefix(kind.prefix))
        said, last = log.logs.entry, log.logs.position - 1
        if said.state not in (ACTIVE, UNSTATED) and (state := log.standing(kind.at_rest)[0]) != said.state:
            return last, f"it is recorded as {said.state}, but is {state}"
        if kind.prefix not in self._entries:
            self._entries[kind.prefix] = self._search(kind, kind.prefix)
        if (entries := self._entries[kind.prefix]) is None or entries.get(name) == said:
            return None
        # It may have moved since, and may be moving now.
        if (found := (self._search(kind, name) or {}).get(name)) == said or log.logs.catch_up():
            return None
        return last, f"the index has it as {found or 'nothing'}, and its log as {said}"

    def _search(self, kind: Kind[Any], prefix: str) -> Mapping[str, IndexEntry] | None:
        return listing.search(self._backend, Query(prefix, [UNSTATED, ACTIVE, *kind.resting, *kind.finished]))
