"""A permitted `perform` on SQLite, as history, nodes and subjects grow.

python benchmarks/bench_authority.py [SIZE]
"""

import sys
import uuid
from collections.abc import Callable
from tempfile import TemporaryDirectory

import tables
from bench_stores import time_in_turn

from onceward import Done, Effect, Kernel, Operation


def permitted_perform(
    path: str, history: int = 100, nodes: int = 10, subjects: int = 1, effect_id: Callable[[int], str] = str
) -> Callable[[], None]:
    """Each call is on the next node of the next subject."""
    kernel = Kernel.open(
        f"sqlite:///{path}", executor=lambda effect: Done({"ok": True}, usage={"commands": 1})
    )
    for subject in map(str, range(subjects)):
        kernel.create(subject, nodes={f"n{number}": {"commands": None} for number in range(nodes)})
        for number in range(nodes):
            kernel.run(start := Operation("start", node=f"n{number}"), kernel.issue_permit(subject, start))
    count = 0

    def perform() -> None:
        nonlocal count
        count += 1
        operation = Operation(
            "perform", node=f"n{count % nodes}", effects=[Effect(effect_id(count), "work", {"n": count})]
        )
        permit = kernel.issue_permit(str(count % subjects), operation)
        assert kernel.run(operation, permit).outcome == "advanced"

    for _ in range(history):
        perform()
    return perform


def main(size: int = 10_000) -> None:
    shapes = {
        "100 operations on 10 nodes": {},
        f"{3 * size:,} operations, with random effect ids": {
            "history": 3 * size,
            "effect_id": lambda _: str(uuid.uuid4()),
        },
        f"{size:,} nodes": {"nodes": size},
        **{f"{it:,} subjects, taken in turn": {"nodes": 1, "subjects": it} for it in (size // 100, size)},
    }
    with TemporaryDirectory(dir=".") as folder:
        steps = [permitted_perform(f"{folder}/{at}.db", **it) for at, it in enumerate(shapes.values())]
        costs = time_in_turn(*steps)
    tables.head("SQLite, to begin with", "operations a second", "cost against the first")
    for shape, seconds in zip(shapes, costs, strict=True):
        tables.row(shape, 1 / seconds, tables.ratio(seconds / costs[0]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
