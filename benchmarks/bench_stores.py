"""The durable stores: speed beside a bare sync, growth with workers, and cost at a large size.

An operation here is a permit and a `perform` of one effect, which is two durable writes.
"""

import argparse
import os
import resource
import sqlite3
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

from onceward import Done, Effect, Kernel

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from stores.postgres_server import Postgres, execute
from stores.support import PROCESSES, do, echo, perform, started, wait_until
from stores.workers import act_and_suspend

STORES = ("sqlite", "file", "postgresql")
ROUNDS, PER_ROUND, SECONDS_PER_CROWD = 7, 256, 2
RECORD = b"x" * 500


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(function, *arguments).result()


def bare_write(url: str, folder: Path) -> Callable[[], object]:
    if url.startswith("postgresql"):
        import psycopg

        server = psycopg.connect(url, autocommit=True)
        server.execute("CREATE TABLE bare (record bytea)")
        return lambda: server.execute("INSERT INTO bare VALUES (%b)", [RECORD])
    if url.startswith("sqlite"):
        db = sqlite3.connect(folder / "bare", isolation_level=None)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE bare (record)")
        return lambda: db.execute("INSERT INTO bare VALUES (?)", [RECORD])
    file = os.open(folder / "bare", os.O_CREAT | os.O_WRONLY | os.O_APPEND)
    return lambda: (os.write(file, RECORD), os.fsync(file))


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


def speed(url: str, folder: Path, size: int) -> str:
    with started(url) as kernel:
        bare, operation = time_in_turn(bare_write(url, folder), performer(kernel, "s"))
    return f"{1 / operation:,.0f} operations/s; one costs {operation / bare:.1f} bare durable writes"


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


def workers(url: str, folder: Path, size: int) -> str:
    def rate(crowd: int, effect_seconds: float) -> float:
        with PROCESSES.Manager() as manager, ProcessPoolExecutor(crowd, PROCESSES) as pool:
            start, subjects = (
                manager.Barrier(crowd),
                [f"{effect_seconds}/{crowd}/{it}" for it in range(crowd)],
            )
            runs = [pool.submit(keep_working, url, it, effect_seconds, start) for it in subjects]
            return sum(run.result() for run in runs) / SECONDS_PER_CROWD

    lines = []
    for effect_seconds in (0, 0.005):
        rates = [rate(crowd, effect_seconds) for crowd in (1, 2, 4, 8)]
        ratios = ", ".join(f"{it / rates[0]:.1f}x" for it in rates[1:])
        lines.append(f"effects of {effect_seconds * 1000:g} ms: {rates[0]:,.0f}/s alone, then {ratios}")
    return "with 2, 4 and 8; " + "; ".join(lines)


def deaths(url: str, folder: Path, size: int) -> str:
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
        return f"the slowest of 20 was noticed in {max(notice(kernel) for _ in range(20)) * 1000:.0f} ms"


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
        tables = "FROM pg_tables WHERE schemaname = 'onceward'"
        return int(
            execute(url, f"SELECT sum(pg_total_relation_size('onceward.' || tablename)) {tables}")[0][0]
        )
    return sum(path.stat().st_size for path in folder.rglob("*"))


def history(url: str, folder: Path, size: int) -> str:
    with started(url) as kernel:
        step = performer(kernel, "s")
        for _ in range(size):
            step()
    stored = bytes_stored(url, folder)
    seconds, memory = zip(*(apart(open_afresh, url) for _ in range(5)), strict=True)
    with started(url) as kernel, started(url, "new") as same:
        old, new = time_in_turn(performer(kernel, "s", "more"), performer(same, "new"))
    return (
        f"{size:,} operations take {stored / 1e6:.0f} MB;"
        f" a new process opens them in {median(seconds) * 1000:.0f} ms and {max(memory):.0f} MB;"
        f" one more costs {old / new:.2f}x what it does on a new subject"
    )


def touch(url: str, size: int) -> list[float]:
    peaks = []
    with Kernel.open(url) as kernel:
        for number in range(1, size + 1):
            kernel.create(str(number), nodes={"a": {}})
            kernel.status(str(number))
            peaks += [peak_megabytes()] * (number in (size // 10, size))
    return peaks


def subjects(url: str, folder: Path, size: int) -> str:
    early, late = apart(touch, url, size)
    return f"peak memory is {early:.1f} MB after {size // 10:,} and {late:.1f} MB after {size:,}"


CASES = {case.__name__: case for case in (speed, workers, deaths, history, subjects)}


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
    parser.add_argument("--store", choices=STORES, action="append")
    parser.add_argument("--size", type=int, default=10_000, help="operations in the history, and subjects")
    options = parser.parse_args()
    for case in options.case or CASES:
        for kind in options.store or STORES:
            with new_store(kind) as (url, folder):
                print(f"{case:9} {kind:11} {CASES[case](url, folder, options.size)}", flush=True)


if __name__ == "__main__":
    main()
