"""The kernel's pure steps, joined to a store. `Kernel` and the checker both go through here."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from onceward.kernel.authority import journal, permits, preflight, rulings, steps
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.records import Snapshot
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Refusal
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.errors import StoreError
from onceward.stores.authority import PREFIX, AuthorityStore


def issue(store: AuthorityStore, subject_id: str, operation: Operation, nonce: str) -> Permit:
    effect_ids = [work.id for work in operation.request.effects]
    snapshot = store.snapshot(subject_id, lambda subject: (effect_ids, None))
    draft = journal.open_draft(snapshot)
    if refusal := rulings.refusal(snapshot.subject, operation) or preflight.refusal(draft, operation.request):
        raise refusal.exception()
    return permits.mint(store.backend.permit_key, snapshot.subject, operation, nonce)


def check_credentials(store: AuthorityStore, permit: Permit | None) -> Refusal | None:
    authentic = permit is not None and permits.is_authentic(store.backend.permit_key, permit)
    return permits.credentials_refusal(present=permit is not None, authentic=authentic)


def take_step(
    store: AuthorityStore,
    attempt: Attempt,
    owner: str,
    before_write: Callable[[AttemptStep], None] | None = None,
) -> AttemptStep:
    """Decide and write.

    The first try is from the state last seen, which for a lone writer is the present one. A writer that
    loses its place in the log decides again, holding the others off.
    """
    subject_id, look_ups = attempt.permit.subject_id, partial(steps.look_ups, attempt)
    snapshot = store.snapshot(subject_id, look_ups, fresh=False)
    if snapshot.subject.position < attempt.position:  # A slower thread has left an earlier state.
        snapshot = store.snapshot(subject_id, look_ups)
    step = steps.advance(attempt, snapshot)
    if step.change is None:
        step = steps.advance(attempt, snapshot := store.snapshot(subject_id, look_ups))
    if step.change and before_write:
        before_write(step)
    written = _write(store, snapshot, attempt, step, owner)
    while not written:
        with store.backend.turn(PREFIX + subject_id):
            lost_at, snapshot = snapshot.subject.position, store.snapshot(subject_id, look_ups)
            if snapshot.subject.position == lost_at:
                raise StoreError(
                    "authority-head-not-found", f"subject {subject_id!r} has lost its last records"
                )
            step = steps.advance(attempt, snapshot)
            written = _write(store, snapshot, attempt, step, owner)
    return step


def take_the_last_step(store: AuthorityStore, attempt: Attempt, owner: str) -> None:
    """Record its reports, and give up its ticket in the same write. Until then, nothing is in doubt."""
    while True:
        snapshot = store.snapshot(attempt.permit.subject_id, partial(steps.look_ups, attempt))
        if has_moved_on(store, attempt):  # Asked after the snapshot, so that a later write fails this one.
            return
        snapshot = replace(snapshot, dead=snapshot.dead | {owner})
        if _write(store, snapshot, attempt, steps.advance(attempt, snapshot), owner):
            return


def has_moved_on(store: AuthorityStore, attempt: Attempt) -> bool:
    """Whether a later write of this attempt is in the log. One that raised may have landed, and charged."""
    later = store.history(attempt.permit.subject_id, attempt.position, digest=None)
    return any(change.fence == attempt.fence for _, change in later)


def _write(
    store: AuthorityStore, snapshot: Snapshot, attempt: Attempt, step: AttemptStep, owner: str
) -> bool:
    if step.change is None:
        return True
    if step.change.commit:
        return store.compare_and_swap(snapshot, attempt.permit, step.change, owner)
    return store.commit_journal(snapshot, step.change, owner)
