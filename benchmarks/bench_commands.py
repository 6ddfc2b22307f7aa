"""Each command and call on a small input and on a large one. None should grow faster than its job.

The last column is the cost of one unit of the large job over that of one unit of the small.
"""

import asyncio
import json
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import bench_driver

from onceward import Agent, Done, Effect, Kernel, Node, Operation, Reply, ToolCall, Workflow, tool

ROOT = Path(__file__).parent.parent


def timed(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def output(folder, *arguments):
    line = [sys.executable, "-m", "onceward", *map(str, arguments)]
    return subprocess.run(line, cwd=folder, check=True, capture_output=True).stdout


def command(folder, *arguments):
    return timed(lambda: output(folder, *arguments))


def measured(folder, units_of, *arguments):
    """For a command whose size is known only from its report. Returns the seconds and the units."""
    began = time.perf_counter()
    report = json.loads(output(folder, *arguments, "--json"))
    return time.perf_counter() - began, units_of(report)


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


def operations_in_files(folder, size):
    with started(f"file://{folder}/store") as kernel:
        return timed(lambda: [perform(kernel, [Effect(f"e{it}", "work")]) for it in range(size)])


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


def workflow_of_nodes(folder, size):
    agent = Agent(lambda request: Reply("Done.", tokens=10))
    nodes = {f"n{it}": Node(agent, "Work.", after=[f"n{(it - 1) // 3}"] * bool(it)) for it in range(size)}
    workflow = Workflow(nodes, store=f"sqlite:///{folder}/store", concurrency=4)
    outcomes = []
    seconds = timed(lambda: outcomes.append(workflow.run("Go.", run_id="r")))
    assert outcomes[0].state == "completed"
    return seconds


def feed_of_nodes(folder, size):
    lines = bench_driver.as_lines(bench_driver.workflow(size, lambda it: (it - 1) // 3 if it else None))
    Path(folder, "run.jsonl").write_text("\n".join(lines))
    return command(folder, "feed", "run.jsonl", "--store", "sqlite:///store")


def check_of_steps(folder, options):
    return measured(folder, lambda it: it["explore"]["steps"], "check", *options)


def book_of_steps(folder, options):
    return measured(folder, lambda it: it["check"]["explore"]["steps"], "book", "site", *options)


def mutants_of_faults(folder, faults):
    return measured(folder, lambda it: it["planted"], "mutants", *faults)


def diff_of_states(folder, layer):
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    with Path(folder, "model", layer, "state.py").open("a") as file:
        file.write("# A change that changes nothing.\n")
    return measured(folder, lambda it: it["states"], "diff")


CASES = {
    payloads: (100, 10_000_000),
    payloads_in_files: (100, 10_000_000),
    effects_in_one_operation: (70, 7_000),
    operations_in_files: (130, 13_000),
    nodes_created_and_offered: (300, 30_000),
    audit_of_operations: (150, 15_000),
    scenario_of_steps: (40, 4_000),
    arun_of_turns: (30, 3_000),
    log_of_turns: (30, 3_000),
    status_after_turns: (30, 3_000),
    workflow_of_nodes: (25, 2_500),
    feed_of_nodes: (90, 9_000),
    check_of_steps: (["--layer=driver"], []),
    book_of_steps: (["--layer=driver"], []),
    diff_of_states: ("driver", "authority"),
    mutants_of_faults: (["9"], []),
}


def run(case, size):
    with TemporaryDirectory() as folder:
        found = case(Path(folder).resolve(), size)
    return found if isinstance(found, tuple) else (found, size)


def main(names):
    print(f"{'':28}{'small':>12}{'seconds':>10}{'large':>12}{'seconds':>10}{'per unit':>10}")
    for case, sizes in CASES.items():
        if case.__name__ in names or not names:
            if isinstance(sizes[0], int):
                run(case, sizes[0])  # Pays for imports.
            (short, small), (long, large) = (run(case, size) for size in sizes)
            growth = long / large / (short / small)
            print(
                f"{case.__name__:28}{small:12,}{short:10.4f}{large:12,}{long:10.3f}{growth:9.2f}x", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
