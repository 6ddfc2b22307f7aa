"""onceward beside its peers, in one run. It also draws docs/performance.svg.

The contenders take turns in short rounds, so that a slow moment on the machine falls on all alike. Each has a
process to itself, so that none pays for another's threads or heap.
"""

import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import bench_agent
import bench_driver
import peers
import tables

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

ROUNDS, STEPS = 9, 300
PEERS = {"LangGraph": peers.langgraph, "DBOS": peers.dbos}


class Row(NamedTuple):
    work: str
    ours: float  # Per second.
    theirs: dict[str, float]
    goal: float
    bare: float | None = None

    @property
    def ratio(self):
        return self.ours / max(self.theirs.values())


def rates(jobs, units, rounds=ROUNDS):
    """Units per second for each job: the median round, after one to warm up."""

    def seconds(job):
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    timings = [[seconds(job) for job in jobs.values()] for _ in range(rounds + 1)][1:]
    return {name: units / median(times) for name, times in zip(jobs, zip(*timings, strict=True), strict=True)}


@contextmanager
def own_process():
    """Gives a function that makes a call there."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


_contender = ExitStack()  # In a contender's own process.


def _enter(contender, url):
    _contender.run = _contender.enter_context(contender(url))


def _run(runs, steps):
    if runs == 1:
        return _contender.run(steps)
    with ThreadPoolExecutor(runs) as pool:
        return list(pool.map(_contender.run, [steps] * runs))


def _leave():
    _contender.close()


def started(stack, contenders, new_url):
    """For each, a function that has it do so many runs at once, of so many steps."""
    calls = {name: stack.enter_context(own_process()) for name in contenders}
    for name, call in calls.items():
        call(_enter, contenders[name], new_url())
        stack.callback(call, _leave)
    return {name: partial(call, _run) for name, call in calls.items()}


def durable_steps(store, new_url, goals, callers):
    contenders = {
        "ours": peers.onceward,
        "batched": partial(peers.onceward, effects_per_operation=100),
        **PEERS,
        "bare": peers.bare_commit,
    }
    with ExitStack() as stack:
        runs = started(stack, contenders, new_url)
        rate = rates({name: partial(run, 1, STEPS) for name, run in runs.items()}, STEPS)
        theirs = {name: rate[name] for name in PEERS}
        yield Row(f"{store}: one permit and one effect a step", rate["ours"], theirs, goals[0], rate["bare"])
        yield Row(f"{store}: 100 effects in one operation", rate["batched"], theirs, goals[1], rate["bare"])
        rate = rates({it: partial(runs[it], callers, 1280 // callers) for it in ("ours", *PEERS)}, 1280, 3)
        yield Row(f"{store}: steps of {callers} threads at once", rate.pop("ours"), rate, goals[2])


def agent_turns(work, new_url, goal, ours, theirs, turns, runs=1):
    with ExitStack() as stack:
        each = started(stack, {"ours": ours, "LangGraph": theirs}, new_url)
        rate = rates({name: partial(run, 1, turns) for name, run in each.items()}, turns * runs, 3)
    return Row(work, rate.pop("ours"), rate, goal)


def agents(stores):
    rivals = bench_agent.onceward, bench_agent.langgraph
    for store, goal in (("SQLite", 2.5), ("PostgreSQL", 2)):
        yield agent_turns(f"{store}: agent turns, in a run of 1,000", stores[store], goal, *rivals, 1_000)
    rivals = (partial(it, runs=500) for it in (bench_agent.onceward_at_once, bench_agent.langgraph_at_once))
    yield agent_turns("SQLite: agent turns of 500 async runs at once", stores["SQLite"], 2, *rivals, 4, 500)


def side_by_side(*jobs, rounds=5):
    """The median of what each job returns, after a round to warm up."""
    with ExitStack() as stack:
        calls = [stack.enter_context(own_process()) for _ in jobs]
        figures = [[call(job) for call, job in zip(calls, jobs, strict=True)] for _ in range(rounds + 1)]
    return map(median, zip(*figures[1:], strict=True))


def driver_inputs():
    lines = bench_driver.as_lines(bench_driver.agent(200))
    ours, theirs = side_by_side(
        partial(bench_driver.onceward, lines), partial(bench_driver.deepstrike, lines)
    )
    return Row("driver inputs, JSON in and out, in 200 turns", 1 / ours, {"DeepStrike": 1 / theirs}, 2)


def starts(folder):
    def python(*arguments):
        return partial(
            subprocess.run, [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
        )

    opening = "from onceward import Kernel; Kernel.open('sqlite:///start.db').create(nodes={'a': {}})"
    jobs = {
        "open": python("-c", opening),
        "status": python("-m", "onceward", "status", "--store", "sqlite:///start.db"),
        "importing DBOS": python("-c", "import dbos; dbos.DBOS"),
        "importing LangGraph": python("-c", "import langgraph.graph"),
    }
    rate = rates(jobs, 1)
    theirs = {name: it for name, it in rate.items() if name.startswith("importing")}
    yield Row("processes that import onceward and open a store", rate["open"], theirs, 2)
    yield Row("runs of `onceward status`", rate["status"], theirs, 2)


@contextmanager
def new_stores():
    """Gives a folder, and for each kind of store a function that makes the URL of a new one."""
    from stores.postgres_server import Postgres, execute

    def new_database():
        execute(server.url(), f"CREATE DATABASE {(database := f'bench_{next(numbers)}')}")
        return server.url(database)

    with TemporaryDirectory(dir=".") as name, Postgres() as server:
        folder, numbers = Path(name).resolve(), count()
        yield folder, {"SQLite": lambda: f"sqlite:///{folder}/{next(numbers)}.db", "PostgreSQL": new_database}


def measure():
    with new_stores() as (folder, stores):
        yield from durable_steps("SQLite", stores["SQLite"], (2.2, 3, 2), 64)
        yield from durable_steps("PostgreSQL", stores["PostgreSQL"], (1.5, 2.5, 2.5), 16)
        yield from agents(stores)
        yield driver_inputs()
        yield from starts(folder)


def plot(rows, path):
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "onceward"})
    figure = Figure(figsize=(9, 0.42 * len(rows) + 1), layout="constrained")
    axes, names = figure.subplots(), [row.work.replace("`", "") for row in rows]
    bars = axes.barh(
        names,
        [row.ratio for row in rows],
        color=["#2a7f62" if row.ratio >= row.goal else "#c98a1b" for row in rows],
    )
    axes.bar_label(bars, fmt="%.1fx", label_type="center", color="white")
    axes.scatter([row.goal for row in rows], names, marker="|", s=260, color="black", label="goal", zorder=3)
    axes.axvline(1, color="grey", linestyle="--", label="the best peer", zorder=0)
    axes.invert_yaxis()
    axes.set_xlabel("onceward's rate, as a multiple of the best peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main():
    tables.head("per second", "onceward", "peers", "in bare commits", "ratio to the best peer", "goal")
    rows = []
    for row in measure():
        theirs = ", ".join(f"{name} {tables.shown(rate)}" for name, rate in row.theirs.items())
        bare = row.bare / row.ours if row.bare else ""
        tables.row(row.work, row.ours, theirs, bare, tables.ratio(row.ratio), f"{row.goal:g}x")
        rows.append(row)
    plot(rows, ROOT / "docs/performance.svg")


if __name__ == "__main__":
    main()
