"""An authority subject and the notes beside it, in one log, so that one append writes them together."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Self, TypeVar

import msgspec

from onceward.kernel.authority import journal, permits
from onceward.kernel.authority.dimensions import DIMENSIONS, Amount
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Entry, Phase, Refusal, Stored, Subject
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.digests import canonical
from onceward.kernel.errors import Refused
from onceward.kernel.log.codec import SHORT
from onceward.runner import stepping
from onceward.stores.authority import AuthorityStore
from onceward.stores.backend import Backend
from onceward.stores.bundles import BundledLogs
from onceward.stores.index import UNSTATED

SUBJECT = "run"
NOTES = "notes"
ACTIVE = "active"  # In the index: its state can change without a write, so only its log can tell.
_WAY_ON = {"pending": "start", "failed": "replan", "started": "fail"}

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound=Stored)


def limits_of(whose: str, limits: Mapping[str, Amount | None]) -> dict[str, Amount | None]:
    """With no limit that was not given."""
    return {name: limits.get(name) for name, dimension in DIMENSIONS.items() if dimension.whose == whose}


def this_worker() -> str:
    return f"{os.uname().nodename}:{os.getpid()}"


class Transaction:
    """For one thread at a time. Whatever is done to it is durable only once `transact` returns."""

    is_short = False  # Whether its log seldom has more than a few records.
    is_indexed = False  # Whether the store's index has its state.

    def __init__(self, backend: Backend, log: str):
        self.backend, self.log = backend, log
        self._claimant = ""
        self.reopen()

    def reopen(self) -> None:
        """After an exception, what is held in memory cannot be trusted."""
        self.logs = BundledLogs(self.backend, self.log, is_short=self.is_short)
        self._forget()

    def transact(self, decide: Callable[[], Value], at_rest: Callable[[Self], str] | None = None) -> Value:
        """Decide, and write it all at once (RUN-5). A loser decides again, holding the others off.

        `at_rest` stands in for the method of that name, where the state is worked out in a higher layer.
        """
        value = decide()
        is_written = self._commit(at_rest)
        while not is_written:  # A turn can be lost too, as it is with a connection.
            with self.backend.turn(self.logs.log):
                self.logs.catch_up()
                self._forget()
                value = decide()
                is_written = self._commit(at_rest)
        return value

    def at_rest(self) -> str:
        """Its state for the index, when it has ended or has no ticket."""
        return ACTIVE

    def standing(self, at_rest: Callable[[Self], str] | None = None) -> tuple[str, str]:
        """Its state for the index, and the owner of its tickets if they have just one."""
        subject = self.subject
        if subject.ended or not subject.tickets:
            return at_rest(self) if at_rest else self.at_rest(), ""
        owners = {ticket.owner for ticket in subject.tickets.values()}
        return ACTIVE, owners.pop() if len(owners) == 1 else ""

    def enter_in_the_index(self, at_rest: Callable[[Self], str]) -> None:
        """For a log of format 1. Whoever writes to it first does that too."""
        if self.logs.entry.state == UNSTATED and not self.logs.commit(*self.standing(at_rest)):
            self._forget()

    @property
    def since_ms(self) -> int:
        """When it came to its state. While that is `active`, when it last moved."""
        entry = self.logs.entry
        return self.logs.written_ms if entry.state in (ACTIVE, UNSTATED) else entry.since_ms

    def _commit(self, at_rest: Callable[[Self], str] | None) -> bool:
        if self.logs.is_due_a_checkpoint and self.logs.has_staged:
            self._stage_checkpoints()
        if not (self.is_indexed and self.logs.has_staged):
            return self.logs.commit()
        state, owner = self.standing(at_rest)
        is_my_first = owner and owner == self._claimant and owner != self.logs.entry.owner
        return self.logs.commit(state, owner, this_worker() if is_my_first else "")

    def _stage_checkpoints(self) -> None:
        """Those that an earlier writer staged have gone with it."""
        self.authority.save_checkpoint(self.subject)

    def transact_or_refuse(self, decide: Callable[[], Value | Refused]) -> Value:
        """A refusal that is returned, and not raised, stands only if the log has not moved meanwhile."""
        value = self.transact(decide)
        if isinstance(value, Refused):
            raise value
        return value

    def _forget(self) -> None:
        self.authority = AuthorityStore(self.logs, digest_size=SHORT)
        self.settled: dict[str, Entry] = {}  # Saves looking a finished effect up again.

    @property
    def subject(self) -> Subject:
        return self.authority.last_seen(SUBJECT)

    def draft(self) -> Draft:
        """The subject with the tickets of dead owners ended."""
        return journal.open_draft(self.authority.snapshot(SUBJECT))

    def entry(self, effect: str) -> Entry | None:
        return self.settled.get(effect) or self.authority.find_entries(self.subject, [effect]).get(effect)

    def begin(self, operation: Operation, owner: str = "") -> AttemptStep:
        """Permit, preflight, and then claim or commit. Raises `Refused`."""
        self._claimant = owner or self._claimant
        permit = permits.for_use_at_once(self.authority.load(SUBJECT), operation)
        step = stepping.take_step(self.authority, Attempt(operation, permit, operation.effects), owner)
        if step.change is None and (refused := step.result):
            raise Refusal(str(refused.code), str(refused.detail), refused.dimension).exception()
        return step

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
