"""One record of a subject, with all that the model needs to judge it."""

from functools import cached_property
from typing import Literal, NamedTuple

from attrs import define

from onceward.adapters.authority import translation
from onceward.kernel.authority import rulings
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.requests import Request
from onceward.kernel.authority.state import Entry, Subject
from onceward.model.authority import state as model


class Awaited(NamedTuple):
    """The model's `Attempt`, before any report."""

    calls: tuple[tuple[Literal["execute", "probe", "compensate"], int], ...]  # With each effect's place.
    doubt: model.Code | None


@define
class Run:
    """A run that has claimed a node, and whose last record has not been seen."""

    request: Request
    fence: int
    commits: int  # As many as there had been when it claimed.
    awaited: Awaited | None = None

    @cached_property
    def operation(self) -> model.Operation:
        return translation.operation(self.request)


class Case(NamedTuple):
    run: Run
    before: Subject
    change: Change
    after: Subject
    entries: dict[str, Entry]  # Those that the record can concern, as they were before it.

    @property
    def nodes(self) -> list[str]:
        """Those that the record can concern."""
        request, before, change = self.run.request, self.before, self.change
        names = {
            request.node,
            *request.nodes,
            *request.node_limits,
            *change.nodes,
            *change.ledgers,
            *change.plans,
            *(change.raised.node_limits if change.raised else ()),
            *change.released,
            *before.tickets,
            *(before.ledgers if change.ended else ()),
        }
        return sorted(names.union([entry.node for entry in self.entries.values()]))

    @property
    def is_fresh(self) -> bool:
        return self.run.commits == self.before.head.commits

    @property
    def is_overtaken(self) -> bool:
        """It clears another run than its permit names. One that names none leaves nothing to compare."""
        commit, request = self.change.commit, self.change.request
        if not (commit and request):
            return False
        named = rulings.run_named_by(commit.permit_id)
        return named is not None and named != rulings.run_to_clear(self.before, request)

    @property
    def ends_the_run(self) -> bool:
        keeps_its_ticket = self.run.fence in [it.fence for it in self.after.tickets.values()]
        return not self.change.claimed and (self.change.commit is not None or not keeps_its_ticket)
