"""An authority subject and the notes beside it, in one log, so that one append writes them together."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import msgspec

from onceward.kernel.authority import journal
from onceward.kernel.authority.dimensions import DIMENSIONS, Amount
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Entry, Phase, Stored, Subject
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.digests import canonical
from onceward.kernel.errors import Refused
from onceward.runner import stepping
from onceward.stores.authority import AuthorityStore
from onceward.stores.backend import Backend
from onceward.stores.bundles import BundledLogs

SUBJECT = "run"
NOTES = "notes"
_WAY_ON = {"pending": "start", "failed": "replan", "started": "fail"}

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound=Stored)


def limits_of(whose: str, limits: Mapping[str, Amount | None]) -> dict[str, Amount | None]:
    """With no limit that was not given."""
    return {name: limits.get(name) for name, dimension in DIMENSIONS.items() if dimension.whose == whose}


class Transaction:
    """For one thread at a time. Whatever is done to it is durable only once `transact` returns."""

    is_short = False  # Whether its log seldom has more than a few records.

    def __init__(self, backend: Backend, log: str):
        self.backend, self.log = backend, log
        self.reopen()

    def reopen(self) -> None:
        """After an exception, what is held in memory cannot be trusted."""
        self.logs = BundledLogs(self.backend, self.log, is_short=self.is_short)
        self._forget()

    def transact(self, decide: Callable[[], Value]) -> Value:
        """Decide, and write it all at once (RUN-5). A loser decides again, holding the others off."""
        value = decide()
        while not self.logs.commit():
            with self.backend.turn(self.logs.log):
                self.logs.catch_up()
                self._forget()
                value = decide()
                if self.logs.commit():
                    break
        return value

    def transact_or_refuse(self, decide: Callable[[], Value | Refused]) -> Value:
        """A refusal that is returned, and not raised, stands only if the log has not moved meanwhile."""
        value = self.transact(decide)
        if isinstance(value, Refused):
            raise value
        return value

    def _forget(self) -> None:
        self.authority = AuthorityStore(self.logs)

    @property
    def subject(self) -> Subject:
        return self.authority.last_seen(SUBJECT)

    def draft(self) -> Draft:
        """The subject with the tickets of dead owners ended."""
        return journal.open_draft(self.authority.snapshot(SUBJECT))

    def entry(self, effect: str) -> Entry | None:
        return self.authority.find_entries(self.subject, [effect]).get(effect)

    def begin(self, operation: Operation, owner: str = "") -> AttemptStep:
        """Permit, preflight, and then claim or commit. Raises `Refused`."""
        permit = stepping.issue(self.authority, SUBJECT, operation, os.urandom(8).hex())
        return stepping.take_step(self.authority, Attempt(operation, permit, operation.effects), owner)

    def clear_failure(self, node: str) -> Phase:
        """Returns `pending` or `started`. Raises `Refused`."""
        while True:
            phase, ledger = self.subject.nodes[node].phase, self.subject.ledgers.get(node)
            if phase != "failed" and not (ledger and ledger.failure):
                return phase
            self.begin(Operation(_WAY_ON[phase], node=node))

    def note(self, note: Stored, keys: Sequence[str] = (), log: str = NOTES) -> None:
        self.logs.append(log, self.logs.length(log), canonical(note), keys)

    def noted(self, key: str, kind: type[Kind]) -> Kind | None:
        data = self.logs.find(NOTES, key, self.logs.length(NOTES))
        return None if data is None else msgspec.json.decode(data, type=kind)
