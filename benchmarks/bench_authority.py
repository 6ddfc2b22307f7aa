"""A permitted `perform` beside a bare SQLite commit, as history, nodes and subjects grow.

Every case is timed in turn, in short rounds, so that a slow moment on the machine falls on all alike.
"""

import sqlite3
import time
import uuid
from collections.abc import Callable
from statistics import median
from tempfile import TemporaryDirectory

from onceward import Done, Effect, Kernel, Operation

ROUNDS, PER_ROUND = 9, 1024  # A round is long enough to pay for its share of checkpoints.


def bare_commit(path: str) -> Callable[[], None]:
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (record BLOB)")
    return lambda: db.execute("INSERT INTO log VALUES (?)", (b"x" * 500,)).close()


def permitted_perform(
    path: str, history: int, nodes: int, effect_id: Callable[[int], str], subjects: int = 1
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


def timed(step: Callable[[], None]) -> float:
    began = time.perf_counter()
    for _ in range(PER_ROUND):
        step()
    return (time.perf_counter() - began) / PER_ROUND


def main() -> None:
    def counted(number: int) -> str:
        return f"effect-{number}"

    def random(number: int) -> str:
        return str(uuid.uuid4())

    with TemporaryDirectory(dir=".") as folder:
        bare = bare_commit(f"{folder}/bare.db")
        large = {
            "100,000 operations, 10 nodes": permitted_perform(f"{folder}/long.db", 100_000, 10, counted),
            "the same, with random effect ids": permitted_perform(f"{folder}/random.db", 100_000, 10, random),
            "100 operations, 10,000 nodes": permitted_perform(f"{folder}/wide.db", 100, 10_000, counted),
            **{
                f"{it:,} subjects in turn": permitted_perform(f"{folder}/{it}.db", 100, 1, counted, it)
                for it in (100, 1_000, 10_000)
            },
        }
        times: dict[str, list[float]] = {}
        for number in range(ROUNDS):
            small = permitted_perform(f"{folder}/small-{number}.db", 100, 10, counted)
            for name, step in {"a bare commit": bare, "100 operations, 10 nodes": small, **large}.items():
                times.setdefault(name, []).append(timed(step))

    cost = {name: median(rounds) for name, rounds in times.items()}
    print(f"{'':34} {'per second':>10} {'bare commits':>13} {'x the smallest':>15}")
    for name, seconds in cost.items():
        growth = "" if name == "a bare commit" else f"{seconds / cost['100 operations, 10 nodes']:.2f}"
        print(f"{name:34} {1 / seconds:10,.0f} {seconds / cost['a bare commit']:13.2f} {growth:>15}")


if __name__ == "__main__":
    main()
