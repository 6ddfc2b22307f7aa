"""onceward beside its peers, in one run. Writes the table and the plot in docs/performance.md.

The contenders take turns in short rounds, so that a slow moment on the machine falls on all alike.
"""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import peers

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


def durable_steps(store, new_url, goals):
    contenders = {
        "ours": peers.onceward,
        "batched": partial(peers.onceward, effects_per_operation=100),
        **PEERS,
    }
    with ExitStack() as stack:
        runs = {
            name: stack.enter_context(it(new_url()))
            for name, it in {**contenders, "bare": peers.bare_commit}.items()
        }
        rate = rates({name: partial(run, STEPS) for name, run in runs.items()}, STEPS)
        theirs = {name: rate[name] for name in PEERS}
        yield Row(f"{store}: one permit and one effect a step", rate["ours"], theirs, goals[0], rate["bare"])
        yield Row(f"{store}: 100 effects in one operation", rate["batched"], theirs, goals[1], rate["bare"])
        if store == "SQLite":
            rate = rates(
                {name: partial(at_once, runs[name], 64, 20) for name in ("ours", *PEERS)}, 64 * 20, rounds=3
            )
            yield Row("SQLite: steps of 64 runs at once, in one process", rate.pop("ours"), rate, 2)


def at_once(run, runs, steps):
    with ThreadPoolExecutor(runs) as pool:
        list(pool.map(run, [steps] * runs))


def agent_turns():
    import bench_agent

    rounds = [
        [bench_agent.measure(run, 1_000)[0] for run in (bench_agent.on_onceward, bench_agent.on_langgraph)]
        for _ in range(3)
    ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    return Row("SQLite: agent turns, in a run of 1,000", ours, {"LangGraph": theirs}, 2)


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


def measure():
    from stores.postgres_server import Postgres, execute

    def new_database():
        execute(server.url(), f"CREATE DATABASE {(database := f'bench_{next(numbers)}')}")
        return server.url(database)

    with TemporaryDirectory(dir=".") as name:
        folder, numbers = Path(name).resolve(), count()
        yield from durable_steps("SQLite", lambda: f"sqlite:///{folder}/{next(numbers)}.db", (2, 3))
        with Postgres() as server:
            yield from durable_steps("PostgreSQL", new_database, (1.5, 2.5))
        yield agent_turns()
        yield from starts(folder)


def as_markdown(rows):
    def shown(rate):
        return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"

    lines = [
        "| per second | onceward | peers | a bare commit | ratio to the best peer | goal |",
        "| --- | --: | --- | --: | --: | --: |",
    ]
    for row in rows:
        theirs = ", ".join(f"{name} {shown(rate)}" for name, rate in row.theirs.items())
        bare = shown(row.bare) if row.bare else ""
        lines.append(
            f"| {row.work} | {shown(row.ours)} | {theirs} | {bare} | {row.ratio:.2f}x | {row.goal:g}x |"
        )
    return "\n".join(lines)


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
    rows = list(measure())
    print(table := as_markdown(rows))
    plot(rows, ROOT / "docs/performance.svg")
    page = ROOT / "docs/performance.md"
    page.write_text(
        re.sub(
            r"(?s)(<!-- peers -->\n).*?(<!-- /peers -->)",
            lambda it: f"{it[1]}{table}\n{it[2]}",
            page.read_text(),
        )
    )


if __name__ == "__main__":
    main()
