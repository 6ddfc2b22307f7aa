"""Calls that may time out, and then go on running.

Such a call is claimed under an owner of its own. To time out is to release that owner: the authority sees a
ticket that was lost, and later a late result. The worker's own owner lives until that result is stored, and
so tells everyone that the call has not stopped.
"""

from onceward.agent.log.notes import Timed
from onceward.agent.log.transaction import RunTransaction
from onceward.stores.backend import Backend

STILL_RUNNING = "it timed out, and is still running"


class CallOwners:
    """One session's. Only `lapse` may be called from another thread."""

    def __init__(self, backend: Backend):
        self._backend = backend
        self._by_effect: dict[str, str] = {}
        self.lapsed: list[str] = []  # Effects that the session has yet to stop waiting for.

    def __contains__(self, owner: str) -> bool:
        return owner in self._by_effect.values()

    def of(self, effect_id: str) -> str:
        if effect_id not in self._by_effect:
            self._by_effect[effect_id] = self._backend.acquire_owner()
        return self._by_effect[effect_id]

    def lapse(self, effect_id: str) -> None:
        if owner := self._by_effect.get(effect_id):
            self._backend.release_owner(owner)
            self.lapsed.append(effect_id)

    def keep_only(self, effect_ids: set[str]) -> None:
        for effect_id in [it for it in self._by_effect if it not in effect_ids]:
            self._backend.release_owner(self._by_effect.pop(effect_id))


def _key(effect_id: str) -> str:
    return f"timed {effect_id}"


def note_start(run: RunTransaction, effect_id: str, fence: int | None, worker: str) -> None:
    run.note(Timed(effect_id, fence, worker), [_key(effect_id)])


def is_still_running(run: RunTransaction, effect_id: str) -> bool:
    """For a call that has no ticket. Until it stops, nobody can know that it did not happen (LATE-1)."""
    entry = run.subject.open.get(effect_id)
    if entry is None or not entry.unresolved or entry.error is not None:  # With an error, it has reported.
        return False
    noted = run.noted(_key(effect_id), Timed)
    return noted is not None and noted.fence == entry.fence and run.backend.is_alive(noted.worker)
