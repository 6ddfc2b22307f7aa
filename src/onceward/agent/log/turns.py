"""How the runs of a thread take turns (TALK-1).

A run joins its thread, is created, and then begins its turn. Those are three writes, to two logs. Only the
last gives it the thread, so a place whose run was never created holds nobody up.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import ParamSpec, TypeVar

import msgspec

from onceward.agent.log.claims import MODEL_CALL
from onceward.agent.log.notes import SAME_CALL, TERMS_KEY, Precedents, RunConfig
from onceward.agent.log.thread import Step, Thread, thread_named
from onceward.agent.log.transaction import RunTransaction
from onceward.kernel.errors import Refused
from onceward.runner.transaction import NOTES
from onceward.stores.bundle_chain import read_bundles
from onceward.stores.bundles import RUN_PREFIX
from onceward.stores.errors import Erased

Given = ParamSpec("Given")
Value = TypeVar("Value")
_DID_NOTHING = ("planned", "failed")


def despite_erasures(read: Callable[Given, Value]) -> Callable[Given, Value]:
    """For a function that reads other runs. One may be erased under it, and is then absent the next time."""

    @wraps(read)
    def persist(*arguments: Given.args, **options: Given.kwargs) -> Value:
        gone = set[str]()
        while True:
            try:
                return read(*arguments, **options)
            except Erased as error:
                if error.detail in gone:
                    raise
                gone.add(error.detail)

    return persist


def thread_id_of(run: RunTransaction) -> str | None:
    terms = run.noted(TERMS_KEY, RunConfig)
    return terms.thread if terms else None


def member(thread: Thread, run_id: str) -> RunTransaction | None:
    """None if it has not been created, or not on this thread, or has been erased."""
    try:
        thread_id = thread_id_of(run := RunTransaction(thread.backend, run_id))
    except Erased:
        return None
    return run if thread_id and thread_named(run.backend, thread_id).log == thread.log else None


def join(thread: Thread, run_id: str) -> Step:
    """Gives it a place in the queue, unless it has one that nobody has overtaken."""
    while True:
        try:
            last, joined, latest = thread.last(), thread.joined(run_id), thread.of_run(run_id)
        except Erased:
            last = None
        if last is None or last.is_closed:
            raise Refused("erased", "that thread has been erased, and its id cannot be used again")
        if latest and latest.event == "erased":
            raise Erased(RUN_PREFIX + run_id)
        if joined and (joined.position > last.served or latest):
            return joined
        thread.join(last, run_id)


@despite_erasures
def take_turn(thread: Thread, run: RunTransaction) -> int | None:
    """The number of its turn, or None if that has not come. The run must be in the store."""
    while True:
        last = thread.last()
        if step := thread.of_run(run.run_id):
            return step.turn if step.event == "began" else None
        if (joined := join(thread, run.run_id)).position > last.position:
            continue
        if next(_ahead(thread, last, joined.position), None):
            if thread.keep_place(last, joined):
                return None
        elif thread.begin(last, joined, holders_calls(thread, last)):
            return last.turns + 1


def leave(run: RunTransaction) -> None:
    """For a run that has ended, before it is erased. From here on no model is shown it (TALK-4)."""
    if (thread_id := thread_id_of(run)) is None:
        return
    thread = thread_named(run.backend, thread_id)
    while True:
        last, latest = thread.last(), thread.of_run(run.run_id)
        if latest and latest.event == "erased":
            break
        turn = latest.turn if latest else 0
        thread.mark_erased(last, run.run_id, turn, holders_calls(thread, last) if turn == last.turns else ())
    thread.forget(run.run_id)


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
