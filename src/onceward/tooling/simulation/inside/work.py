"""The body of every tool, executor and model: it does what the world says, and tells it what it did."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from onceward.kernel.authority.reports import Happened
from onceward.model.promises.ledger import SECRET
from onceward.tooling.audit.store import audit
from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.runtime import RUNTIME

# To "trespass" is to call a tool that needs approval. To "fail-halfway" is to call two, and the last refuses.
Conduct = Literal[
    "succeed", "refuse", "raise", "act-and-raise", "exit", "trespass", "fail-halfway", "report-nothing"
]


class _Overdue(TimeoutError):
    """As a client library has."""


_NO_ANSWERS = (TimeoutError, BrokenPipeError, _Overdue)


class Part(NamedTuple):
    """What one attempt is to do."""

    number: int
    conduct: Conduct
    result: Any  # Or why it refuses.
    cost: Mapping[str, float]
    seconds: float = 0


@contextmanager
def attempting(number: int, how: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, asyncio.CancelledError):
        how = "cut"
        raise
    finally:
        RUNTIME.tell("left", number, how)


def ending(part: Part) -> str:
    return {"succeed": "returned", "refuse": "refused"}.get(part.conduct, "raised")


def act(part: Part) -> None:
    """Returns if the attempt succeeds or refuses."""
    RUNTIME.pause("calling")
    if part.seconds:
        time.sleep(part.seconds)
    if part.conduct in ("succeed", "act-and-raise", "fail-halfway", "report-nothing"):
        RUNTIME.tell("acted", part.number)
    RUNTIME.pause("acted")
    if part.conduct in ("raise", "act-and-raise", "exit"):
        raise (SystemExit if part.conduct == "exit" else _NO_ANSWERS[part.number % len(_NO_ANSWERS)])(
            f"no answer from user:{SECRET}@bank"
        )


def probe(answer: object) -> object:
    """The world's answer, as a probe gives it."""
    RUNTIME.pause("calling")
    if answer == "raise":
        raise TimeoutError(SECRET)
    return Happened(answer[0]) if isinstance(answer, tuple) else answer


def audited() -> tuple[int, str | None]:
    """A job."""
    with RUNTIME.unscheduled():
        found = audit(system.open_store())
    if (it := found.disagreement) is None:
        return found.records, None
    return found.records, f"record {it.record} of {it.log!r:.60}: {' '.join([*it.rules, it.reason])}"
