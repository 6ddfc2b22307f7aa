"""A user's spec here is a counter with a limit, so its size is both its states and its depth."""

import runpy
import shlex
import subprocess
import sys
from pathlib import Path

from features.timing import STORE, among, by
from onceward import Agent, Reply

COUNTER = '''
from onceward.spec import Fair, Spec

LIMIT = {size}

def step(count, action):
    if action == "reset":
        return 0, "done"
    if count == LIMIT:
        return count, "full"
    return count + 1, "done"

spec = Spec("counter", initial=0, enabled=lambda count: ["add", "reset"], step=step)

@spec.rule("it is full", lambda step: step.answer == "full")
def bounded(step):
    """COUNT-1: It never passes its limit."""
    return step.after <= LIMIT

resets = Fair("it is reset", lambda step: step.action == "reset")

@spec.leads_to("it is full", lambda step: step.answer == "full", fair=[resets])
def emptied(step):
    """COUNT-2: A full counter is emptied."""
    return step.after == 0

class Adapter:
    count = 0

    def apply(self, action):
        self.count, answer = step(self.count, action)
        return answer

    def observe(self):
        return self.count

    def __copy__(self):
        (twin := Adapter()).count = self.count
        return twin
'''
PROGRAM = """
import json, sys

for request in map(json.loads, sys.stdin):
    reply = {}
    if request["call"] == "reset":
        count = 0
    elif request["call"] == "observe":
        reply = {"state": count}
    else:
        adds = request["action"]["do"] == "add"
        reply = {"answer": "full" if adds and count == int(sys.argv[1]) else "done"}
        count = min(count + 1, int(sys.argv[1])) if adds else 0
    print(json.dumps(reply), flush=True)
"""
SPEC, IMPL = "--spec=counter.py:spec", "--impl=counter.py:Adapter"
PASS_OR_CUT_SHORT = 0, 3  # Exit statuses.


def counter(size):
    Path("counter.py").write_text(COUNTER.format(size=size))


def steps_of(stage):
    return lambda report: report[stage]["steps"]


@by("states", 20_000)
def own_spec(clock, size):
    from onceward.spec import explore, find, why

    counter(size)
    names = runpy.run_path("counter.py")
    with clock("`explore` of your own spec, with a leads-to rule"):
        assert explore(names["spec"], names["Adapter"]).verdict == "pass"
    with clock("`find`"):
        actions = find(names["spec"], "answer == 'full'").actions
    with clock("`why`"):
        assert why(names["spec"], actions).guards


@by("states", 1_600, warms_up=False)
def own_spec_by_command(clock, size):
    counter(size)
    clock.command("`onceward check --spec`", "check", SPEC, IMPL)
    clock.command("`onceward book --spec`", "book", "site", SPEC, IMPL)
    clock.command("`onceward find`", "find", "answer == 'full'", SPEC, "--save=full.yaml")
    exports = "--itf=t.json", "--mermaid=t.mmd", "--html=t.html"
    clock.command("`onceward replay` of that, with its exports", "replay", "full.yaml", SPEC, IMPL, *exports)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for words in (["init", "-q"], ["add", "counter.py"], ["commit", "-qm", "Count"]):
        subprocess.run([*git, *words], check=True)
    counter(size + 1)
    clock.command("`onceward diff --spec`", "diff", "HEAD", SPEC)


@by("steps", 400, warms_up=False)
def by_hand(clock, size):
    counter(size)
    clock.command("`onceward step`, on a pipe", "step", SPEC, IMPL, stdin="add\n" * size + "why\n")


@by("steps", 160, warms_up=False)
def another_language(clock, size):
    counter(size)
    Path("program.py").write_text(PROGRAM)
    program = shlex.join([sys.executable, "program.py", str(size)])
    job = "`onceward explore --impl-cmd`"
    clock.command(job, "explore", SPEC, "--impl-cmd", program, units=steps_of("explore"))


@by("steps", 600, warms_up=False)
def scenario(clock, size):
    turn = "  - {do: Issue, writer: A, operation: {name: start, node: c}}\n  - {do: Look}\n"
    Path("s.yaml").write_text("steps:\n" + turn * -(-size // 2))
    clock.command("`onceward scenario`", "scenario", "s.yaml")


@among("steps", 2, 3, 4)
def writers(clock, size):
    words = "explore", "--scope=racers", "--rule=CAS-1", f"--writers={size}"
    clock.command("`onceward explore`, of 2 and of 4 writers", *words, units=steps_of("explore"))


@among("steps", 1, 2, 4)
def fuzz(clock, size):
    counter(1_000)
    words = "fuzz", SPEC, IMPL, f"--seconds={size}", "--seed=1"
    clock.command("`onceward fuzz --spec`", *words, units=steps_of("fuzz"), statuses=PASS_OR_CUT_SHORT)


@among("steps", 1, 2, 4)
def simulate(clock, size):
    words = "simulate", "--scope=agents", f"--seconds={size}", "--seed=1"
    clock.command("`onceward simulate`", *words, units=steps_of("simulate"), statuses=PASS_OR_CUT_SHORT)


@among("steps", ["--scope=starter", "--rule=CAS-1"], ["--layer=driver"], [])
def check(clock, options):
    clock.command("`onceward check`, up to all of it", "check", *options, units=steps_of("explore"))


@among("faults", 1, 2, 8)
def mutants(clock, size):
    clock.command("`onceward mutants`", "mutants", *range(1, 1 + size), units=lambda it: it["planted"])


@among("contracts", ["--rule=CAS-1"], ["--layer=driver"], [])
def prove(clock, options):
    clock.command("`onceward prove`", "prove", *options, units=lambda it: it["prove"]["confirmed"])


@by("runs", 800, warms_up=False)
def conform(clock, size):
    with Agent(lambda request: Reply("Done.", tokens=10)) as agent:
        for _ in range(size):
            agent.run("Go.")
    clock.command("`onceward conform`, of a store in use", "conform", STORE)
    clock.command("`onceward audit` of it", "audit", STORE)
