"""`Status`: one subject at one moment. Its parts are worked out when they are read, so asking is cheap."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice

from onceward.kernel.authority import journal, views
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.records import Snapshot
from onceward.kernel.authority.state import Entry
from onceward.kernel.authority.views import EffectStatus, NodeStatus, Offer
from onceward.stores.authority import AuthorityStore

Borrow = Callable[[], AbstractContextManager[AuthorityStore]]


class Status:
    def __init__(self, snapshot: Snapshot, borrow: Borrow):
        self._draft = draft = journal.open_draft(snapshot)
        budget = views.subject_budget(draft)
        self.subject_id = snapshot.subject.charter.id
        self.revision = snapshot.subject.head.revision
        self.ending = draft.ended
        self.ended = draft.ended is not None
        self.limits, self.used, self.held = budget.limits, budget.used, budget.held
        self.nodes: Mapping[str, NodeStatus] = _Nodes(draft)
        self.effects: Mapping[str, EffectStatus] = _Effects(draft, borrow)

    @cached_property
    def offers(self) -> list[Offer]:
        return views.offers(self._draft)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Status) and self._moment() == other._moment()

    def _moment(self) -> object:
        return self._draft.subject.digest, self._draft.released

    def __repr__(self) -> str:
        return f"<Status of {self.subject_id!r} at {self.revision[:12]}, {self.ending or 'open'}>"


class _Nodes(Mapping[str, NodeStatus]):
    def __init__(self, draft: Draft):
        self._draft = draft

    def __getitem__(self, name: str) -> NodeStatus:
        return views.node_status(self._draft, name)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._draft.subject.nodes))

    def __len__(self) -> int:
        return len(self._draft.subject.nodes)

    def __repr__(self) -> str:
        return repr(dict(self))


class _Effects(Mapping[str, EffectStatus]):
    """One effect is a look-up. Listing them all reads the subject's log."""

    def __init__(self, draft: Draft, borrow: Borrow):
        self._draft = draft
        self._borrow = borrow
        self._listed: dict[str, Entry] | None = None

    def __getitem__(self, effect_id: str) -> EffectStatus:
        if self._listed is not None:
            return views.effect_status(self._listed[effect_id])
        if not isinstance(effect_id, str):
            raise KeyError(effect_id)
        with self._borrow() as store:
            found = store.find_entries(self._draft.subject, [effect_id])
        return views.effect_status(self._draft.entries.get(effect_id) or found[effect_id])

    def _all(self) -> dict[str, Entry]:
        if self._listed is None:
            subject, entries = self._draft.subject, {}
            with self._borrow() as store:
                for _, change in islice(store.history(subject.charter.id), subject.position):
                    entries.update(change.entries)
            self._listed = entries | self._draft.entries
        return self._listed

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(dict(self))
