"""What is compared after each step, and how it is read from the kernel."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from msgspec.json import encode
from msgspec.structs import replace

from onceward.adapters.authority import translation
from onceward.adapters.authority.translation import SUBJECT, Fences
from onceward.kernel.authority import journal, records
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.results import Result
from onceward.kernel.authority.state import Entry, Subject
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Table
from onceward.stores.authority import PREFIX, AuthorityStore

Value = TypeVar("Value")

MOST_TRANSLATIONS = 16_384
_translations: dict[object, Any] = {}


class Observed(NamedTuple):
    """The rest of a model's state is what its writers remember, which shows only in later answers."""

    subject: model.Subject
    standings: dict[str, Any]  # Of each writer's permit: fresh, stale or spent.


def observable(world: model.World) -> Observed:
    return Observed(world.subject, _standings(world.writers))


@lru_cache(4096)
def _standings(writers: Table[model.Writer]) -> dict[str, Any]:
    return {name: it.standing for name, (it, _) in writers.items() if it}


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
    nodes = Table({name: _node(draft, name, fences) for name in draft.subject.nodes})
    rest = _translated((draft.subject.charter, draft.ended), translation.subject, draft, EMPTY, EMPTY)
    return rest._replace(
        nodes=nodes, journal=Table({name: _entry(it, fences) for name, it in entries.items()})
    )


def _node(draft: Draft, name: str, fences: Fences) -> model.Node:
    holder = translation.ticket(draft, name, fences)
    read = draft.subject.plans[name], draft.node(name), draft.ledger(name), holder
    return _translated(read, translation.node, draft, name, fences)


def _entry(it: Entry, fences: Fences) -> model.Entry:
    read = it, translation.runner(it, fences), translation.payload_of(it.fingerprint)
    return _translated(read, translation.entry, it, fences, translation.scripted)


def _translated(read: tuple[Any, ...], translate: Callable[..., Value], *arguments: Any) -> Value:
    """The same few parts come up in most states. `read` is all that `translate` reads of its arguments."""
    key = translate, encode(read)
    if (value := _translations.get(key)) is None:
        if len(_translations) == MOST_TRANSLATIONS:
            _translations.clear()
        value = _translations[key] = translate(*arguments)
    return value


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
        receipt = "first" if _as_stored(it) == _as_stored(first) else "wrong"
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


def _as_stored(it: Result) -> Result:
    """A value that cannot be stored reaches only the caller whose executor gave it (PERMIT-4)."""
    return replace(it, values={name: translation.returned(value) for name, value in it.values.items()})
