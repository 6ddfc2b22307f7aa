"""The log: what one write holds, how it is chained to the last, and how it changes a subject.

A record holds its decision, so opening a store applies it and never plans again.
"""

from typing import Literal

from immutables import Map
from msgspec import Struct
from msgspec.structs import replace

from onceward.kernel.authority.dimensions import Amounts
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Request
from onceward.kernel.authority.state import (
    CLEAN,
    Ending,
    Entry,
    Head,
    Ledger,
    Node,
    Plan,
    Refusal,
    Stored,
    Subject,
    SubjectConfig,
    Ticket,
)
from onceward.kernel.digests import digest
from onceward.kernel.errors import Refused, StoreError
from onceward.kernel.log import wrapped
from onceward.kernel.log.chain import Chain
from onceward.kernel.log.codec import Digest
from onceward.kernel.log.wrapped import Record, seal, unseal

RULES = 1  # Raise this when a change to the rules would decide an old record differently.
FINISHED = ("completed", "invalidated")
NEW_NODE = Node()
_NO_IDS: Map[str, None] = Map()

Outcome = Literal["advanced", "blocked", "terminal"]


class Commit(Stored, frozen=True):
    """The consumed permit, and all that is needed to give its receipt and result again."""

    permit_id: str
    operation: str
    outcome: Outcome
    failure: Refusal | None = None
    completed: tuple[str, ...] = ()


class Raised(Stored, frozen=True):
    """All the limits now in force: the subject's, and those of each node that was named."""

    limits: Amounts
    node_limits: dict[str, Amounts] = {}


class Change(Stored, frozen=True):
    """The body of one record. A journal write has no `commit`, `head`, `plans`, `nodes` or `raised`."""

    rules: int
    previous: bytes
    # What was asked and reported, so that the decision can be audited.
    request: Request | None = None  # In a run's first record.
    fence: int | None = None  # In its later ones: the position of the first.
    reports: tuple[Report, ...] = ()
    abandoned: tuple[str, ...] = ()  # Nodes whose owners were found dead.
    # The decision.
    entries: dict[str, Entry] = {}
    ledgers: dict[str, Ledger] = {}
    released: tuple[str, ...] = ()  # Nodes whose tickets end.
    claimed: str | None = None
    used: Amounts | None = None
    held: Amounts | None = None
    ended: Ending | None = None
    charter: SubjectConfig | None = None  # Format 1 stores it under this name.
    plans: dict[str, Plan] = {}
    nodes: dict[str, Node] = {}
    raised: Raised | None = None
    commit: Commit | None = None
    head: Head | None = None


class Checkpoint(Stored, frozen=True):
    position: int
    everything: Change
    tickets: dict[str, Ticket]


class Snapshot(Struct, frozen=True):
    """A subject, and what a step asked to have looked up, all as of one position in the log."""

    subject: Subject
    entries: dict[str, Entry] = {}
    consumed: Change | None = None  # The commit that spent the permit.
    dead: frozenset[str] = frozenset()  # Owners of tickets.


def next_head(head: Head | None, change: Change) -> Head:
    """A revision extends the one before, so its cost is that of the change, not of the subject (CAS-2)."""
    commits, last = (head.commits + 1, head.revision) if head else (0, None)
    state = change.charter, change.plans, change.nodes, change.used, change.ended, change.raised
    return Head(commits, digest(commits, last, state, change.previous, change.entries, change.commit).hex())


def genesis(charter: SubjectConfig, plans: dict[str, Plan]) -> Change:
    change = Change(RULES, b"", charter=charter, plans=plans)
    return replace(change, head=next_head(None, change))


def effect_key(effect_id: str) -> str:
    return "e" + effect_id


def permit_key(permit_id: str) -> str:
    return "p" + permit_id


def keys(change: Change) -> list[str]:
    """Open entries are in the live state, so only closed ones need to be findable."""
    found = [permit_key(change.commit.permit_id)] if change.commit else []
    for effect_id, entry in change.entries.items():
        if not entry.is_open:
            found.append(effect_key(effect_id))
    return found


