"""`status` on a store of 100 runs and on a large one, with 12 stuck in each, and what erasing one run costs.

The finished runs are copies of one real run's records, a second apart. Each has its own entry in the index.
"""

import argparse
import logging
import subprocess
import sys
import time
from contextlib import closing

import tables
from bench_stores import STORES, new_store
from features.timing import cpu_seconds

from onceward import Agent, Reply, Runs, ToolCall, tool
from onceward.cli.operating.operator import Operator
from onceward.runner.listing import Selection, labels_of
from onceward.stores.index import IndexEntry
from onceward.stores.urls import open_backend

STUCK = 12


def refund() -> str:
    raise TimeoutError


def build(url, size):
    with closing(open_backend(url)) as store:
        for number in range(STUCK):
            tools = [tool(refund, approval=bool(number % 2))]
            agent = Agent(lambda _: Reply(tool_calls=[ToolCall("c", "refund", {})]), tools, store=store)
            assert agent.run("Refund me.", run_id=f"stuck-{number}").state in ("waiting", "blocked")
        Agent(lambda _: Reply("Hello."), store=store).run("Hello.", run_id="done")
        first, last = store.read("run/done", 0, 9)  # As they are stored: compressed.
        now = time.time_ns() // 10**6
        for number in range(size - STUCK - 1):
            log, labels = f"run/done-{number}", labels_of({"customer": str(number // 3)})
            store.append(log, 0, first, [], IndexEntry("completed", now - 1000 * (size - number), "", labels))
            store.append(log, 1, last, [])


def least(job, times=9):
    """Seconds, with the server's share."""
    took = []
    for _ in range(times):
        began = time.perf_counter()
        job()
        took.append(time.perf_counter() - began)
    return min(took)


def command(url):
    """Seconds of CPU time."""
    before = cpu_seconds()
    line = [sys.executable, "-m", "onceward", "status", "--store", url]
    assert (
        subprocess.run(line, check=True, capture_output=True, text=True).stdout.count("\nstuck-") == STUCK - 1
    )
    return cpu_seconds() - before


def overview(url):
    with closing(Operator(url, url, only_reads=True)) as operator:
        operator.overview(Selection(), shows_all=False)


def measure(url, size):
    build(url, size)
    with Runs(url) as runs:
        assert runs.status("done-0").text == "Hello."
        return {
            "`onceward status`, in CPU time": min(command(url) for _ in range(3)),
            "the same, after imports": least(lambda: overview(url)),
            '`ids(state="ready")`': least(lambda: runs.ids(state="ready")),
            "`ids(metadata=...)`": least(lambda: runs.ids(metadata={"customer": "7"})),
            "the first `delete` of a run": least(lambda: runs.delete("done"), times=1),
            "the next": least(lambda: runs.delete("done-0"), times=1),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=list(STORES), action="append")
    parser.add_argument("--size", type=int, default=10_000)
    options = parser.parse_args()
    logging.disable()
    kinds, found = options.store or STORES, {}
    for kind in kinds:
        for size in (100, options.size):
            with new_store(kind) as (url, _):
                for job, seconds in measure(url, size).items():
                    found.setdefault(job, {}).setdefault(kind, []).append(tables.shown(seconds * 1000))
    tables.head(f"ms with 100 runs; with {options.size:,}", *map(STORES.get, kinds))
    for job, by_kind in found.items():
        tables.row(job, *map("; ".join, by_kind.values()))


if __name__ == "__main__":
    main()
