"""The core of a run. Each `advance` is one durable write: results, the driver's steps and the next claims.

It keeps nothing that the log does not hold, so starting, resuming and recovering are all the same thing.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from reprlib import repr as brief
from typing import Any, NamedTuple

from onceward.kernel.authority.dimensions import DIMENSIONS
from onceward.kernel.authority.requests import Operation, parse_subject
from onceward.kernel.authority.state import Refusal
from onceward.kernel.driver.wire import steps
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner.agent import calls, children, context, memories, replies, standing
from onceward.runner.agent.books import ROOT, SUBJECT, Books, child_id
from onceward.runner.agent.claims import Claims, Heard, Launch
from onceward.runner.agent.definition import Definition
from onceward.runner.agent.hosting import Pending
from onceward.runner.agent.notes import TERMS_KEY, Terms
from onceward.runner.agent.outcomes import Outcome

HOSTS: dict[type, Callable[[Pending], None]] = {
    steps.CallProvider: replies.host,
    steps.ExecuteTools: calls.host_tools,
    steps.RequestApproval: calls.host_approval,
    steps.SpawnTasks: children.host_spawn,
    steps.PreemptTasks: children.host_preempt,
    steps.PersistMemory: memories.host_write,
    steps.QueryMemory: memories.host_query,
    steps.ArchivePageOut: context.host_archive,
    steps.LoadPayload: context.host_load,
    steps.EvaluateMilestone: context.host_milestone,
}
PEER_AT_WORK = Refusal("effect-in-flight", "another worker is running this; call again when it has finished")


class Advance(NamedTuple):
    """Make these calls. With none, and none under way, the run stands at `outcome`."""

    launches: Sequence[Launch]
    outcome: Outcome | None
    claims: Claims


def limits_of(whose: str, limits: Mapping[str, float | None]) -> dict[str, float | None]:
    """An agent has no limit that it was not given."""
    return {name: limits.get(name) for name, dimension in DIMENSIONS.items() if dimension.whose == whose}


class Session:
    """One worker's turn at one run. While a peer has a call under way, it starts none."""

    def __init__(self, books: Books, definition: Definition, prompt: str | None, limits: Mapping[str, float]):
        self.books = books
        self.owner = ""
        self._definition, self._prompt, self._limits = definition, prompt, limits
        self._lane_limits = limits_of("node", limits)
        self._terms: Terms | None = None
        self._flying: set[str] = set()
        self._given_up: dict[str, Refusal] = {}

    def advance(self, heard: Sequence[Heard] = (), *, go_on: bool = True) -> Advance:
        """Without `go_on`, it records what it has heard and starts nothing."""
        if not (self.owner and self.books.backend.is_alive(self.owner)):
            self.close()
            self.owner = self.books.backend.acquire_owner()
        advance = self.books.transact(partial(self._decide, heard, go_on))
        self._flying, self._given_up = advance.claims.flying, advance.claims.given_up
        self._terms = self._terms or self.books.noted(TERMS_KEY, Terms)
        return advance

    def close(self) -> None:
        """Ends its tickets, which puts every call that has not reported in doubt."""
        owner, self.owner = self.owner, ""
        if owner:
            self.books.backend.release_owner(owner)

    def _decide(self, heard: Sequence[Heard], go_on: bool) -> Advance:
        books, terms = self.books, self._terms or self._open()
        claims = Claims(books, self.owner, self._lane_limits, set(self._flying), dict(self._given_up))
        for launch, report in heard:
            claims.hear(launch, report)
        if go_on and not books.subject.ended:
            if self._has_a_live_peer():
                claims.refusals.append(PEER_AT_WORK)
            else:
                self._drive(claims, terms.nonce, ROOT, self._definition)
                if books.state(ROOT).head.terminal is not None:
                    books.begin(Operation("stop"))
        outcome = None if claims.flying else standing.outcome(books, next(iter(claims.refusals), None))
        return Advance(claims.launches, outcome, claims)

    def _has_a_live_peer(self) -> bool:
        owners = {ticket.owner for ticket in self.books.subject.tickets.values()} - {self.owner}
        return any(map(self.books.backend.is_alive, owners))

    def _drive(self, claims: Claims, nonce: str, operation_id: str, definition: Definition) -> None:
        """Host an operation's effects and drive its children, until nothing more moves."""
        books, before, refusals = self.books, None, len(claims.refusals)
        while (state := books.state(operation_id)) is not before:
            del claims.refusals[refusals:]  # Only the last round's still stand.
            before = state
            for published in state.head.pending:
                HOSTS[type(published.effect)](
                    Pending(claims, nonce, definition, operation_id, state, published)
                )
                if books.state(operation_id) is not state:
                    break
            else:
                for number in sorted(state.tasks.live):
                    child = child_id(operation_id, number)
                    self._drive(claims, nonce, child, definition.agent_of(state.tasks.nodes[number].spec))
                    if books.state(child).head.terminal is not None:
                        children.report_end(books, operation_id, definition, number)

    def _open(self) -> Terms:
        wanted: dict[str, Any] = {"limits": dict(self._limits), **dict(self._definition.terms())}
        if (found := self.books.noted(TERMS_KEY, Terms)) is None:
            return self._create(wanted)
        if self.books.subject.ended:
            wanted = dict(found.terms)
        wanted["prompt"] = found.terms["prompt"] if self._prompt is None else self._prompt
        for name, value in found.terms.items():
            if name not in wanted or wanted[name] != value:
                now = f"is now {brief(wanted[name])}" if name in wanted else "is now missing"
                raise Refused(
                    "run-mismatch",
                    f"run {self.books.run_id!r} began with {name} as {brief(value)}, which {now}; "
                    "put it back to resume that run, or use a new run_id",
                )
        return found

    def _create(self, wanted: dict[str, Any]) -> Terms:
        books = self.books
        if self._prompt is None and not self._definition.nodes:
            raise Refused("run-not-found", f"there is no run {books.run_id!r} to resume; give a prompt")
        terms = Terms(os.urandom(8).hex(), {**wanted, "prompt": self._prompt or ""})
        books.note(terms, [TERMS_KEY])
        nodes, limits = {ROOT: self._lane_limits}, limits_of("subject", self._limits)
        books.authority.create(*parse_subject(SUBJECT, nodes, limits, None))
        if fault := children.start(books, ROOT, self._definition, self._prompt or ""):
            raise InvalidInput("invalid-argument", f"the run cannot start: {fault.message}")
        return terms