def blank(change: Change, where: str) -> Subject:
    if change.charter is None or change.head is None:
        raise StoreError("authority-head-not-found", f"{where} does not create a subject")
    return Subject(change.charter, change.head)


def count_unfinished(subject: Subject, plans: dict[str, Plan], nodes: dict[str, Node]) -> int:
    """Once these plans are added and these nodes replaced."""
    unfinished = subject.unfinished + len(plans)
    for name, node in nodes.items():
        unfinished += (subject.nodes.get(name, NEW_NODE).phase in FINISHED) - (node.phase in FINISHED)
    return unfinished


def apply(subject: Subject, change: Change, record: Record) -> Subject:
    plans, nodes, ledgers, tickets = subject.plans, subject.nodes, subject.ledgers, subject.tickets
    if change.plans:
        plans, nodes = plans.update(change.plans), nodes.update(dict.fromkeys(change.plans, NEW_NODE))
    charter = subject.charter
    if change.raised:
        charter = replace(charter, limits=change.raised.limits)
        for name, limits in change.raised.node_limits.items():
            plans = plans.set(name, replace(plans[name], limits=limits))
    for name, node in change.nodes.items():
        if name not in nodes:
            raise KeyError(name)
        nodes = nodes.set(name, node)
    for name, ledger in change.ledgers.items():
        ledgers = ledgers.delete(name) if ledger == CLEAN else ledgers.set(name, ledger)
    for name in change.released:
        tickets = tickets.delete(name)
    if change.claimed:
        tickets = tickets.set(change.claimed, Ticket(subject.position, record.owner))
    open_by_id, open_by_node = _merge_open(subject, change.entries)
    return Subject(
        charter,
        change.head or subject.head,
        subject.position + 1,
        record.digest,
        plans,
        nodes,
        ledgers,
        tickets,
        open_by_id,
        open_by_node,
        subject.used if change.used is None else change.used,
        subject.held if change.held is None else change.held,
        count_unfinished(subject, change.plans, change.nodes),
        change.ended or subject.ended,
    )


def _merge_open(
    subject: Subject, entries: dict[str, Entry]
) -> tuple[Map[str, Entry], Map[str, Map[str, None]]]:
    """JOURNAL-3."""
    by_id, by_node = subject.open, subject.open_on
    for effect_id, entry in entries.items():
        if entry.is_open:
            by_id = by_id.set(effect_id, entry)
            by_node = by_node.set(entry.node, by_node.get(entry.node, _NO_IDS).set(effect_id, None))
        elif effect_id in by_id:
            by_id, ids = by_id.delete(effect_id), by_node[entry.node].delete(effect_id)
            by_node = by_node.set(entry.node, ids) if ids else by_node.delete(entry.node)
    return by_id, by_node


def checkpoint(subject: Subject) -> bytes:
    """The live state, written as the one change that would make it from nothing."""
    everything = Change(
        RULES,
        subject.digest,
        entries=dict(subject.open.items()),
        ledgers=dict(subject.ledgers.items()),
        used=subject.used,
        held=subject.held,
        ended=subject.ended,
        charter=subject.charter,
        plans=dict(subject.plans.items()),
        nodes={name: node for name, node in subject.nodes.items() if node is not NEW_NODE},
        head=subject.head,
    )
    return seal(Checkpoint(subject.position, everything, dict(subject.tickets.items())))[1]


def restore(data: bytes, where: str) -> Subject:
    record, saved = unseal(data, Checkpoint, where)
    subject = apply(blank(saved.everything, where), saved.everything, record)
    return replace(
        subject, position=saved.position, digest=saved.everything.previous, tickets=Map(saved.tickets)
    )


class SubjectChain(Chain[Record, Change, Subject]):
    codec = wrapped
    shape = Change

    def follows(self, body: Change, position: int, digest: Digest) -> bool:
        return body.previous == digest

    def unseal_checkpoint(self, data: bytes, where: str) -> Subject:
        return restore(data, where)

    def headless(self, detail: str) -> Exception:
        return self.lost(detail)

    def on_no_log(self) -> None:
        raise Refused("subject-not-found", f"there is no {self.name} in this store")
