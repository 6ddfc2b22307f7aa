"""Syncs per effect on SQLite, counted by strace. On a slower disk these decide the ratios."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import bench_agent
import peers
import tables

SIZES = (100, 600)  # The difference leaves out what opening a store costs.
# Each contender, and how many effects one of its steps is. A turn is a model call and a tool call.
CASES = {
    "onceward, a lone effect": (peers.onceward, 1),
    "onceward, 100 in one operation": (partial(peers.onceward, effects_per_operation=100), 1),
    "onceward, in an agent": (bench_agent.onceward, 2),
    "LangGraph": (peers.langgraph, 1),
    "LangGraph, in an agent": (bench_agent.langgraph, 2),
    "DBOS": (peers.dbos, 1),
}


def work(case, folder, size):
    contender, effects_in_a_step = CASES[case]
    with contender(f"sqlite:///{folder}/store.db") as run:
        run(int(size) // effects_in_a_step)


def syncs(case, size):
    with TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync", "-o", trace]
        subprocess.run([*tracer, sys.executable, __file__, case, folder, str(size)], check=True)
        return trace.read_text().count("sync(")


def main():
    if not shutil.which("strace"):
        sys.exit("Syncs were not counted: strace is not installed.")
    tables.head("on SQLite", "syncs for each effect")
    for case in CASES:
        few, many = (syncs(case, size) for size in SIZES)
        tables.row(case, f"{(many - few) / (SIZES[1] - SIZES[0]):.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        work(*sys.argv[1:])
    else:
        main()
