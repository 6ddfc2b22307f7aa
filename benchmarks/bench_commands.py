"""Each command and call on a small input and on a large one. None should grow faster than its job.

The last column is the cost of one unit of the large job over that of one unit of the small.
"""

import asyncio
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from onceward import Agent, Done, Effect, Kernel, Operation, Reply, ToolCall, tool


def timed(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def command(folder, *arguments):
    line = [sys.executable, "-m", "onceward", *map(str, arguments)]
    return timed(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))


def started(url, executor=lambda effect: Done(effect.payload, usage={}), nodes=1):
    kernel = Kernel.open(url, executor=executor)
    kernel.create("s", nodes={f"n{number}": {} for number in range(nodes)})
    kernel.run(start := Operation("start", node="n0"), kernel.issue_permit("s", start))
    return kernel


def perform(kernel, effects):
    operation = Operation("perform", node="n0", effects=effects)
    assert kernel.run(operation, kernel.issue_permit("s", operation)).outcome == "advanced"


def payloads(folder, size, scheme="sqlite:///"):
    with started(f"{scheme}{folder}/store") as kernel:
        return timed(lambda: [perform(kernel, [Effect(f"e{it}", "work", "x" * size)]) for it in range(5)]) / 5


def payloads_in_files(folder, size):
    return payloads(folder, size, "file://")


def effects_in_one_operation(folder, size):
    with started(f"sqlite:///{folder}/store") as kernel:
        return timed(lambda: perform(kernel, [Effect(f"e{it}", "work") for it in range(size)]))


def nodes_created_and_offered(folder, size):
    return timed(lambda: started(f"sqlite:///{folder}/store", nodes=size).status("s").offers)


def audit_of_operations(folder, size):
    with started(f"sqlite:///{folder}/store") as kernel:
        for number in range(size):
            perform(kernel, [Effect(f"e{number}", "work")])
    return command(folder, "audit", "sqlite:///store")


def scenario_of_steps(folder, size):
    turn = "  - {do: Issue, writer: A, operation: {name: start, node: c}}\n  - {do: Look}\n"
    Path(folder, "s.yaml").write_text("steps:\n" + turn * (size // 2))
    return command(folder, "scenario", "s.yaml")


def scripted_agent(folder, turns):
    numbers = count()

    def look_up(order: int) -> str:
        return f"Order {order} has shipped."

    def model(request):
        if (number := next(numbers)) == turns:
            return Reply("Done.", tokens=10)
        return Reply(tool_calls=[ToolCall(f"call-{number}", "look_up", {"order": number})], tokens=10)

    return Agent(model, tools=[tool(look_up)], store=f"sqlite:///{folder}/store", max_turns=turns + 1)


def arun_of_turns(folder, size):
    agent = scripted_agent(folder, size)
    return timed(lambda: asyncio.run(agent.arun("Go.", run_id="r")))


def log_of_turns(folder, size):
    scripted_agent(folder, size).run("Go.", run_id="r")
    return command(folder, "log", "r", "--store", "sqlite:///store")


def status_after_turns(folder, size):
    scripted_agent(folder, size).run("Go.", run_id="r")
    return command(folder, "status", "r", "--store", "sqlite:///store")


CASES = {
    payloads: (100, 10_000_000),
    payloads_in_files: (100, 10_000_000),
    effects_in_one_operation: (70, 7_000),
    nodes_created_and_offered: (300, 30_000),
    audit_of_operations: (150, 15_000),
    scenario_of_steps: (40, 4_000),
    arun_of_turns: (30, 3_000),
    log_of_turns: (30, 3_000),
    status_after_turns: (30, 3_000),
}


def main(names):
    print(f"{'':28}{'small':>12}{'seconds':>10}{'large':>12}{'seconds':>10}{'per unit':>10}")
    for case, (small, large) in CASES.items():
        if case.__name__ in names or not names:
            seconds = []
            for size in (small, small, large):  # The first pays for imports.
                with TemporaryDirectory(dir=".") as folder:
                    seconds.append(case(Path(folder).resolve(), size))
            _, short, long = seconds
            growth = long / large / (short / small)
            print(
                f"{case.__name__:28}{small:12,}{short:10.4f}{large:12,}{long:10.3f}{growth:9.2f}x", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
