"""The same scripted agent on onceward and on LangGraph, both on SQLite and durable at every step.

A turn is one model call and one call of an irreversible tool. The two alternate in one process, so that a
slow moment on the machine falls on both. LangGraph is given its leanest form: plain nodes, plain dicts and
its delta channel. Arguments, if any, are the numbers of turns.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from onceward import Agent, Reply, Request, ToolCall, tool

ROUNDS = {200: 5, 1_000: 3, 10_000: 1}  # By the number of turns.
GOAL = "Look up every order."

Lookup = Callable[[int], str]
Messages = list[dict[str, Any]]  # With a "role" key, LangGraph would turn each into a slower object.


def on_onceward(path: Path, turns: int, look_up: Lookup) -> str | None:
    numbers = count()

    def model(request: Request) -> Reply:
        if (number := next(numbers)) == turns:
            return Reply("Done.", tokens=10)
        return Reply(tool_calls=[ToolCall(f"call-{number}", "look_up", {"order": number})], tokens=10)

    with Agent(model, tools=[tool(look_up)], store=f"sqlite:///{path}", max_turns=turns + 1) as agent:
        return agent.run(GOAL, run_id="bench").text


def extend(messages: Messages, writes: Sequence[Messages]) -> Messages:
    return messages + [message for write in writes for message in write]


class State(TypedDict):
    messages: Annotated[Messages, DeltaChannel(extend)]


def on_langgraph(path: Path, turns: int, look_up: Lookup) -> str | None:
    numbers = count()

    def model(state: State) -> State:
        if (number := next(numbers)) == turns:
            return {"messages": [{"by": "assistant", "content": "Done."}]}
        call = {"id": f"call-{number}", "name": "look_up", "arguments": {"order": number}}
        return {"messages": [{"by": "assistant", "content": "", "call": call}]}

    def tools(state: State) -> State:
        call = state["messages"][-1]["call"]
        return {"messages": [{"by": "tool", "id": call["id"], "content": look_up(**call["arguments"])}]}

    graph = StateGraph(State).add_node(model).add_node(tools)
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", lambda state: "tools" if "call" in state["messages"][-1] else END)
    with closing(sqlite3.connect(path, check_same_thread=False)) as db:
        db.execute("PRAGMA synchronous = FULL")
        final = graph.compile(checkpointer=SqliteSaver(db)).invoke(
            {"messages": [{"by": "user", "content": GOAL}]},
            {"configurable": {"thread_id": "bench"}, "recursion_limit": 2 * turns + 9},
            durability="sync",
        )
    return final["messages"][-1]["content"]


RIVALS = (on_onceward, on_langgraph)


class Figures(NamedTuple):
    turns_a_second: float
    turns_a_cpu_second: float  # Steadier on a busy machine, but blind to waiting for the disk.
    bytes_a_turn: float


def measure(run: Callable[[Path, int, Lookup], str | None], turns: int) -> Figures:
    seen = []

    def look_up(order: int) -> str:
        seen.append(order)
        return f"Order {order} has shipped."

    with TemporaryDirectory(dir=".") as folder:
        path = Path(folder, "store.db")
        began, cpu_began = time.perf_counter(), time.process_time()
        answer = run(path, turns, look_up)
        seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
        assert (answer, seen) == ("Done.", list(range(turns)))
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return Figures(turns / seconds, turns / cpu_seconds, path.stat().st_size / turns)


def compare(turns: int) -> list[Figures]:
    rounds = [[measure(run, turns) for run in RIVALS] for _ in range(ROUNDS.get(turns, 1))]
    return [Figures(*map(median, zip(*each, strict=True))) for each in zip(*rounds, strict=True)]


def main(sizes: Sequence[int]) -> None:
    os.environ["LANGSMITH_TRACING_V2"] = "false"  # The first of LangSmith's switches to be read.
    for run in RIVALS:
        measure(run, 5)  # Pays for imports.
    print(f"{'':7}{'turns a second':>30}{'turns a CPU-second':>30}{'bytes stored a turn':>30}")
    print(f"{'turns':>7}" + f"{'onceward':>12}{'LangGraph':>11}{'ratio':>7}" * 3)
    for turns in sizes:
        pairs = zip(*compare(turns), strict=True)
        cells = [f"{ours:12,.0f}{theirs:11,.0f}{ours / theirs:7.2f}" for ours, theirs in pairs]
        print(f"{turns:7,}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main([int(turns) for turns in sys.argv[1:]] or list(ROUNDS))
