"""The same scripted agent on onceward and on LangGraph, both durable at every step.

A turn is one model call and one call of an irreversible tool. The two alternate in one process, so that a
slow moment on the machine falls on both. LangGraph is given its leanest form: plain nodes, plain dicts and
its delta channel.
"""

import asyncio
import base64
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypedDict

import peers
import tables

from onceward import Agent, Reply, ToolCall

os.environ["LANGSMITH_TRACING_V2"] = "false"  # The first of LangSmith's switches to be read.
ROUNDS = {200: 5, 1_000: 3, 10_000: 1}  # By the number of turns.
GOAL = "Look up every order."


def shipped(order):
    return f"Order {order} has shipped."


def order_after(result):
    """A script needs no state of its own, so many runs can share it."""
    return 0 if result == GOAL else int(result.split(maxsplit=2)[1]) + 1


def as_async(function):
    async def awaited(argument):
        return function(argument)

    return awaited


def our_agent(url, turns, result=shipped, *, is_async=False):
    def model(request):
        last = next(it for it in reversed(request.messages) if not it.content.startswith("["))
        if (order := order_after(last.content)) == turns:
            return Reply("Done.", tokens=10)
        return Reply(tool_calls=[ToolCall(f"call-{order}", "look_up", {"order": order})], tokens=10)

    if is_async:

        async def look_up(order: int) -> str:
            return result(order)
    else:

        def look_up(order: int) -> str:
            return result(order)

    return Agent(as_async(model) if is_async else model, [look_up], store=url, max_turns=turns + 1)


def extend(messages, writes):
    return messages + [message for write in writes for message in write]


def their_graph(turns, result=shipped, *, is_async=False):
    from langgraph.channels.delta import DeltaChannel
    from langgraph.graph import END, START, StateGraph

    class State(TypedDict):
        # With a "role" key, LangGraph would turn each message into a slower object.
        messages: Annotated[list[dict[str, Any]], DeltaChannel(extend)]

    def model(state):
        if (order := order_after(state["messages"][-1]["content"])) == turns:
            return {"messages": [{"by": "assistant", "content": "Done."}]}
        call = {"id": f"call-{order}", "name": "look_up", "arguments": {"order": order}}
        return {"messages": [{"by": "assistant", "content": "", "call": call}]}

    def tools(state):
        call = state["messages"][-1]["call"]
        return {"messages": [{"by": "tool", "id": call["id"], "content": result(**call["arguments"])}]}

    def route(state):
        return "tools" if "call" in state["messages"][-1] else END

    made = as_async if is_async else lambda it: it
    graph = StateGraph(State).add_node("model", made(model)).add_node("tools", made(tools))
    return (
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", made(route))
    )


def their_call(number, turns):
    config = {"configurable": {"thread_id": f"run-{number}"}, "recursion_limit": 2 * turns + 9}
    return {"input": {"messages": [{"by": "user", "content": GOAL}]}, "config": config, "durability": "sync"}


# Contenders, as in peers.py. Each gives `run(turns)`.
@contextmanager
def onceward(url, result=shipped):
    def run(turns):
        with our_agent(url, turns, result) as agent:
            assert agent.run(GOAL).text == "Done."

    yield run


@contextmanager
def langgraph(url, result=shipped):
    def run(turns):
        final = their_graph(turns, result).compile(saver).invoke(**their_call(next(runs), turns))
        assert len(final["messages"]) == 2 * turns + 2

    with peers.langgraph_saver(url) as saver:
        runs = count()
        yield run


@contextmanager
def onceward_at_once(url, runs):
    async def run(turns):
        with our_agent(url, turns, is_async=True) as agent:
            outcomes = await asyncio.gather(*(agent.arun(GOAL) for _ in range(runs)))
        assert {it.text for it in outcomes} == {"Done."}

    yield lambda turns: asyncio.run(run(turns))


@contextmanager
def langgraph_at_once(url, runs):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async def run(turns):
        async with AsyncSqliteSaver.from_conn_string(peers.path_of(url)) as saver:
            graph = their_graph(turns, is_async=True).compile(saver)
            finals = await asyncio.gather(
                *(graph.ainvoke(**their_call(next(ids), turns)) for _ in range(runs))
            )
        assert {len(it["messages"]) for it in finals} == {2 * turns + 2}

    peers.use_wal(url)
    ids = count()
    yield lambda turns: asyncio.run(run(turns))


def measure(contender, turns, result=shipped):
    """Turns a second, and bytes stored for each."""
    with TemporaryDirectory(dir=".") as folder:
        path = Path(folder, "store.db").resolve()
        with contender(f"sqlite:///{path}", result) as run:
            began = time.perf_counter()
            run(turns)
            seconds = time.perf_counter() - began
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return turns / seconds, path.stat().st_size / turns


def compared(turns, result, rounds):
    measured = [[measure(it, turns, result) for it in (onceward, langgraph)] for _ in range(rounds)]
    (ours, our_bytes), (theirs, their_bytes) = (
        map(median, zip(*it, strict=True)) for it in zip(*measured, strict=True)
    )
    return ours, theirs, tables.ratio(ours / theirs), our_bytes, their_bytes


def with_5_kb(order):
    """Random text, which hardly compresses."""
    return f"{shipped(order)} {base64.b64encode(Random(order).randbytes(3750)).decode()}"


def as_the_window_fills(result, early, turns):
    """Against its first turns: its last half, when the window is full and is compacted again and again."""
    times = []

    def timed(order):
        times.append(time.perf_counter())
        return result(order)

    measure(onceward, turns, timed)
    first, last = (times[early] - times[5]) / (early - 5), (times[-1] - times[turns // 2]) / (turns // 2)
    return f"{first * 1e3:.2f}", f"{last * 1e3:.2f}", tables.ratio(last / first)


def main():
    compared(5, shipped, 1)  # Pays for imports.
    tables.head("turns", "turns a second", "LangGraph's", "ratio", "bytes a turn", "LangGraph's")
    for turns, rounds in ROUNDS.items():
        tables.row(turns, *compared(turns, shipped, rounds))
    tables.row("1,000, with results of 5 kB", *compared(1_000, with_5_kb, 1))
    tables.head("results", "ms for an early turn", "ms with the window full", "ratio")
    tables.row("one line", *as_the_window_fills(shipped, 1_000, 12_000))
    tables.row("5 kB", *as_the_window_fills(with_5_kb, 60, 3_000))


if __name__ == "__main__":
    main()
