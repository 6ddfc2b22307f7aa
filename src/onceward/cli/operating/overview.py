"""The whole store at a glance: all that is unfinished, and the latest of what has ended."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from onceward.agent.operating.finding import RUNS
from onceward.cli.operating import filters
from onceward.cli.operating.formatting import Report, is_done_with
from onceward.guard.operating import CALLS
from onceward.kernel.errors import StoreError
from onceward.runner import listing
from onceward.runner.listing import Kind, Selection
from onceward.stores.authority import PREFIX
from onceward.stores.backend import Backend
from onceward.stores.errors import Erased
from onceward.stores.index import NO_ENTRY, NO_LIMIT

Read = Callable[[str], Report]
LATEST = 20


class Overview:
    def __init__(self, backend: Backend, wanted: Selection, *, shows_all: bool):
        self._backend, self._wanted = backend, wanted
        self._latest = NO_LIMIT - 1 if shows_all else LATEST
        self._rest: Report = {"unreadable": [], "more": False, "unindexed": 0}

    def report(self, of_run: Read, of_call: Read, of_subject: Read) -> Report:
        subjects = [] if self._wanted.metadata else listing.stateless(self._backend, PREFIX)
        return {
            "runs": self._of_a_kind(RUNS, self._wanted, of_run),
            "guarded": self._of_a_kind(CALLS, filters.for_guarded_calls(self._wanted), of_call),
            "subjects": list(self._read(subjects, of_subject)),
        } | self._rest

    def _of_a_kind(self, kind: Kind[Any], wanted: Selection, read: Read) -> list[Report]:
        """One more than is shown tells that there are more."""
        found = listing.candidates(self._backend, kind, wanted, self._latest + 1)
        can_migrate = hasattr(self._backend, "migrate")
        self._rest["unindexed"] += sum(can_migrate and it.entry in (None, NO_ENTRY) for it in found)
        ended = {it.id: it.entry.since_ms for it in found if it.entry and it.entry.state in kind.finished}
        left_out = self._beyond_the_latest(ended)
        reports = list(self._read((it.id for it in found if it.id not in left_out), read))
        # Those that the index could not speak for may have ended too.
        left_out = self._beyond_the_latest(
            {it["run_id"]: it["since_ms"] for it in reports if is_done_with(it)}
        )
        return [it for it in reports if it["run_id"] not in left_out]

    def _beyond_the_latest(self, since_ms: dict[str, int]) -> set[str]:
        beyond = sorted(since_ms, key=since_ms.__getitem__, reverse=True)[self._latest :]
        self._rest["more"] |= bool(beyond)
        return set(beyond)

    def _read(self, names: Iterable[str], read: Read) -> Iterator[Report]:
        """One damaged log does not hide the others."""
        for name in names:
            try:
                report = read(name)
            except Erased:
                continue
            except StoreError as error:
                self._rest["unreadable"].append({"run_id": name, "error": str(error)})
                continue
            if self._wanted.admits(report["state"], report.get("metadata", {}), report["since_ms"]):
                yield report
