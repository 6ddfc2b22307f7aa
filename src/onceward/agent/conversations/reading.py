"""A thread as a chat page shows it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from attrs import frozen

from onceward.agent.images import Image
from onceward.agent.log import attachments, turns
from onceward.agent.log.thread import Step, Thread, thread_named
from onceward.agent.log.transaction import ROOT
from onceward.agent.operating import status
from onceward.agent.outcomes import Outcome
from onceward.kernel.authority import inputs
from onceward.kernel.errors import Refused
from onceward.kernel.sizes import SIZES
from onceward.stores.backend import Backend


@frozen
class Exchange:
    """One message, and where the run that answers it stands."""

    prompt: str
    images: Sequence[Image]
    turn: int | None  # None until its turn begins, and for good if it is cancelled first.
    outcome: Outcome


@turns.despite_erasures
def read(backend: Backend, thread_id: str, last: int | None, before: str | None) -> list[Exchange]:
    if last is not None and (type(last) is not int or not 0 <= last < 2**31):
        inputs.reject("last", "a whole number from 0 to 2**31 - 1", last)
    thread = thread_named(backend, inputs.identifier("thread", thread_id))
    end = thread.last() if before is None else thread.joined(inputs.identifier("before", before))
    if end is None:
        raise Refused("run-not-found", f"that thread has no run {before!r}")
    return [*islice(_newest_first(thread, end.position + (before is None)), last)][::-1]


def _newest_first(thread: Thread, stop: int) -> Iterator[Exchange]:
    for step in _steps_before(thread, stop):
        # One that was overtaken has joined again.
        if step.run and thread.joined(step.run) == step and (run := turns.member(thread, step.run)):
            began, prompt = thread.of_run(step.run), run.state(ROOT).brief.goal
            if began is None or began.event != "erased":
                outcome = status.as_it_stands(run)
                yield Exchange(prompt, attachments.prompt_images(run), began.turn if began else None, outcome)


def _steps_before(thread: Thread, stop: int) -> Iterator[Step]:
    for end in range(stop, 0, -SIZES.page):
        yield from reversed([*thread.steps(max(end - SIZES.page, 0), end)])
