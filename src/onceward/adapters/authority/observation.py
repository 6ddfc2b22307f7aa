"""What is compared after each step, and how it is read from the kernel."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from onceward.adapters.authority import translation
from onceward.adapters.authority.translation import SUBJECT, Fences
from onceward.kernel.authority import journal, records
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.results import Result
from onceward.kernel.authority.state import Subject
from onceward.model.authority import state as model
from onceward.model.authority.values import Table
from onceward.stores.authority import PREFIX, AuthorityStore


class Observed(NamedTuple):
    """The rest of a model's state is what its writers remember, which shows only in later answers."""

    subject: model.Subject
    standings: dict[str, Any]  # Of each writer's permit: fresh, stale or spent.


def observable(world: model.World) -> Observed:
    return Observed(world.subject, {name: it.standing for name, (it, _) in world.writers.items() if it})


def with_observed(world: model.World, observed: Observed) -> model.World:
    writers = world.writers
    for name, (permit, attempt) in writers.items():
        if permit and name in observed.standings:
            permit = permit._replace(standing=observed.standings[name])
            writers = writers.put(name, model.Writer(permit, attempt))
        elif permit:  # The kernel refused it.
            writers = writers.put(name, model.Writer())
    return world._replace(subject=observed.subject, writers=writers)


def subject(store: AuthorityStore, effect_ids: Iterable[str], fences: Fences) -> model.Subject:
    """With its open entries, and those of these ids that the store's index finds."""
    snapshot = store.snapshot(SUBJECT, lambda _: (list(effect_ids), None))
    draft = journal.open_draft(snapshot)
    entries = {**snapshot.entries, **dict(snapshot.subject.open.items()), **draft.entries}
    return translation.subject(
        draft,
        Table({name: translation.node(draft, name, fences) for name in draft.subject.nodes}),
        Table({name: translation.entry(it, fences, translation.scripted) for name, it in entries.items()}),
    )


def standing(store: AuthorityStore, held: Subject, permit: Permit) -> str:
    if store.backend.find(PREFIX + SUBJECT, records.permit_key(permit.permit_id), held.position):
        return "spent"
    return "fresh" if permit.expected_revision == held.head.revision else "stale"


def result(
    it: Result, permit: Permit | None, before: Subject, after: Subject, first: Result | None
) -> model.Answer:
    """`first` is the result of the run that spent this permit, if one has."""
    committed = after.head != before.head
    if it.operation_receipt and first and not committed:
        receipt = "first" if it == first else "wrong"
    elif permit and (it.revision, it.operation_permit_id) != (after.head.revision, permit.permit_id):
        receipt = "wrong"
    elif it.operation_receipt:
        receipt = "new" if permit and _names_one_whole_commit(it, permit, before, after) else "wrong"
    else:
        receipt = None
    return translation.answer(it, committed=committed, receipt=receipt)


def _names_one_whole_commit(it: Result, permit: Permit, before: Subject, after: Subject) -> bool:
    receipt = it.operation_receipt
    assert receipt is not None
    said = receipt.permit_id, receipt.subject_id, receipt.operation, receipt.revision, receipt.outcome
    true = permit.permit_id, SUBJECT, permit.operation, after.head.revision, it.outcome
    is_one_write = (after.position, after.head.commits) == (before.position + 1, before.head.commits + 1)
    return said == true and is_one_write
