"""Erases a run, with what it wrote to long-term memory and the guarded calls that it made."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from attrs import evolve

from onceward.agent.hosts import memories
from onceward.agent.hosts.memories import MEMORY_PREFIX
from onceward.agent.hosts.pending import idempotency_key
from onceward.agent.log import batches, keyed, turns
from onceward.agent.log.notes import TERMS_KEY, RunConfig
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import status
from onceward.agent.operating.cancelling import cancel
from onceward.agent.operating.finding import RUNS, open_run
from onceward.guard import erasing as guarded
from onceward.kernel.errors import Refused
from onceward.runner import erasing, listing
from onceward.runner.erasing import Erasure, Pruned
from onceward.runner.listing import Selection
from onceward.runner.transaction import SUBJECT
from onceward.stores.backend import Backend
from onceward.stores.errors import Erased
from onceward.stores.index import NO_LIMIT


def erasure(run: RunTransaction) -> Erasure:
    return Erasure(run, partial(_check, run), partial(_prepare, run))


def prune(backend: Backend, wanted: Selection, *, dry_run: bool, with_memory: bool) -> Pruned:
    """The caller scrubs."""
    calls: dict[str, list[str]] = {}  # By run.

    def plan(run_id: str) -> Erasure:
        run = open_run(backend, run_id)
        if not run.subject.ended:
            raise Refused("not-finished", f"it is {status.as_it_stands(run).state}")
        if not with_memory and any(_notes(run)):
            raise Refused("has-memory", "its notes in long-term memory would go with it")
        tried = list(keyed.tried_by(run))
        calls[run_id] = [it.id for it in tried]
        if free := [it.id for it in tried if not it.completed()]:
            raise Refused(
                "not-finished", f"its call {free[0]} may be made again, but could not be once erased"
            )
        return erasure(run)

    pruned = erasing.prune(listing.ids(backend, RUNS, wanted, may_write=False), plan, dry_run=dry_run)
    return evolve(pruned, guarded=sorted({it for run_id in pruned.ids for it in calls[run_id]}))


def _check(run: RunTransaction) -> None:
    """Refuses a run with a call that may yet report, or that is unknown (ERASE-2)."""
    outcome, draft = status.as_it_stands(run), run.draft()
    if outcome.in_flight or any(draft.fence(lane) is not None for lane in draft.subject.tickets):
        raise Refused(
            "effect-in-flight", f"a worker has a call of run {run.run_id!r} under way; let it finish"
        )
    for call in outcome.unknown:
        if call.needs_ruling or not run.subject.ended:
            doubt = f"nobody knows whether {call.tool} ({call.id}) of run {run.run_id!r} happened"
            raise Refused("reconciliation-required", f"{doubt}; say so with `resolve` first")
    for log in keyed.tried_by(run):
        guarded.erasure(log).check()


def _prepare(run: RunTransaction) -> None:
    def end_it() -> None:
        _check(run)
        if not run.subject.ended:
            cancel(run)

    if not run.subject.ended:  # So that it writes no more notes.
        run.transact(end_it, status.at_rest)
    turns.leave(run)
    for log, key in _notes(run):
        erasing.eraser(run.backend).blank(log, key)
    for call in keyed.tried_by(run):
        with suppress(Erased):
            guarded.erasure(call).carry_out()


def _notes(run: RunTransaction) -> Iterator[tuple[str, str]]:
    """The log and the key of each that the run has in long-term memory."""
    entries = (it for _, change in run.authority.history(SUBJECT) for it in change.entries.items())
    config = run.noted(TERMS_KEY, RunConfig)
    assert config is not None
    for effect in sorted({effect for effect, entry in entries if entry.kind == memories.remember.__name__}):
        key = idempotency_key(config.nonce, effect)
        access = run.state(batches.operation_of(effect)).config.memory_access
        for name in [access.binding_id] if access else listing.stateless(run.backend, MEMORY_PREFIX):
            if any(run.backend.find(MEMORY_PREFIX + name, key, NO_LIMIT) or ()):
                yield MEMORY_PREFIX + name, key
