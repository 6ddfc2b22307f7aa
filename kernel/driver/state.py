"""An operation as an immutable value, and how a recorded decision takes it to the next one."""

from collections.abc import Mapping
from typing import TypeVar

from immutables import Map
from msgspec import Struct
from msgspec.structs import replace

from onceward.kernel.driver.decisions import Lifecycle
from onceward.kernel.driver.graph import Node
from onceward.kernel.driver.rope import Rope
from onceward.kernel.driver.task_table import NO_TASKS, Row, TaskTable
from onceward.kernel.driver.wire.config import Config, HostEffectSupport
from onceward.kernel.driver.wire.envelope import Envelope, ResolveEffect
from onceward.kernel.driver.wire.scalars import RootKind, Shape, Termination
from onceward.kernel.driver.wire.steps import Focus, PlannedStep, PublishedEffect, Terminal
from onceward.kernel.driver.wire.work import Attachment, TaskUpdate, ToolCall, Turn

Value = TypeVar("Value")


class Progress(Shape, frozen=True):
    """Counters and flags. Its size is fixed, so a record may hold it whole."""

    turns: int = 0
    tokens: int = 0
    deadline_ms: int | None = None
    closing: Termination | None = None  # Set once the next reply is the final answer.
    overflows: int = 0
    continuations: int = 0
    criteria_checked: bool = False
    phases_passed: int = 0
    streak: int = 0
    last_batch: str = ""
    signal_unseen: bool = False
    awaiting_archive: bool = False
    policy_revision: int = 0
    context_tokens: int = 0
    tokens_after_compaction: int = 0
    facts_added: int = 0
    workflow_id: str | None = None  # Set while a workflow is live.
    passes: int = 0
    next_node: int = 0
    launched: int = 0


class Brief(Shape, frozen=True):
    """The root's task, and what has been noted about it since."""

    goal: str = ""
    criteria: tuple[str, ...] = ()
    exposure_baseline: tuple[str, ...] = ()
    contract_id: str | None = None
    notes: TaskUpdate = TaskUpdate()
    attachment: Attachment | None = None  # The goal's.


class ActiveSkill(Shape, frozen=True):
    name: str
    until_turn: int | None = None


class Entry(Shape, frozen=True):
    """One message of the history. An aside is the kernel's own, and belongs to the unit before it."""

    turn: Turn
    aside: bool = False

    def with_text(self, content: str) -> "Entry":
        return Entry(replace(self.turn, content=content), self.aside)


class Fact(Shape, frozen=True):
    """Standing text, shown ahead of the history and never compacted."""

    order: int
    text: str
    tokens: int
    pinned: bool = False


class Handle(Shape, frozen=True):
    """A body that the host holds and the context does not."""

    payload_ref: str
    digest: str
    original_size: str


class Splice(Shape, frozen=True):
    """A pair stands for that slice of the entries being replaced, so a compaction stores only what is new."""

    added: tuple[Entry | tuple[int, int], ...] = ()
    replaces_all: bool = False
    # At this place in `added`, the text follows that of this replaced entry, up to this character.
    leads: tuple[tuple[int, int, int], ...] = ()


class Changes(Shape, frozen=True):
    """What a step decided beyond its planned step. An absent part is unchanged; a null member is removed."""

    config: Config | None = None
    progress: Progress | None = None
    brief: Brief | None = None
    skills: tuple[ActiveSkill, ...] | None = None
    offered: tuple[str, ...] | None = None
    held: tuple[ToolCall, ...] | None = None
    queued_signals: tuple[str, ...] | None = None
    history: Splice | None = None
    inbox: Splice | None = None
    facts: dict[str, Fact | None] | None = None
    handles: dict[str, Handle | None] | None = None
    tasks_cleared: bool = False
    nodes: tuple[tuple[int, Node], ...] = ()
    rows: tuple[tuple[int, Row], ...] = ()


