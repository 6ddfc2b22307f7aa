import asyncio
import os
import subprocess
import sys
from pathlib import Path

from features.agents import look_up, one_by_one, orders
from features.timing import ROOT, by
from onceward import Agent, Reply, tool

RELEASE = "76e2fe5"  # It writes format 1.
RELEASED_RUNS = """
import sys
from onceward import Agent, Reply

agent = Agent(lambda request: Reply("Done.", tokens=10))
for number in range(int(sys.argv[1])):
    agent.run("Go.", run_id=str(number))
"""
# It stops its own server at its last run.
SERVED = """
import itertools, os, signal
from onceward import Agent, Reply

answers = itertools.count(1)

def model(request):
    if next(answers) == {size}:
        os.kill(os.getpid(), signal.SIGTERM)
    return Reply("Done.", tokens=10)

agent = Agent(model, name="shop")
"""


@tool(approval=True)
def refund(order: int) -> str:
    raise TimeoutError


@by("turns", 1_600)
def a_long_run(clock, size):
    calls = [*orders(size), *orders(6, "refund")]
    with one_by_one(calls, [look_up, refund], limits={"tokens": 10**7}) as agent:
        runs = agent.runs
        with clock("`arun`"):
            (call,) = asyncio.run(agent.arun("Go.", run_id="r")).waiting
        with clock("then `status`, `signal` and `raise_limit`"):
            runs.status("r")
            runs.signal("r", "Hurry.")
            runs.raise_limit("r", tokens=10**8)
        with clock("`approve`, a resume and `resolve`"):
            runs.approve("r", call.id)
            runs.resolve("r", agent.run(run_id="r").unknown[0].id, happened=True)
        with clock("`log`"):
            assert len(list(runs.log("r"))) > size
        clock.command("`onceward status RUN`", "status", "r")
        clock.command("`onceward log`", "log", "r")
        clock.command("`onceward raise-limit`", "raise-limit", "r", f"tokens={10**9}")
        clock.command("`onceward deny`", "deny", "r", agent.run(run_id="r").waiting[0].id)
        (call,) = agent.run(run_id="r").waiting
        clock.command("`onceward approve`, by the model's id", "approve", "r", call.call_id)
        (unknown,) = agent.run(run_id="r").unknown
        clock.command("`onceward resolve`", "resolve", "r", unknown.id, "--happened")
        clock.command("`onceward cancel`", "cancel", "r")
        clock.command("`onceward delete`", "delete", "r")


@by("runs", 600)
def many_runs(clock, size):
    async def serve():
        async with agent.serving():
            while len(answered) < size:
                await asyncio.sleep(0.02)

    async def model(request):
        answered.append(None)
        return Reply("Done.", tokens=10)

    def submit(first):
        for number in range(first, first + size):
            agent.submit("Go.", run_id=str(number), metadata={"half": str(number // size)})

    answered = []
    with Agent(model, name="shop") as agent:
        with clock("`submit`"):
            submit(0)
        clock.command("`onceward status --state ready`", "status", "--state=ready")
        with clock("`serving`"):
            asyncio.run(serve())
        submit(size)
        Path("shop.py").write_text(SERVED.format(size=size))
        clock.command("`onceward serve`", "serve", "shop.py:agent")
        with clock("`ids`, by state, age and metadata"):
            assert len(agent.runs.ids(state="completed", older_than=0, metadata={"half": "0"})) == size
        clock.command("`onceward status --metadata --all`", "status", "--metadata=half=0", "--all")
        with clock("`delete` of them"):
            agent.runs.delete(*map(str, range(size)))
        clock.command("`onceward prune --yes`", "prune", "--older-than=0s", "--yes")
        assert len(agent.runs.ids()) <= 32  # Those that the server had under way as it stopped.


@by("runs", 600, warms_up=False)
def migrate(clock, size):
    subprocess.run(["git", "-C", ROOT, "archive", "-o", Path("old.tar").resolve(), RELEASE], check=True)
    subprocess.run(["tar", "xf", "old.tar"], check=True)
    released = os.environ | {"PYTHONPATH": "src"}
    subprocess.run([sys.executable, "-c", RELEASED_RUNS, str(size)], env=released, check=True)
    clock.command("`onceward migrate`", "migrate")
