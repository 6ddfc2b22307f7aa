"""The core of a run. Each `advance` is one durable write: results, the driver's steps and the next claims.

It keeps nothing that the log does not hold, so starting, resuming and recovering are all the same thing.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from reprlib import repr as brief
from typing import NamedTuple

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import DIMENSIONS
from onceward.kernel.authority.requests import Operation, parse_subject
from onceward.kernel.authority.state import Refusal
from onceward.kernel.driver.wire import steps
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner import stepping
from onceward.runner.agent import approvals, calls, children, context, memories, replies, standing
from onceward.runner.agent.books import ROOT, SUBJECT, Books, child_id
from onceward.runner.agent.claims import Claims, Heard, Launch
from onceward.runner.agent.definition import Definition, agent_of
from onceward.runner.agent.hosting import MISMATCH, Pending, mismatch
from onceward.runner.agent.notes import TERMS_KEY, Terms
from onceward.runner.agent.outcomes import Outcome

HOSTS: dict[type, Callable[[Pending], None]] = {
    steps.CallProvider: replies.host,
    steps.ExecuteTools: calls.host_tools,
    steps.RequestApproval: approvals.host_approval,
    steps.SpawnTasks: children.host_spawn,
    steps.PreemptTasks: children.host_preempt,
    steps.PersistMemory: memories.refuse_write,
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
        self._terms: Terms | None = None
        self._flying: set[str] = set()
        self._given_up: dict[str, Refusal] = {}

    def advance(self, heard: Sequence[Heard] = ()) -> Advance:
        if not (self.owner and self.books.backend.is_alive(self.owner)):
            self.close()
            self.owner = self.books.backend.acquire_owner()
        advance = self.books.transact(partial(self._decide, heard))
        self._flying, self._given_up = advance.claims.flying, advance.claims.given_up
        self._terms = self._terms or self.books.noted(TERMS_KEY, Terms)
        return advance

    def record(self, heard: Sequence[Heard]) -> None:
        """After an exception: write whichever of these the log lacks, and start nothing."""

        def decide() -> None:
            claims = self._claims(self._terms or self._open())
            for launch, report in heard:
                if not stepping.has_moved_on(self.books.authority, launch.flight):
                    claims.hear(launch, report)

        self.books.reopen()
        self.books.transact(decide)

    def close(self) -> None:
        """Ends its tickets, which puts every call that has not reported in doubt."""
        owner, self.owner = self.owner, ""
        if owner:
            self.books.backend.release_owner(owner)

    def _claims(self, terms: Terms) -> Claims:
        """A run keeps the limits that it began with."""
        lane_limits = limits_of("node", terms.terms["limits"])
        return Claims(self.books, self.owner, lane_limits, set(self._flying), dict(self._given_up))

    def _decide(self, heard: Sequence[Heard]) -> Advance:
        books, terms = self.books, self._terms or self._open()
        claims = self._claims(terms)
        for launch, report in heard:
            claims.hear(launch, report)
        if not books.subject.ended:
            if self._has_a_live_peer():
                claims.refusals.append(PEER_AT_WORK)
            else:
                self._drive(claims, terms.nonce, ROOT, (), self._definition)
                if books.state(ROOT).head.terminal is not None:
                    books.begin(Operation("stop"))
        if claims.flying:
            return Advance(claims.launches, None, claims)
        why = min(claims.refusals, key=lambda it: it.code != MISMATCH, default=None)
        if why is not PEER_AT_WORK and not books.subject.ended:
            standing.note_block(books, why)
        return Advance(claims.launches, standing.outcome(books, why), claims)

    def _has_a_live_peer(self) -> bool:
        owners = {ticket.owner for ticket in self.books.subject.tickets.values()} - {self.owner}
        return any(map(self.books.backend.is_alive, owners))

    def _drive(
        self, claims: Claims, nonce: str, operation_id: str, path: tuple[str, ...], definition: Definition
    ) -> None:
        """Host an operation's effects and drive its children, until nothing more moves."""
        books, before, refusals = self.books, None, len(claims.refusals)
        while (state := books.state(operation_id)) is not before:
            del claims.refusals[refusals:]  # Only the last round's still stand.
            before = state
            for published in state.head.pending:
                pending = Pending(
                    claims, nonce, self._definition, path, definition, operation_id, state, published
                )
                HOSTS[type(published.effect)](pending)
                if books.state(operation_id) is not state:
                    break
            else:
                for number in () if children.is_stopping_its_children(state) else sorted(state.tasks.live):
                    child, name = child_id(operation_id, number), agent_of(state.tasks.nodes[number].spec)
                    if name in definition.agents:
                        self._drive(claims, nonce, child, (*path, name), definition.agents[name])
                    else:
                        claims.refusals.append(mismatch(f"the agent {name}"))
                    if books.state(child).head.terminal is not None:
                        children.report_end(books, operation_id, number)

    def _open(self) -> Terms:
        if (found := self.books.noted(TERMS_KEY, Terms)) is None:
            return self._create()
        if self._prompt not in (None, first := found.terms["prompt"]):
            raise Refused(
                MISMATCH,
                f"run {self.books.run_id!r} began with the prompt {brief(first)}, not {brief(self._prompt)}; "
                "leave the prompt out to resume that run, or use a new run_id",
            )
        return found

    def _create(self) -> Terms:
        books = self.books
        if self._prompt is None:
            raise Refused(
                "run-not-found", f"there is no run {books.run_id!r} to resume; to start one, give a prompt"
            )
        inputs.visible_identifier("run_id", books.run_id)
        terms = Terms(os.urandom(8).hex(), {"limits": dict(self._limits), "prompt": self._prompt})
        books.note(terms, [TERMS_KEY])
        nodes, limits = {ROOT: limits_of("node", self._limits)}, limits_of("subject", self._limits)
        books.authority.create(*parse_subject(SUBJECT, nodes, limits, None))
        if fault := children.start(books, ROOT, self._definition, self._prompt):
            raise InvalidInput("invalid-argument", f"the run cannot start: {fault.message}")
        return terms
