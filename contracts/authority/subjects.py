"""The subject that the contracts start from, and one step on it, taken as a store takes it.

It has a node that is worked on, a sibling, and an effect. Its shape is fixed, and its numbers are the
solver's. Revisions are only ever compared, so the number of a commit stands for its revision.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

from immutables import Map
from msgspec import Raw

from onceward.kernel.authority import records, steps
from onceward.kernel.authority.dimensions import Amounts
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.records import Change, Snapshot
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.authority.state import (
    Canon,
    EffectClass,
    Entry,
    EntryStatus,
    Head,
    Ledger,
    Node,
    Plan,
    Subject,
    SubjectConfig,
    Ticket,
)
from onceward.kernel.log.wrapped import Record
from onceward.model.authority.transitions import lifecycle

# The model's own tables, so that a new operation is covered without an edit here.
if TYPE_CHECKING:
    Name = str
    Move = str
else:
    Name, Move = Literal[lifecycle.OPERATIONS], Literal[tuple(lifecycle.MOVES)]

NODE, SIBLING, EFFECT, PERMIT, OWNER = "node", "sibling", "effect", "permit", "owner"
EFFECTS = {kind: Effect(EFFECT, "work", effect_class=kind) for kind in get_args(EffectClass)}
PERFORM = {kind: Operation("perform", node=NODE, effects=[it]) for kind, it in EFFECTS.items()}
STARTED = Node("started")
OLD_RESULT, NEW_RESULT = 1, 2
AS_STORED = {OLD_RESULT: Raw(b"1"), NEW_RESULT: Raw(b"2")}


def entry(status: EntryStatus, kind: EffectClass = "irreversible", **fields: Any) -> Entry:
    work = EFFECTS[kind].work
    fields |= {"value": AS_STORED[OLD_RESULT]} if status == "completed" else {}
    return Entry(NODE, work.kind, kind, work.fingerprint, status, **fields)


def subject(
    commits: int = 0,
    node: Node = STARTED,
    ledgers: Mapping[str, Ledger] | None = None,
    journal: Mapping[str, Entry] | None = None,
    tickets: Mapping[str, int] | None = None,
    node_limits: Amounts | None = None,
    limits: Amounts | None = None,
    **fields: Any,
) -> Subject:
    """`tickets` are fences, by node. Of `journal`, a subject holds only what is open."""
    is_open = {name: it for name, it in (journal or {}).items() if it.is_open}
    revision: Any = commits
    return Subject(
        SubjectConfig("subject", limits or {}, Canon(), "policy"),
        Head(commits, revision),
        position=1,
        plans=Map({NODE: Plan(node_limits or {}), SIBLING: Plan({})}),
        nodes=Map({NODE: node, SIBLING: STARTED}),
        ledgers=Map(ledgers or {}),
        tickets=Map({name: Ticket(fence, OWNER) for name, fence in (tickets or {}).items()}),
        open=Map(is_open),
        open_on=Map({it.node: Map({name: None}) for name, it in is_open.items()}),
        unfinished=1 if node.phase in records.FINISHED else 2,
        **fields,
    )


def attempt(
    operation: Operation, permitted_at: Any = 0, permit_id: str = PERMIT, **fields: Any
) -> steps.Attempt:
    bound = operation.arguments_digest, operation.scope_digest, "policy"
    permit = Permit(1, "", permit_id, "", operation.name, "subject", permitted_at, *bound, "", True, "")
    return steps.Attempt(operation, permit, operation.effects, **fields)


def take(
    run: steps.Attempt,
    before: Subject,
    journal: Mapping[str, Entry] | None = None,
    spent_by: Change | None = None,
    owner_is_dead: bool = False,
) -> tuple[steps.AttemptStep, Subject]:
    """The kernel is shown only what it asks to have looked up. Its write, if any, is then applied."""
    effect_ids, permit_id = steps.look_ups(run, before)
    entries = {name: it for name, it in (journal or {}).items() if name in effect_ids}
    dead = frozenset([OWNER] if owner_is_dead else [])
    step = steps.advance(run, Snapshot(before, entries, spent_by if permit_id == PERMIT else None, dead))
    return step, records.apply(before, step.change, Record(Raw(), b"")) if step.change else before
