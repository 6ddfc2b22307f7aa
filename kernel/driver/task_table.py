"""The nodes of the live workflow as an immutable value, indexed by what a scheduling pass asks."""

import re
from collections.abc import Collection
from typing import Literal

from immutables import Map
from msgspec import Struct

from onceward.kernel.driver.graph import Node
from onceward.kernel.driver.rope import Pair, Rope, sorted_with, sorted_without
from onceward.kernel.driver.wire.scalars import Shape
from onceward.kernel.driver.wire.work import Attempt

NodeStatus = Literal["waiting", "ready", "live", "completed", "failed", "skipped"]

_TASK_ID = re.compile(r"wf-node(0|[1-9][0-9]*)")


def attempt_of(number: int) -> Attempt:
    return Attempt(f"wf-node{number}", f"wf-node{number}:attempt:1")


def number_of(task_id: str) -> int | None:
    match = _TASK_ID.fullmatch(task_id)
    return int(match[1]) if match else None


class Row(Shape, frozen=True, array_like=True):
    """What changes about a node."""

    status: NodeStatus
    unmet: int = 0
    score: int = 0
    output: str | None = None


class TaskTable(Struct, frozen=True):
    nodes: Map[int, Node] = Map()
    rows: Map[int, Row] = Map()
    # Indexes, which follow from the two above.
    node_ids: Map[str, int] = Map()
    live: Map[int, None] = Map()
    ready: Rope[Pair] = Rope()  # (-score, number), so the next to launch is first.

    def with_nodes(self, added: Collection[tuple[int, Node]]) -> "TaskTable":
        ids = self.node_ids.update({node.spec.node_id: number for number, node in added})
        return TaskTable(self.nodes.update(added), self.rows, ids, self.live, self.ready)

    def with_rows(self, changed: Collection[tuple[int, Row]]) -> "TaskTable":
        rows, live, ready = self.rows, self.live, self.ready
        for number, row in changed:
            before = rows.get(number)
            if before is not None and before.status == "ready":
                ready = sorted_without(ready, (-before.score, number))
            elif before is not None and before.status == "live":
                live = live.delete(number)
            if row.status == "ready":
                ready = sorted_with(ready, (-row.score, number))
            elif row.status == "live":
                live = live.set(number, None)
            rows = rows.set(number, row)
        return TaskTable(self.nodes, rows, self.node_ids, live, ready)

    def next_ready(self) -> int | None:
        return self.ready.runs[0][0][1] if self.ready else None

    def live_number(self, task_id: str, attempt_id: str | None = None) -> int | None:
        """The node of a live task, provided that the attempt, if one is named, is its own."""
        number = number_of(task_id)
        if number is None or number not in self.live:
            return None
        return number if attempt_id in (None, attempt_of(number).attempt_id) else None


NO_TASKS = TaskTable()