class Head(Shape, frozen=True):
    """The part of the state that follows from the envelopes and the planned steps alone."""

    operation_id: str | None = None
    next_step: int = 0
    clock_ms: int = 0
    root_kind: RootKind | None = None
    focus: Focus | None = None
    pending: tuple[PublishedEffect, ...] = ()
    terminal: Terminal | None = None

    @property
    def lifecycle(self) -> Lifecycle:
        if self.terminal is None:
            return "running" if self.root_kind else "configured" if self.next_step else "created"
        return _LIFECYCLE_AFTER[self.terminal.kind]

    def pending_effect(self, effect_id: str) -> PublishedEffect | None:
        for published in self.pending:
            if published.effect_id == effect_id:
                return published
        return None

    def still_pending(self, envelope: Envelope) -> tuple[PublishedEffect, ...]:
        """The pending effects but for the one that this envelope resolves."""
        if not isinstance(envelope.input, ResolveEffect):
            return self.pending
        resolved = envelope.input.effect_id
        return tuple([published for published in self.pending if published.effect_id != resolved])


_LIFECYCLE_AFTER: dict[str, Lifecycle] = {
    "agent": "completed",
    "workflow": "completed",
    "cancelled": "cancelled",
    "failed": "failed",
}


class OperationState(Struct, frozen=True):
    head: Head = Head()
    config: Config = Config(HostEffectSupport(()))
    progress: Progress = Progress()
    brief: Brief = Brief()
    skills: tuple[ActiveSkill, ...] = ()
    offered: tuple[str, ...] = ()  # The tools of the latest provider call.
    held: tuple[ToolCall, ...] = ()  # The batch that waits for an approval.
    queued_signals: tuple[str, ...] = ()
    history: Rope[Entry] = Rope()
    inbox: Rope[Entry] = Rope()  # Joins the history at the next provider call, so never splits a unit.
    facts: Map[str, Fact] = Map()
    handles: Map[str, Handle] = Map()
    tasks: TaskTable = NO_TASKS


CREATED = OperationState()


def advance(state: OperationState, envelope: Envelope, step: PlannedStep, changes: Changes) -> OperationState:
    """Apply a decision. Committing and reopening both come through here, and neither plans."""
    terminal = step.terminal
    head = Head(
        envelope.operation_id,
        state.head.next_step + 1,
        int(envelope.observed_at_ms),
        step.root_kind,
        step.focus,
        () if terminal is not None else state.head.still_pending(envelope) + step.effects,
        terminal,
    )
    return changed(state, head, changes)


def changed(state: OperationState, head: Head, changes: Changes) -> OperationState:
    tasks = NO_TASKS if changes.tasks_cleared else state.tasks
    if changes.nodes:
        tasks = tasks.with_nodes(changes.nodes)
    if changes.rows:
        tasks = tasks.with_rows(changes.rows)
    return OperationState(
        head,
        state.config if changes.config is None else changes.config,
        state.progress if changes.progress is None else changes.progress,
        state.brief if changes.brief is None else changes.brief,
        state.skills if changes.skills is None else changes.skills,
        state.offered if changes.offered is None else changes.offered,
        state.held if changes.held is None else changes.held,
        state.queued_signals if changes.queued_signals is None else changes.queued_signals,
        spliced(state.history, changes.history),
        spliced(state.inbox, changes.inbox),
        edited(state.facts, changes.facts),
        edited(state.handles, changes.handles),
        tasks,
    )


def as_changes(state: OperationState) -> Changes:
    """The changes that take a created operation to this state."""
    return Changes(
        state.config,
        state.progress,
        state.brief,
        state.skills,
        state.offered,
        state.held,
        state.queued_signals,
        Splice(tuple(state.history)),
        Splice(tuple(state.inbox)),
        dict(state.facts.items()),
        dict(state.handles.items()),
        nodes=tuple(sorted(state.tasks.nodes.items())),
        rows=tuple(sorted(state.tasks.rows.items())),
    )


def spliced(entries: Rope[Entry], splice: Splice | None) -> Rope[Entry]:
    if splice is None:
        return entries
    replaced, added = list(entries) if splice.replaces_all else [], list[Entry]()
    leads = {at: replaced[place].turn.content[:length] for at, place, length in splice.leads}
    for at, piece in enumerate(splice.added):
        if isinstance(piece, Entry):
            added.append(piece.with_text(leads[at] + piece.turn.content) if at in leads else piece)
        else:
            added += replaced[slice(*piece)]
    return (Rope[Entry]() if splice.replaces_all else entries).extended(added)


def edited(table: Map[str, Value], edits: Mapping[str, Value | None] | None) -> Map[str, Value]:
    if not edits:
        return table
    for key, value in edits.items():
        if value is not None:
            table = table.set(key, value)
        elif key in table:
            table = table.delete(key)
    return table
