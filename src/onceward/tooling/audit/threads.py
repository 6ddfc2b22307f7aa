"""Checks a thread's log: turns come in the order of joining, and each only after the last has ended."""

from collections.abc import Iterator

from onceward.agent.log import turns
from onceward.agent.log.thread import Step, Thread
from onceward.stores.backend import Backend
from onceward.tooling.audit.errors import DisagreementError


def replay_thread(backend: Backend, log: str) -> Iterator[bool]:
    thread, last = Thread(backend, log), Step(-1, "joined")
    for step in thread.steps():
        if step.turns != last.turns + (step.event == "began"):
            raise DisagreementError("it miscounts the thread's turns", ["TALK-1"])
        if step.event == "began":
            if not last.served < step.served < step.position:
                raise DisagreementError("its run begins out of its order", ["TALK-1"])
            if (run := turns.holder(thread, last)) and not run.subject.ended:
                raise DisagreementError("the run of the turn before it has not ended", ["TALK-1"])
        last = step
        yield True
