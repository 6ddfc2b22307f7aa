"""The scratch copy on which one input is planned. It shares the state's values and alters none of them."""

from collections.abc import Callable
from typing import Generic, TypeVar

from immutables import Map

from onceward.kernel.driver.graph import Node
from onceward.kernel.driver.rope import Rope
from onceward.kernel.driver.state import Changes, Entry, OperationState, Splice, edited
from onceward.kernel.driver.task_table import NO_TASKS, Row
from onceward.kernel.driver.wire.envelope import Envelope
from onceward.kernel.driver.wire.steps import EffectBody, Observation, Terminal, Usage

Value = TypeVar("Value")


class TableEdit(Generic[Value]):
    __slots__ = ("edits", "now")

    def __init__(self, table: Map[str, Value]):
        self.now = table
        self.edits: dict[str, Value | None] = {}

    def put(self, key: str, value: Value | None) -> None:
        self.now = edited(self.now, {key: value})
        self.edits[key] = value


class SequenceEdit:
    __slots__ = ("_before", "added", "kept")

    def __init__(self, entries: Rope[Entry]):
        self._before = entries
        self.kept: Rope[Entry] | None = entries
        self.added: list[Entry] = []

    def entries(self) -> list[Entry]:
        return [*(self.kept or ()), *self.added]

    def replace_all(self, entries: list[Entry]) -> None:
        self.kept = None if self.kept else self.kept
        self.added = entries

    def splice(self) -> Splice | None:
        if self.kept is None:
            return _in_terms_of(list(self._before), self.added)
        return Splice(tuple(self.added)) if self.added else None


def _in_terms_of(before: list[Entry], entries: list[Entry]) -> Splice:
    """Entries that were there before become slices. No entry is in a history twice."""
    places = {id(entry): place for place, entry in enumerate(before)}
    pieces: list[Entry | tuple[int, int]] = []
    leads = []
    for at, entry in enumerate(entries):
        if (place := places.get(id(entry))) is None:
            kept = entry.turn.content.rpartition("\n")[0]  # A trimmed result ends in a line that says so.
            if kept and at < len(before) and before[at].turn.content.startswith(kept):
                leads.append((len(pieces), at, len(kept)))
                entry = entry.with_text(entry.turn.content[len(kept) :])
            pieces.append(entry)
        elif pieces and isinstance(last := pieces[-1], tuple) and last[1] == place:
            pieces[-1] = last[0], place + 1
        else:
            pieces.append((place, place + 1))
    return Splice(tuple(pieces), True, tuple(leads))


class Draft:
    def __init__(self, state: OperationState, envelope: Envelope, was_used: Callable[[str], bool]):
        self.before = state
        self.operation_id = envelope.operation_id
        self.step_seq = state.head.next_step
        self.now_ms = int(envelope.observed_at_ms)
        self.root_kind = state.head.root_kind
        self.pending = state.head.still_pending(envelope)

        self.config = state.config
        self.progress = state.progress
        self.brief = state.brief
        self.skills = state.skills
        self.offered = state.offered
        self.held = state.held
        self.queued_signals = state.queued_signals
        self.history = SequenceEdit(state.history)
        self.inbox = SequenceEdit(state.inbox)
        self.facts = TableEdit(state.facts)
        self.handles = TableEdit(state.handles)
        self.tasks = state.tasks

        self.effects: list[EffectBody] = []
        self.terminal: Terminal | None = None
        self.observations: list[Observation] = []
        self.used_keys: dict[str, None] = {}
        self._was_used = was_used
        self._tasks_cleared = False
        self._nodes: dict[int, Node] = {}
        self._rows: dict[int, Row] = {}

    def scoped_id(self, suffix: str) -> str:
        return f"{self.operation_id}:step:{self.step_seq}:{suffix}"

    def outstanding(self) -> list[EffectBody]:
        """The effects that would be pending if the step ended here."""
        return [published.effect for published in self.pending] + self.effects

    def supports(self, effect_kind: str) -> bool:
        return effect_kind in self.config.host_effect_support.supported

    def observe(self, kind: str, detail: str) -> None:
        self.observations.append(Observation(kind, detail))

    def usage(self) -> Usage:
        return Usage(str(self.progress.tokens), "0", self.progress.turns)

    def is_used(self, key: str) -> bool:
        """Whether any step has used this one-time key. The journal remembers, so the state need not."""
        return key in self.used_keys or self._was_used(key)

    def use(self, key: str) -> None:
        self.used_keys[key] = None

    def add_nodes(self, nodes: dict[int, Node]) -> None:
        self.tasks = self.tasks.with_nodes(nodes.items())
        self._nodes.update(nodes)

    def set_row(self, number: int, row: Row) -> None:
        self.tasks = self.tasks.with_rows([(number, row)])
        self._rows[number] = row

    def clear_tasks(self) -> None:
        self.tasks, self._tasks_cleared, self._nodes, self._rows = NO_TASKS, True, {}, {}

    def changes(self) -> Changes:
        before = self.before
        return Changes(
            None if self.config is before.config else self.config,
            None if self.progress is before.progress else self.progress,
            None if self.brief is before.brief else self.brief,
            None if self.skills == before.skills else self.skills,
            None if self.offered == before.offered else self.offered,
            None if self.held is before.held else self.held,
            None if self.queued_signals is before.queued_signals else self.queued_signals,
            self.history.splice(),
            self.inbox.splice(),
            self.facts.edits or None,
            self.handles.edits or None,
            self._tasks_cleared,
            tuple(self._nodes.items()),
            tuple(self._rows.items()),
        )
