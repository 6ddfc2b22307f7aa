"""Erases guarded calls. The key of an erased call is refused for ever."""

from functools import partial

from onceward.guard import operating
from onceward.guard.log import CallLog
from onceward.guard.operating import CALLS
from onceward.kernel.errors import Refused
from onceward.runner import erasing, listing
from onceward.runner.erasing import Erasure, Pruned
from onceward.runner.listing import Selection
from onceward.stores.backend import Backend


def erasure(log: CallLog) -> Erasure:
    return Erasure(log, partial(_check, log))


def prune(backend: Backend, wanted: Selection, *, dry_run: bool) -> Pruned:
    """The caller scrubs."""

    def check(log: CallLog) -> None:
        if (state := operating.status(log).state) not in CALLS.finished:
            raise Refused("not-finished", f"it is {state}")
        if state == "failed" and wanted.state is None:
            raise Refused("not-finished", "it failed, and may be made again; to erase it, ask for that state")

    def plan(id: str) -> Erasure:
        return Erasure(log := CallLog(backend, id), partial(check, log))

    return erasing.prune(listing.ids(backend, CALLS, wanted, may_write=False), plan, dry_run=dry_run)


def _check(log: CallLog) -> None:
    """Refuses a call that may yet report, or of which nobody knows whether it happened (ERASE-2)."""
    if operating.status(log).state == "running":
        raise Refused("effect-in-flight", f"a worker is making {log.id}; let it finish")
    if (entry := log.subject.open.get(log.effect_id)) and entry.unresolved:
        doubt = f"nobody knows whether {log.id_of_doubt(entry)} happened"
        raise Refused("reconciliation-required", f"{doubt}; say so with `resolve` first")
