"""The durable stores: growth with workers, the time to notice a death, and cost at a large size.

An operation here is a permit and a `perform` of one effect, which is two durable writes.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import tables

from onceward import Done, Effect, Kernel

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from stores.postgres_server import Postgres, execute
from stores.support import PROCESSES, do, echo, perform, started, wait_until
from stores.workers import act_and_suspend

STORES = {"sqlite": "SQLite", "file": "files", "postgresql": "PostgreSQL"}
ROUNDS, PER_ROUND, SECONDS_PER_CROWD = 7, 512, 1  # A round pays for its share of checkpoints.
Figures = Iterator[tuple[str, object]]  # Rows of one store's column.


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(function, *arguments).result()


def time_in_turn(*steps: Callable[[], object]) -> list[float]:
    """Median seconds per call. Rounds alternate, so that a slow moment falls on all alike."""

    def timed(step: Callable[[], object]) -> float:
        began = time.perf_counter()
        for _ in range(PER_ROUND):
            step()
        return (time.perf_counter() - began) / PER_ROUND

    return [median(times) for times in zip(*(map(timed, steps) for _ in range(ROUNDS)), strict=True)]


def performer(kernel: Kernel, subject: str, prefix: str = "e") -> Callable[[], object]:
    ids = count()
    return lambda: perform(kernel, f"{prefix}{next(ids)}", subject, payload={"cents": 900})


def keep_working(url: str, subject: str, effect_seconds: float, start: Any) -> int:
    def act(effect: Effect) -> Done:
        if effect_seconds:
            time.sleep(effect_seconds)
        return echo(effect)

    with started(url, subject, executor=act) as kernel:
        start.wait()
        step, done, end = performer(kernel, subject), 0, time.monotonic() + SECONDS_PER_CROWD
        while time.monotonic() < end:
            step()
            done += 1
    return done


def workers(url: str, folder: Path, size: int) -> Figures:
    def rate(crowd: int, effect_seconds: float) -> float:
        with PROCESSES.Manager() as manager, ProcessPoolExecutor(crowd, PROCESSES) as pool:
            start, subjects = (
                manager.Barrier(crowd),
                [f"{effect_seconds}/{crowd}/{it}" for it in range(crowd)],
            )
            runs = [pool.submit(keep_working, url, it, effect_seconds, start) for it in subjects]
            return sum(run.result() for run in runs) / SECONDS_PER_CROWD

    for effect_seconds in (0, 0.005):
        alone, *crowds = (rate(crowd, effect_seconds) for crowd in (1, 2, 8))
        yield f"operations a second, with effects of {effect_seconds * 1000:g} ms", alone
        yield (
            f"2 and 8 processes against one, with effects of {effect_seconds * 1000:g} ms",
            ", ".join(tables.ratio(it / alone) for it in crowds),
        )


def deaths(url: str, folder: Path, size: int) -> Figures:
    def notice(kernel: Kernel) -> float:
        (worker := PROCESSES.Process(target=act_and_suspend, args=(url, folder))).start()
        wait_until(lambda: kernel.status("s").nodes["a"].in_flight, "the claim")
        worker.kill()
        began = time.perf_counter()
        wait_until(lambda: kernel.status("s").effects["x"].status == "unknown", "the death")
        seconds = time.perf_counter() - began
        do(kernel, "decide", node="a", effect_id="x", happened=False)
        return seconds

    with started(url) as kernel:
        yield "ms to notice a killed worker, the slowest of 10", max(notice(kernel) for _ in range(10)) * 1000


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def open_afresh(url: str) -> tuple[float, float]:
    for backend in ("sqlite", "files.backend", "postgres.backend"):
        import_module(f"onceward.stores.{backend}")
    began = time.perf_counter()
    with Kernel.open(url) as kernel:
        assert kernel.status("s").effects["e0"].status == "completed"
        return time.perf_counter() - began, peak_megabytes()


def bytes_stored(url: str, folder: Path) -> int:
    if url.startswith("postgresql"):
        ours = "FROM pg_tables WHERE schemaname = 'onceward'"
        return int(execute(url, f"SELECT sum(pg_total_relation_size('onceward.' || tablename)) {ours}")[0][0])
    return sum(path.stat().st_size for path in folder.rglob("*"))


def history(url: str, folder: Path, size: int) -> Figures:
    with started(url) as kernel:
        step = performer(kernel, "s")
        for _ in range(size):
            step()
    stored = bytes_stored(url, folder)
    seconds, memory = zip(*(apart(open_afresh, url) for _ in range(3)), strict=True)
    with started(url) as kernel, started(url, "new") as same:
        old, new = time_in_turn(performer(kernel, "s", "more"), performer(same, "new"))
    yield f"bytes an operation, in a subject of {size:,}", stored // size
    yield "ms to open that subject in a new process, after imports", median(seconds) * 1000
    yield "that process's peak memory, in MB", max(memory)
    yield "cost of one more operation, against a new subject", tables.ratio(old / new)


def touch(url: str, size: int) -> list[float]:
    peaks = []
    with Kernel.open(url) as kernel:
        for number in range(1, size + 1):
            kernel.create(str(number), nodes={"a": {}})
            kernel.status(str(number))
            peaks += [peak_megabytes()] * (number in (size // 5, size))
    return peaks


def subjects(url: str, folder: Path, size: int) -> Figures:
    size //= 2
    peaks = ", ".join(map(tables.shown, apart(touch, url, size)))
    yield f"peak MB after touching {size // 5:,} subjects, and {size:,}", peaks


CASES = {case.__name__: case for case in (workers, deaths, history, subjects)}


@contextmanager
def new_store(kind: str) -> Iterator[tuple[str, Path]]:
    with TemporaryDirectory(prefix="onceward-bench-") as folder:
        if kind != "postgresql":
            yield f"{kind}://{'/' * (kind == 'sqlite')}{folder}/store", Path(folder)
            return
        with Postgres() as server:
            yield server.empty_database(), Path(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=list(CASES), action="append")
    parser.add_argument("--store", choices=list(STORES), action="append")
    parser.add_argument("--size", type=int, default=10_000, help="operations in the history")
    options = parser.parse_args()
    kinds = options.store or STORES
    tables.head("", *map(STORES.get, kinds))
    for case in options.case or CASES:
        columns = []
        for kind in kinds:
            with new_store(kind) as (url, folder):
                columns.append(dict(CASES[case](url, folder, options.size)))
        for name in columns[0]:
            tables.row(name, *(it[name] for it in columns))


if __name__ == "__main__":
    main()
