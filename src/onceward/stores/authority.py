"""The authority store: subjects kept in any backend, changed only by journal writes and compare-and-swap."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from onceward.kernel.authority import journal, records, steps, views
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.records import Change, Snapshot, SubjectChain
from onceward.kernel.authority.requests import DEFAULT_SUBJECT
from onceward.kernel.authority.state import Entry, Plan, Subject, SubjectConfig
from onceward.kernel.errors import Refused
from onceward.kernel.log.codec import WHOLE
from onceward.kernel.log.wrapped import Record, seal, unseal
from onceward.kernel.sizes import SIZES
from onceward.stores import checkpoints
from onceward.stores.backend import Backend, Glancing

PREFIX = "authority/"
_NOBODY: frozenset[str] = frozenset()

# Given the subject: the ids of the effects, and of the permit, to look up.
LookUps = Callable[[Subject], tuple[Sequence[str], str | None]]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class _Known:
    """What a store keeps in memory of one subject. Any of it may be out of date, or be forgotten."""

    def __init__(self, backend: Backend, subject_id: str):
        self.chain = SubjectChain(f"subject {subject_id!r}", partial(backend.read, PREFIX + subject_id))
        self.subject: Subject | None = None  # Some past state. `load` always reads on from there.
        # A record's digest, and effect ids of which the log up to there has no closed entry.
        self.unseen: tuple[bytes, Sequence[str]] | None = None


class AuthorityStore:
    def __init__(self, backend: Backend, *, digest_size: int = WHOLE):
        self.backend, self._digest_size = backend, digest_size
        self.clock: Callable[[], int] = now_ms  # The checker stops it, so that equal states are equal bytes.
        self._known = lru_cache(SIZES.cached_subjects)(lambda subject_id: _Known(backend, subject_id))
        self._has_nothing_new = getattr(backend, Glancing.has_nothing_new.__name__, None)

    def subjects(self) -> list[str]:
        return [log.removeprefix(PREFIX) for log in self.backend.logs() if log.startswith(PREFIX)]

    def create(self, charter: SubjectConfig, plans: dict[str, Plan]) -> None:
        """Creating a subject again is harmless, provided that it is the same."""
        change = records.genesis(charter, plans)
        is_new = self.backend.read(PREFIX + charter.id, 0, 0) is None
        if is_new and self._append(records.blank(change, charter.id), change, ""):
            return
        if self.load(charter.id).charter.policy != charter.policy:
            raise Refused(
                "subject-exists", f"subject {charter.id!r} exists, with other nodes, limits or canon"
            )

    def load(self, subject_id: str = DEFAULT_SUBJECT) -> Subject:
        """The subject as of the last durable write."""
        known = self._known(subject_id)
        subject = (before := known.subject) or self._open(subject_id)
        for record, change in known.chain.follow(subject.position, subject.digest):
            subject = records.apply(subject, change, record)
        if subject is not before:  # Else another thread may have left a later state.
            known.subject = subject
        return subject

    def last_seen(self, subject_id: str = DEFAULT_SUBJECT) -> Subject:
        """The subject as this store last knew it, which for a lone writer is as it is."""
        return self._known(subject_id).subject or self.load(subject_id)

    def remember(self, subject: Subject) -> None:
        """Read on from this state, which must be one that the subject's log has had."""
        self._known(subject.charter.id).subject = subject

    def save_checkpoint(self, subject: Subject) -> None:
        """Of a state that the subject's log has had."""
        with checkpoints.saving(log := PREFIX + subject.charter.id):
            self.backend.save_checkpoint(log, records.checkpoint(subject))

    def snapshot(
        self, subject_id: str = DEFAULT_SUBJECT, look_ups: LookUps | None = None, *, fresh: bool = True
    ) -> Snapshot:
        """A coherent view to decide from: the subject, its dead owners, and the past that was asked for.

        Unless `fresh`, it may be of an earlier moment. That is enough for a write, which the log's position
        checks, but not for an answer.
        """
        subject, dead = self._known(subject_id).subject, _NOBODY
        if subject is None or (fresh and not self._is_untouched(subject, look_ups)):
            subject = self.load(subject_id)
        while subject.tickets and (gone := self._dead_owners(subject) - dead):
            # An owner may have finished and left between the two reads. Only a later read tells.
            subject, dead = self.load(subject_id), dead | gone
        effect_ids, permit_id = look_ups(subject) if look_ups else ((), None)
        consumed = (
            self._find(subject_id, records.permit_key(permit_id), subject.position) if permit_id else None
        )
        return Snapshot(subject, self.find_entries(subject, effect_ids) if effect_ids else {}, consumed, dead)

    def _dead_owners(self, subject: Subject) -> set[str]:
        return {it.owner for it in subject.tickets.values() if not self.backend.is_alive(it.owner)}

    def get_budgets(self, subject_id: str = DEFAULT_SUBJECT, node: str | None = None) -> views.Budget:
        draft = journal.open_draft(self.snapshot(subject_id))
        if node is None:
            return views.subject_budget(draft)
        if node not in draft.subject.nodes:
            raise Refused("unknown-node", f"subject {subject_id!r} has no node {node!r}")
        return views.node_status(draft, node)

    def commit_journal(self, snapshot: Snapshot | None, change: Change, owner: str) -> bool:
        """Make a journal write durable. False if the log has moved since the snapshot: decide again."""
        subject = _subject_of(snapshot, change)
        if change.commit or change.head or change.nodes or change.plans or change.raised:
            raise Refused("authority-commit-incomplete", "only compare_and_swap can change a subject's state")
        return self._append(subject, change, owner)

    def compare_and_swap(
        self, snapshot: Snapshot | None, permit: Permit | None, change: Change, owner: str
    ) -> bool:
        """Commit on the permit's revision. False if the log has moved since the snapshot: decide again.

        CAS-1, CAS-3, CAS-4.
        """
        subject = _subject_of(snapshot, change)
        if not (permit and change.commit and change.head and change.commit.permit_id == permit.permit_id):
            raise Refused(
                "authority-commit-incomplete", "a commit must consume a permit and record its receipt"
            )
        if code := steps.swap_refusal(permit.expected_revision, subject.head.revision):
            raise Refused(code, steps.DETAILS[code])
        return self._append(subject, change, owner)

    def history(
        self, subject_id: str, position: int = 0, digest: bytes | None = b"", page_size: int = 0
    ) -> Iterator[tuple[Record, Change]]:
        """Each record from `position` on, checked against the digest of the one before."""
        return self._known(subject_id).chain.follow(position, digest, page_size)

    def find_entries(self, subject: Subject, effect_ids: Sequence[str]) -> dict[str, Entry]:
        """A run asks what the issue of its permit has just asked, and the ids are nearly always new."""
        known, question = self._known(subject.charter.id), (subject.digest, effect_ids)
        are_new = known.unseen == question or (
            len(effect_ids) > 1 and self._is_untouched(subject, lambda _: (effect_ids, None))
        )
        found, closed = {}, False
        for effect_id in effect_ids:
            if entry := subject.open.get(effect_id):
                found[effect_id] = entry
            elif not are_new and (
                entry := self.closed_entry(subject.charter.id, effect_id, subject.position)
            ):
                found[effect_id], closed = entry, True
        if not (are_new or closed):
            known.unseen = question
        return found

    def closed_entry(self, subject_id: str, effect_id: str, before: int) -> Entry | None:
        """Its last among so many records. Unless that is `completed`, an open one may have followed."""
        change = self._find(subject_id, records.effect_key(effect_id), before)
        return change.entries[effect_id] if change else None

    def _is_untouched(self, subject: Subject, look_ups: LookUps | None) -> bool:
        """True only if the log has not moved, and has no closed entry for the effects to be looked up."""
        if self._has_nothing_new is None:
            return False
        effect_ids = look_ups(subject)[0] if look_ups else ()
        keys = [records.effect_key(effect_id) for effect_id in effect_ids]
        if not self._has_nothing_new(PREFIX + subject.charter.id, subject.position, keys):
            return False
        self._known(subject.charter.id).unseen = subject.digest, effect_ids
        return True

    def _find(self, subject_id: str, key: str, before: int) -> Change | None:
        data = self.backend.find(PREFIX + subject_id, key, before)
        return unseal(data, Change, f"a record of subject {subject_id!r}")[1] if data else None

    def _open(self, subject_id: str) -> Subject:
        """A subject whose head is missing is refused, never started afresh (CAS-4)."""
        chain, checkpoint = self._known(subject_id).chain, self.backend.load_checkpoint(PREFIX + subject_id)
        if subject := chain.restore(checkpoint, checkpoints.warn_of_damage):
            return subject
        for record, change in chain.follow(0, b""):
            return records.apply(records.blank(change, chain.name), change, record)
        raise chain.lost(f"{chain.name} has lost its records")

    def _append(self, subject: Subject, change: Change, owner: str) -> bool:
        record, data = seal(change, self.clock(), owner, self._digest_size)
        after, log = records.apply(subject, change, record), PREFIX + subject.charter.id
        if not self.backend.append(log, subject.position, data, records.keys(change)):
            return False
        self.remember(after)
        # A checkpoint costs as much as there is live state, so large subjects take them less often.
        size = len(after.nodes) + len(after.open)
        interval = SIZES.subject_checkpoint << (size // 2048).bit_length()
        if after.position % interval == 0 or (change.commit and len(data) > SIZES.large_record + 200 * size):
            self.save_checkpoint(after)
        return True


def _subject_of(snapshot: Snapshot | None, change: Change) -> Subject:
    if snapshot is None or snapshot.subject.digest != change.previous:
        raise Refused(
            "authoritative-snapshot-required", "a write needs the snapshot that it was decided from"
        )
    return snapshot.subject
