"""Erases a whole thread: each of its runs, and then its own log."""

from contextlib import suppress

from onceward.agent.creating import create
from onceward.agent.definition import Definition
from onceward.agent.log import turns
from onceward.agent.log.thread import THREAD_LABEL, Thread, thread_named
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.operating import status
from onceward.agent.operating.cancelling import cancel
from onceward.agent.operating.erasing import erasure
from onceward.agent.operating.finding import RUNS
from onceward.agent.options import RunOptions
from onceward.kernel.authority import inputs
from onceward.kernel.errors import Refused
from onceward.runner import listing
from onceward.runner.erasing import eraser, scrubbing
from onceward.runner.listing import Selection
from onceward.stores.backend import Backend
from onceward.stores.errors import Erased


def delete_thread(backend: Backend, thread_id: str, *, scrub: bool) -> list[str]:
    """Its log goes last, so that a kill leaves it to be erased again (TALK-4)."""
    thread, erased = thread_named(backend, inputs.identifier("thread", thread_id)), list[str]()
    with scrubbing(backend, scrub=scrub), suppress(Erased):
        if thread.last().position < 0:
            raise Refused("thread-not-found", f"there is no thread {thread_id!r} in this store")
        for run_id in _run_ids(thread, thread_id):
            with suppress(Erased):
                if run := turns.member(thread, run_id):
                    erasure(run).check()
        while not (last := thread.last()).is_closed:
            thread.close(last)
        erased += [it for it in _run_ids(thread, thread_id) if _erase(thread, thread_id, it)]
        while not eraser(backend).erase(thread.log, thread.last().position + 1):
            continue
    return erased


def _run_ids(thread: Thread, thread_id: str) -> list[str]:
    """Only the index has a run whose own erasure was interrupted, since the thread has forgotten its id."""
    joined = [step.run for step in thread.steps() if step.run]
    indexed = listing.candidates(thread.backend, RUNS, Selection(metadata={THREAD_LABEL: thread_id}))
    return list(dict.fromkeys([*joined, *(it.id for it in indexed)]))


def _erase(thread: Thread, thread_id: str, run_id: str) -> bool:
    """A run that has joined and is not yet written is written empty, so that its tombstone keeps it out."""

    def stand_in() -> bool:
        if is_absent := not run.logs.position:
            create(run, Definition(), "", {}, RunOptions(thread=thread_id))
            cancel(run)
        return is_absent

    with suppress(Erased):
        run = RunTransaction(thread.backend, run_id)
        was_absent = run.transact(stand_in, status.at_rest)
        if turns.thread_id_of(run) == thread_id:
            erasure(run).carry_out()
            return not was_absent
    return False
