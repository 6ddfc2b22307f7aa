"""The core of a run. Each `advance` is one durable write: results, the driver's steps and the next claims.

It keeps nothing that the log does not hold, so starting, resuming and recovering are all the same thing.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from reprlib import repr as brief
from typing import NamedTuple

from onceward.agent.conversations.past import ThreadPast
from onceward.agent.creating import create
from onceward.agent.definition import Definition, agent_of
from onceward.agent.hosts import approvals, calls, children, context, memories, milestones, outputs, replies
from onceward.agent.hosts.pending import MISMATCH, Pending, mismatch
from onceward.agent.log import attachments, keyed, turns
from onceward.agent.log.claims import Claims, Dispatch, Reported
from onceward.agent.log.notes import TERMS_KEY, RunConfig
from onceward.agent.log.overdue import CallOwners
from onceward.agent.log.thread import thread_named
from onceward.agent.log.transaction import ROOT, RunTransaction, child_id
from onceward.agent.operating import status
from onceward.agent.options import NO_OPTIONS, RunOptions
from onceward.agent.outcomes import Outcome
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Refusal
from onceward.kernel.driver.wire import steps
from onceward.kernel.errors import Refused
from onceward.runner import stepping
from onceward.runner.transaction import limits_of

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
    steps.EvaluateMilestone: milestones.host_milestone,
}
PEER_AT_WORK = Refusal("effect-in-flight", "another worker is running this; call again when it has finished")


class Advance(NamedTuple):
    """Make these calls. With none, and none under way, the run stands at `outcome`."""

    dispatches: Sequence[Dispatch]
    outcome: Outcome | None
    claims: Claims


class Session:
    """One worker's turn at one run. While a peer has a call under way, it starts none."""

    def __init__(
        self,
        run: RunTransaction,
        definition: Definition,
        prompt: str | None,
        limits: Mapping[str, Amount],
        options: RunOptions = NO_OPTIONS,
    ):
        self.run, self.options = run, options
        self.owner, self.call_owners = "", CallOwners(run.backend)
        self._definition, self._prompt, self._limits = definition, prompt, limits
        self._terms: RunConfig | None = None
        self._past: ThreadPast | None = None  # Once a run on a thread has its turn.
        self._in_flight: set[str] = set()
        self._given_up: dict[str, Refusal] = {}

    def advance(self, reported: Sequence[Reported] = ()) -> Advance:
        if not (self.owner and self.run.backend.is_alive(self.owner)):
            self.close()
            self.owner = self.run.backend.acquire_owner()
        while self.call_owners.lapsed:
            self._in_flight.discard(self.call_owners.lapsed.pop())
        advance = self.run.transact(partial(self._decide, reported), status.at_rest)
        while advance.outcome is None and not advance.claims.in_flight:
            advance = self._take_its_turn(advance)
        self.call_owners.keep_only(advance.claims.in_flight)
        self._in_flight, self._given_up = advance.claims.in_flight, advance.claims.given_up
        self._terms = self._terms or self.run.noted(TERMS_KEY, RunConfig)
        return advance

    def submit(self) -> Outcome:
        """Write the run if it is new, and start nothing."""
        terms = self.run.transact(self._open)
        if terms.thread and not self.run.subject.ended:  # From here on, no later message can overtake it.
            turns.take_turn(thread_named(self.run.backend, terms.thread), self.run)
        return status.as_it_stands(self.run)

    def _take_its_turn(self, advance: Advance) -> Advance:
        """Between two writes of the run, since it is a write to its thread."""
        thread = thread_named(self.run.backend, turns.thread_id_of(self.run) or "")
        if turn := turns.take_turn(thread, self.run):
            self._past = ThreadPast(thread, turn, self._definition.remembered)
            return self.run.transact(partial(self._decide, ()), status.at_rest)
        outcome = self.run.transact(partial(status.outcome, self.run))
        return advance._replace(outcome=outcome) if outcome.behind or self.run.subject.ended else advance

    def record(self, reported: Sequence[Reported]) -> None:
        """After an exception: write whichever of these the log lacks, and start nothing."""

        def decide() -> None:
            claims = self._claims(self._terms or self._open())
            for dispatch, report in reported:
                if not stepping.has_moved_on(self.run.authority, dispatch.attempt):
                    claims.record(dispatch, report)

        self.run.reopen()
        self.run.transact(decide, status.at_rest)

    def close(self) -> None:
        """Ends its tickets, which puts every call that has not reported in doubt."""
        self.call_owners.keep_only(set())
        owner, self.owner = self.owner, ""
        if owner:
            self.run.backend.release_owner(owner)

    def _claims(self, terms: RunConfig) -> Claims:
        """A run keeps the limits that it began with."""
        lane_limits = limits_of("node", terms.terms["limits"])
        return Claims(
            self.run, self.owner, lane_limits, set(self._in_flight), dict(self._given_up), self.call_owners
        )

    def _decide(self, reported: Sequence[Reported]) -> Advance:
        run, terms = self.run, self._terms or self._open()
        claims = self._claims(terms)
        for dispatch, report in reported:
            claims.record(dispatch, report)
        if not run.subject.ended:
            if terms.thread and self._past is None:
                return Advance((), None, claims)
            if self._has_a_live_peer():
                claims.refusals.append(PEER_AT_WORK)
            else:
                keyed.catch_up(run, claims.in_flight | claims.given_up.keys())
                self._drive(claims, terms.nonce, ROOT, (), self._definition)
                if run.state(ROOT).head.terminal is not None:
                    run.begin(Operation("stop"))
        # Each refers to `claims`. Left there, they would wait for the cycle collector.
        dispatches, claims.dispatches = claims.dispatches, []
        if claims.in_flight:
            return Advance(dispatches, None, claims)
        why = min(claims.refusals, key=lambda it: it.code != MISMATCH, default=None)
        if why is not PEER_AT_WORK and not run.subject.ended:
            status.note_block(run, why)
        return Advance(dispatches, outputs.typed(run, self._definition, status.outcome(run, why)), claims)

    def _has_a_live_peer(self) -> bool:
        owners = {ticket.owner for ticket in self.run.subject.tickets.values()} - {self.owner}
        return any(self.run.backend.is_alive(it) for it in owners if it not in self.call_owners)

    def _drive(
        self, claims: Claims, nonce: str, operation_id: str, path: tuple[str, ...], definition: Definition
    ) -> None:
        """Host an operation's effects and drive its children, until nothing more moves."""
        run, before, refusals = self.run, None, len(claims.refusals)
        while (state := run.state(operation_id)) is not before:
            del claims.refusals[refusals:]  # Only the last round's still stand.
            before = state
            for published in state.head.pending:
                pending = Pending(
                    claims,
                    nonce,
                    self._definition,
                    path,
                    definition,
                    operation_id,
                    state,
                    published,
                    self.options,
                    self._past,
                )
                HOSTS[type(published.effect)](pending)
                if run.state(operation_id) is not state:
                    break
            else:
                for number in () if children.is_stopping_its_children(state) else sorted(state.tasks.live):
                    child, name = child_id(operation_id, number), agent_of(state.tasks.nodes[number].spec)
                    if name in definition.agents:
                        self._drive(claims, nonce, child, (*path, name), definition.agents[name])
                    else:
                        claims.refusals.append(mismatch(f"the agent {name}"))
                    if run.state(child).head.terminal is not None:
                        children.report_end(run, operation_id, number)

    def _open(self) -> RunConfig:
        if (found := self.run.noted(TERMS_KEY, RunConfig)) is None:
            return self._create()
        if self._prompt not in (None, first := found.terms["prompt"]):
            raise Refused(
                MISMATCH,
                f"run {self.run.run_id!r} began with the prompt {brief(first)}, not {brief(self._prompt)}; "
                "leave the prompt out to resume that run, or use a new run_id",
            )
        if self.options.thread not in (None, found.thread):
            its_own = f"the thread {found.thread!r}" if found.thread else "no thread"
            problem = f"is on {its_own}; leave `thread` out to resume that run, or use a new run_id"
            raise Refused(MISMATCH, f"run {self.run.run_id!r} {problem}")
        if self.options.images and self.options.images != attachments.prompt_images(self.run):
            problem = "began with other images; leave them out to resume that run, or use a new run_id"
            raise Refused(MISMATCH, f"run {self.run.run_id!r} {problem}")
        return found

    def _create(self) -> RunConfig:
        run = self.run
        if self._prompt is None:
            raise Refused(
                "run-not-found", f"there is no run {run.run_id!r} to resume; to start one, give a prompt"
            )
        terms = create(run, self._definition, self._prompt, self._limits, self.options)
        if terms.thread:  # Before the run is written, so that erasing the thread finds every run.
            turns.join(thread_named(run.backend, terms.thread), run.run_id)
        return terms
