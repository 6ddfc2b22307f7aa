"""`status` on a store of 100 runs and on a large one, with 12 stuck in each, and what erasing one run costs.

The finished runs are copies of one real run's records, a second apart. Set TMPDIR=/dev/shm.
"""

import argparse
import logging
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from onceward import Agent, Reply, Runs, ToolCall, tool
from onceward.cli.operating.operator import Operator
from onceward.runner.listing import Selection, labels_of
from onceward.stores.index import IndexEntry
from onceward.stores.urls import open_backend

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from stores.postgres_server import Postgres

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
        first, last = store.read("run/done", 0, 9)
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
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    line = [sys.executable, "-m", "onceward", "status", "--store", url]
    assert (
        subprocess.run(line, check=True, capture_output=True, text=True).stdout.count("\nstuck-") == STUCK - 1
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def overview(url):
    with closing(Operator(url, url, only_reads=True)) as operator:
        operator.overview(Selection(), shows_all=False)


def measure(url, size):
    build(url, size)
    with Runs(url) as runs:
        return {
            "`onceward status`, in CPU time": min(command(url) for _ in range(3)),
            "the same, after imports": least(lambda: overview(url)),
            '`ids(state="ready")`': least(lambda: runs.ids(state="ready")),
            "`ids(metadata=...)`": least(lambda: runs.ids(metadata={"customer": "7"})),
            "`delete` of one run": least(lambda: runs.delete("done"), times=1),
        }


def new_store(kind, stack):
    folder = stack.enter_context(TemporaryDirectory())
    if kind == "postgresql":
        return stack.enter_context(Postgres()).empty_database()
    return f"sqlite:///{folder}/store" if kind == "sqlite" else f"file://{folder}/store"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=("sqlite", "file", "postgresql"), action="append")
    parser.add_argument("--size", type=int, default=100_000)
    options = parser.parse_args()
    logging.disable()
    print(f"| store | job | 100 runs | {options.size:,} runs | ratio |\n| --- | --- | ---: | ---: | ---: |")
    for kind in options.store or ["sqlite"]:
        found = []
        for size in (100, options.size):
            with ExitStack() as stack:
                found.append(measure(new_store(kind, stack), size))
        for job, small in found[0].items():
            large = found[1][job]
            print(
                f"| {kind} | {job} | {small * 1000:.1f} ms | {large * 1000:,.1f} ms | {large / small:.2f} |"
            )


if __name__ == "__main__":
    main()
