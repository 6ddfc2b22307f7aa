"""How many threads and descriptors it takes to have many runs wait on their model at once.

python benchmarks/bench_waiting.py [RUNS] [STORE_URL]
"""

import asyncio
import os
import resource
import sys
import tempfile
import time

import tables

from onceward import Agent, Reply, ToolCall, tool

DESCRIPTORS = 1024  # A common `ulimit -n`.


def count(folder):
    return len(os.listdir(f"/proc/self/{folder}"))  # noqa: PTH208


async def measure(runs, store):
    """Each run calls an async tool. Then its model does not answer until every run is waiting on it."""
    waiting, all_are_waiting, most = [], asyncio.Event(), {"threads": 0, "descriptors": 0}

    def look():
        most["threads"] = max(most["threads"], count("task"))
        most["descriptors"] = max(most["descriptors"], count("fd"))

    @tool
    async def pay() -> str:
        look()
        return "paid"

    async def model(request):
        look()
        if request.messages[-1].role != "tool":
            return Reply(tool_calls=[ToolCall("c", "pay")], tokens=1)
        waiting.append(request.idempotency_key)
        if len(waiting) == runs:
            all_are_waiting.set()
        await all_are_waiting.wait()
        look()
        return Reply("done", tokens=1)

    with Agent(model, [pay], store=store) as agent:
        outcomes = await asyncio.gather(*(agent.arun("go") for _ in range(runs)))
    return most | {"completed": sum(it.text == "done" for it in outcomes)}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with tempfile.TemporaryDirectory() as scratch:
        runs, store = [*sys.argv[1:], *("2000", f"sqlite:///{scratch}/runs.db")[len(sys.argv) - 1 :]]
        found = asyncio.run(measure(int(runs), store))
    tables.head("runs completed", "most threads", "most descriptors", "CPU-seconds")
    tables.row(found["completed"], found["threads"], found["descriptors"], time.process_time())
