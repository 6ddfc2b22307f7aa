"""The same durable work on onceward, LangGraph and DBOS, each in its fastest setting of equal durability.

A contender is a context manager that gives `run(steps)`, which does that many durable steps as one new run.
Every commit is synced: SQLite is in WAL mode with `synchronous=FULL`, and PostgreSQL has its defaults.
"""

import sqlite3
from contextlib import closing, contextmanager
from itertools import count
from typing import TypedDict

from onceward import Done, Effect, Kernel, Operation


def path_of(url):
    return url.removeprefix("sqlite:///")


def use_wal(url):
    with closing(sqlite3.connect(path_of(url))) as db:
        db.execute("PRAGMA journal_mode = WAL")
        assert db.execute("PRAGMA synchronous").fetchone() == (2,), "FULL is not this build's default"


@contextmanager
def onceward(url, effects_per_operation=1):
    runs = count()

    def run(steps):
        subject = f"run-{next(runs)}"
        kernel.create(subject, nodes={"work": {"commands": None}})
        kernel.run(start := Operation("start", node="work"), kernel.issue_permit(subject, start))
        for first in range(0, steps, effects_per_operation):
            effects = [
                Effect(f"step-{it}", "add", {"n": it}) for it in range(first, first + effects_per_operation)
            ]
            operation = Operation("perform", node="work", effects=effects)
            assert kernel.run(operation, kernel.issue_permit(subject, operation)).outcome == "advanced"

    with Kernel.open(url, executor=lambda it: Done(it.payload["n"] + 1, usage={"commands": 1})) as kernel:
        yield run


class Counted(TypedDict):
    n: int
    steps: int


@contextmanager
def langgraph_saver(url):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver

    if is_sqlite := url.startswith("sqlite"):
        use_wal(url)
    with (SqliteSaver if is_sqlite else PostgresSaver).from_conn_string(path_of(url)) as saver:
        saver.setup()
        yield saver


@contextmanager
def langgraph(url):
    from langgraph.graph import END, START, StateGraph

    graph = StateGraph(Counted)
    graph.add_node("add", lambda state: {"n": state["n"] + 1})
    graph.add_edge(START, "add")
    graph.add_conditional_edges("add", lambda state: END if state["n"] >= state["steps"] else "add")
    runs = count()

    def run(steps):
        config = {"configurable": {"thread_id": f"run-{next(runs)}"}, "recursion_limit": steps + 10}
        assert compiled.invoke({"n": 0, "steps": steps}, config, durability="sync")["n"] == steps

    with langgraph_saver(url) as saver:
        compiled = graph.compile(checkpointer=saver)
        yield run


@contextmanager
def launched_dbos(url):
    from dbos import DBOS

    if url.startswith("sqlite"):
        use_wal(url)
    DBOS(
        config={"name": "bench", "system_database_url": url, "log_level": "ERROR", "run_admin_server": False}
    )
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy(destroy_registry=True)


@contextmanager
def dbos(url):
    from dbos import DBOS

    @DBOS.step()
    def add(n):
        return n + 1

    @DBOS.workflow()
    def run(steps):
        n = 0
        for _ in range(steps):
            n = add(n)
        assert n == steps

    with launched_dbos(url):
        yield run


@contextmanager
def bare_commit(url):
    """The disk's limit: one row, one sync."""
    if url.startswith("sqlite"):
        use_wal(url)
        db, insert = sqlite3.connect(path_of(url), isolation_level=None), "INSERT INTO log VALUES (?)"
    else:
        import psycopg

        db, insert = psycopg.connect(url, autocommit=True), "INSERT INTO log VALUES (%s)"

    def run(steps):
        for _ in range(steps):
            db.execute(insert, (b"x" * 500,))

    with closing(db):
        db.execute("CREATE TABLE log (record bytea)")
        yield run
