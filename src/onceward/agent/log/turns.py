"""How the runs of a thread take turns (TALK-1).

A run joins its thread, is created, and then begins its turn. Those are three writes, to two logs. Only the
last gives it the thread, so a place whose run was never created holds nobody up.
"""

from collections.abc import Iterator

import msgspec

from onceward.agent.log.claims import MODEL_CALL
from onceward.agent.log.notes import SAME_CALL, TERMS_KEY, Precedents, RunConfig
from onceward.agent.log.thread import Step, Thread, thread_named
from onceward.agent.log.transaction import RunTransaction
from onceward.kernel.errors import Refused
from onceward.runner.transaction import NOTES
from onceward.stores.bundles import read_bundles

_DID_NOTHING = ("planned", "failed")


def thread_id_of(run: RunTransaction) -> str | None:
    terms = run.noted(TERMS_KEY, RunConfig)
    return terms.thread if terms else None


def member(thread: Thread, run_id: str) -> RunTransaction | None:
    """None if it has not been created, or not on this thread."""
    run = RunTransaction(thread.backend, run_id)
    thread_id = thread_id_of(run)
    return run if thread_id and thread_named(run.backend, thread_id).log == thread.log else None


def join(thread: Thread, run_id: str) -> Step:
    """Gives it a place in the queue, unless it has one that nobody has overtaken."""
    while True:
        last, joined = thread.last(), thread.joined(run_id)
        if last.is_closed:
            raise Refused("erased", "that thread is being erased, and takes no more messages")
        if joined and (joined.position > last.served or thread.of_run(run_id)):
            return joined
        thread.join(last, run_id)


def take_turn(thread: Thread, run: RunTransaction) -> int | None:
    """The number of its turn, or None if that has not come. The run must be in the store."""
    while True:
        last = thread.last()
        if step := thread.of_run(run.run_id):
            return step.turn if step.event == "began" else None
        if (joined := join(thread, run.run_id)).position > last.position:
            continue
        if next(_ahead(thread, last, joined.position), None):
            return None
        if thread.begin(last, joined, holders_calls(thread, last)):
            return last.turns + 1


def first_ahead(thread: Thread, run: RunTransaction) -> RunTransaction | None:
    """The run that this one's turn waits for now."""
    last = thread.last()
    if thread.of_run(run.run_id):
        return None
    joined = thread.joined(run.run_id)
    place = joined.position if joined and joined.position > last.served else last.position + 1
    return next((it for it in _ahead(thread, last, place) if it.run_id != run.run_id), None)


def _ahead(thread: Thread, last: Step, place: int) -> Iterator[RunTransaction]:
    if (run := holder(thread, last)) and _is_at_work(run):
        yield run
    for step in thread.steps(last.served + 1, place):
        if step.event == "joined" and (run := member(thread, step.run)) and not run.subject.ended:
            yield run


def holder(thread: Thread, last: Step) -> RunTransaction | None:
    return member(thread, run_id) if (run_id := thread.run_of(last)) else None


def _is_at_work(run: RunTransaction) -> bool:
    """A cancel ends a run at once, but the next model must be told what came of the calls under way."""
    draft = run.draft()
    return not draft.ended or any(
        entry.kind != MODEL_CALL and entry.effect_class != "pure" and draft.fence(entry.node) is not None
        for entry in draft.subject.open.values()
    )


def holders_calls(thread: Thread, last: Step) -> list[str]:
    """The keys of those that have run, or may have. A later run finds its repeats by them (TALK-3)."""
    if (run := holder(thread, last)) is None:
        return []
    parts = (part for bundle, _, _ in read_bundles(run.backend, run.log) for part in bundle.parts)
    noted = {
        key: it.record for it in parts if it.log == NOTES for key in it.keys if key.startswith(SAME_CALL)
    }
    return [key for key, record in noted.items() if made(run, msgspec.json.decode(record, type=Precedents))]


def made(run: RunTransaction, precedents: Precedents) -> list[str]:
    return [it for it in precedents.calls if (entry := run.entry(it)) and entry.status not in _DID_NOTHING]
