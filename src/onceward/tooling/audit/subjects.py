"""Follows one subject's log: its chain, revisions, index and checkpoint. The model judges each decision."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from onceward.kernel.authority import records
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.requests import Request
from onceward.kernel.authority.state import Entry, Subject
from onceward.kernel.digests import canonical
from onceward.kernel.errors import StoreError
from onceward.kernel.log.wrapped import Record
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.tooling.audit.cases import Case, Run
from onceward.tooling.audit.errors import DisagreementError
from onceward.tooling.audit.judge import Judge
from onceward.tooling.audit.pages import Keys, pages
from onceward.tooling.audit.revisions import head_after

_FEW_KEYS = 4  # Each key of a record brings back a copy of it, so no more than these are looked up ahead.


class Replay:
    """The state before each record has been checked already, so each is judged from there."""

    def __init__(self, store: AuthorityStore, subject_id: str, judge: Judge):
        self._store, self._id, self._judge = store, subject_id, judge
        self._keys = Keys(store.backend, PREFIX + subject_id)
        self._runs: dict[int, Run] = {}  # By fence.
        self._has_met_other_rules = False

    def __iter__(self) -> Iterator[bool]:
        """For each record that holds, whether it was made under today's rules. Raises at any other."""
        subject: Subject | None = None
        saved = self._store.backend.load_checkpoint(PREFIX + self._id)
        checkpoint = records.restore(saved, "the checkpoint") if saved else None
        for page in pages(partial(self._store.history, self._id)):
            self._keys.expect(_look_ups(page, subject.position if subject else 0))
            for record, change in page:
                subject = self._follow(subject or _blank(change), change, record)
                if checkpoint and checkpoint.position == subject.position and checkpoint != subject:
                    raise DisagreementError(
                        "the checkpoint that covers it is not the state that the log gives"
                    )
                yield change.rules == records.RULES
        if subject is None or (checkpoint and checkpoint.position > subject.position):
            raise StoreError("authority-head-not-found", "it is missing")

    def _follow(self, before: Subject, change: Change, record: Record) -> Subject:
        try:
            after = records.apply(before, change, record)
            if change.rules != records.RULES:
                self._has_met_other_rules = True
                self._runs.clear()
            elif before.position:
                self._check_bookkeeping(before, change, record)
                self._check_the_decision(before, change, after)
        except (KeyError, ValueError) as error:
            raise DisagreementError(f"it names something that is not there: {error}") from None
        return after

    def _check_bookkeeping(self, before: Subject, change: Change, record: Record) -> None:
        if change.head != (head_after(before.head, change) if change.commit else None):
            raise DisagreementError("its revision is not the digest of what it commits", ["CAS-2", "CAS-3"])
        if change.commit and self._keys.find(records.permit_key(change.commit.permit_id), before.position):
            raise DisagreementError("its permit had been spent already", ["PERMIT-1"])
        # An effect that cannot be found would be run again.
        for key in records.keys(change):
            if self._keys.find(key, before.position + 1) != canonical(record):
                raise DisagreementError(
                    f"the store's index does not lead to it from {key[1:]!r}", ["JOURNAL-3"]
                )

    def _check_the_decision(self, before: Subject, change: Change, after: Subject) -> None:
        fence = before.position if change.fence is None else change.fence
        if change.request:
            self._runs[fence] = Run(change.request, fence, before.head.commits)
        elif fence not in self._runs:
            if self._has_met_other_rules:
                return  # The run began under those rules.
            raise DisagreementError("it continues a run that is not under way", ["JOURNAL-4"])
        run = self._runs[fence]
        case = Case(run, before, change, after, self._entries(before, change, run.request))
        run.awaited = self._judge.take(case, self._runs)
        if case.ends_the_run:
            del self._runs[fence]

    def _entries(self, before: Subject, change: Change, request: Request) -> dict[str, Entry]:
        ids = dict.fromkeys([*(it.id for it in request.effects), *change.entries, *before.open])
        lacks = self._keys.is_known_to_lack
        there = [it for it in ids if it in before.open or not lacks(records.effect_key(it), before.position)]
        return self._store.find_entries(before, there) if there else {}


def _blank(first: Change) -> Subject:
    subject = records.blank(first, "the first record")
    genesis = replace(records.genesis(subject.charter, first.plans), head=head_after(None, first))
    if first != genesis and first.rules == records.RULES:
        raise DisagreementError("it does more than create the subject", ["CAS-4"])
    return subject


def _look_ups(page: Sequence[tuple[Record, Change]], first: int) -> Iterator[tuple[str, int]]:
    for position, (_, change) in enumerate(page, first):
        yield from ((key, position + 1) for key in records.keys(change)[:_FEW_KEYS])
        if change.commit:
            yield records.permit_key(change.commit.permit_id), position
        if change.request:
            yield from ((records.effect_key(it.id), position) for it in change.request.effects[:_FEW_KEYS])
