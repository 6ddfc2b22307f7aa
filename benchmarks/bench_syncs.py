"""Syncs per effect on SQLite, counted by strace. On a slower disk these decide the ratios."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import peers

SIZES = (100, 1_100)  # The difference leaves out what opening a store costs.


def steps(contender, folder, size):
    with contender(f"sqlite:///{folder}/store.db") as run:
        run(size)


def turns(rival, folder, size):
    """A turn is two effects: a model call and a tool call."""
    import bench_agent

    getattr(bench_agent, rival)(Path(folder, "store.db"), size // 2, look_up)


def look_up(order: int) -> str:
    return "shipped"


CASES = {
    "onceward, a lone effect": partial(steps, peers.onceward),
    "onceward, 100 in one operation": partial(steps, partial(peers.onceward, effects_per_operation=100)),
    "onceward, in an agent": partial(turns, "on_onceward"),
    "LangGraph": partial(steps, peers.langgraph),
    "LangGraph, in an agent": partial(turns, "on_langgraph"),
    "DBOS": partial(steps, peers.dbos),
}


def syncs(case, size):
    with TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        tracer = ["strace", "-f", "-e", "trace=fsync,fdatasync", "-o", trace]
        subprocess.run([*tracer, sys.executable, __file__, case, folder, str(size)], check=True)
        return trace.read_text().count("sync(")


def main():
    if not shutil.which("strace"):
        print("Syncs were not counted: strace is not installed.")
        return
    for case in CASES:
        few, many = (syncs(case, size) for size in SIZES)
        print(f"{case:34}{(many - few) / (SIZES[1] - SIZES[0]):6.2f}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        CASES[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
    else:
        main()
