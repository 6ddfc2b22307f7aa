"""Ties a ruling that an effect did not happen to one run of it (EFFECT-4).

A run goes by the fence of the ticket that started it, since no ticket starts one effect twice. A permit for
such a ruling names the run in its id, which is signed, and is written in the commit for `audit` to read.
"""

from onceward.kernel.authority.requests import Operation, Request
from onceward.kernel.authority.state import Refusal, Subject

_MARK = "-run"


def run_to_clear(subject: Subject, request: Request) -> int | None:
    """The run that this request would clear if it were committed now."""
    if request.name != "decide" or request.happened:
        return None
    entry = subject.open.get(request.effect_id)
    return entry.latest_run if entry else None


def naming_its_run(permit_id: str, subject: Subject, request: Request) -> str:
    run = run_to_clear(subject, request)
    return permit_id if run is None else f"{permit_id}{_MARK}{run}"


def run_named_by(permit_id: str) -> int | None:
    _, mark, run = permit_id.rpartition(_MARK)
    return int(run) if mark else None


def refusal(subject: Subject, operation: Operation, permit_id: str | None = None) -> Refusal | None:
    """The operation may name its run, and its permit must. EFFECT-4."""
    if (run := run_to_clear(subject, operation.request)) is None:
        return None
    if operation.run in (None, run) and (permit_id is None or run_named_by(permit_id) == run):
        return None
    effect_id = operation.request.effect_id
    return Refusal(
        "stale-ruling",
        f"this ruling is not about the latest run of effect {effect_id!r}; find out if that one happened",
    )
