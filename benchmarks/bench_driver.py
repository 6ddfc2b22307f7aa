"""Inputs through the driver, JSON in and out, in CPU time. bench_peers.py takes its driver's row from here.

python benchmarks/bench_driver.py [NODES]
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import tables

from onceward.runner.feed import Feed
from onceward.stores.memory import MemoryBackend

ROUNDS = 3
SUPPORT = {"supported": ["call_provider", "execute_tools", "load_payload", "spawn_tasks", "preempt_tasks"]}
Payload = dict[str, Any]


def as_lines(payloads: Iterable[Payload]) -> list[str]:
    return [
        json.dumps({"operation_id": "op", "input_id": f"in{n}", "observed_at_ms": str(n), "input": payload})
        for n, payload in enumerate(payloads)
    ]


def configure(**settings: object) -> Payload:
    return {"kind": "configure_operation", "config": {"host_effect_support": SUPPORT, **settings}}


def start(**entry: object) -> Payload:
    return {"kind": "start_operation", "entry": entry, "initial_context": {}}


def resolve(step: int, **result: object) -> Payload:
    outcome = {"status": "succeeded", "result": result}
    return {"kind": "resolve_effect", "effect_id": f"op:step:{step}:effect:0", "outcome": outcome}


def agent(turns: int) -> Iterator[Payload]:
    """One tool call a turn. The history stays below every compaction rung, so each prompt holds all of it."""
    yield configure(
        execution_policy={"max_turns": turns + 1},
        recovery_policy={"tail_bounds": {"hard_records": "4096"}},
        tool_catalog=[{"name": "search"}],
        feature_policy={"stable_core_tool_ids": ["search"]},
    )
    yield start(kind="agent", task={"goal": "research"})
    for turn in range(turns):
        call = {"call_id": f"c{turn}", "name": "search", "arguments": {"query": f"topic {turn}"}}
        message = {"role": "assistant", "content": "Searching.", "tokens": 10, "tool_calls": [call]}
        yield resolve(2 * turn + 1, kind="provider", outcome={"kind": "completed", "message": message})
        result = {"output": f"Three sources on topic {turn}.", "disposition": "recoverable", "tokens": 10}
        yield resolve(
            2 * turn + 2, kind="tools", results=[{"kind": "inline", "call_id": f"c{turn}", "result": result}]
        )


def workflow(size: int, parent_of: Callable[[int], int | None]) -> Iterator[Payload]:
    """Eight children at a time, oldest first. A rehearsal supplies the launches to answer."""
    nodes = [
        {"node_id": f"n{n}", "task": {"goal": "work"}, "depends_on": [] if up is None else [f"n{up}"]}
        for n, up in enumerate(map(parent_of, range(size)))
    ]
    queue = [
        configure(resource_quota={"max_concurrent_subagents": 8}),
        start(kind="workflow", spec={"nodes": nodes}),
    ]
    rehearsal, step = Feed(MemoryBackend()), 0
    while queue:
        yield (payload := queue.pop(0))
        envelope = {"operation_id": "op", "input_id": f"in{step}", "observed_at_ms": "0", "input": payload}
        disposition = json.loads(rehearsal.answer(json.dumps(envelope)))["planned_step"]["disposition"]
        for spawn in disposition.get("effects", []):
            attempts = [
                {key: task[key] for key in ("task_id", "attempt_id")} for task in spawn["effect"]["tasks"]
            ]
            reports = [attempt | {"outcome": {"status": "started"}} for attempt in attempts]
            events = [
                attempt | {"kind": "child_completed", "result": {"output": "done"}} for attempt in attempts
            ]
            queue.insert(0, resolve(step, kind="tasks_spawned", attempts=reports))
            queue += [{"kind": "deliver_external_event", "event": event} for event in events]
        step += 1
    assert disposition["terminal"]["outcome"]["status"] == "completed"


def onceward(lines: Sequence[str]) -> float:
    """Seconds an input, as `onceward feed` runs it: records and checkpoints go to a store in memory."""
    feed = Feed(MemoryBackend())
    feed.answer(lines[0])
    began = time.process_time()
    for line in lines[1:]:
        assert feed.answer(line).startswith(b'{"status":"committed"')
    return (time.process_time() - began) / (len(lines) - 1)


def deepstrike(lines: Sequence[str]) -> float:
    """It stores nothing and takes no checkpoint. Configuring, which costs it about 75 ms, is not timed."""
    from deepstrike._kernel import _CanonicalKernel

    kernel = _CanonicalKernel()
    for number, line in enumerate(lines):
        if number == 1:
            began = time.process_time()
        prepared = kernel.prepare(line)
        assert kernel.commit(prepared.prepare_token, prepared.record_digest).planned_step_json
    return (time.process_time() - began) / (len(lines) - 1)


def best_of(*contenders: Callable[[], float]) -> list[float]:
    rounds = [[contender() for contender in contenders] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def mean_of_runs(lines: Sequence[str], runs: int) -> float:
    return sum(onceward(lines) for _ in range(runs)) / runs


def main(nodes: int = 5_000) -> None:
    tables.head("µs an input", "100 nodes", f"{nodes:,} nodes", "ratio")
    shapes: dict[str, Callable[[int], int | None]] = {
        "independent": lambda n: None,
        "chain": lambda n: n - 1 if n else None,
        "binary tree": lambda n: (n - 1) // 2 if n else None,
    }
    for name, parent_of in shapes.items():
        few, many = (as_lines(workflow(size, parent_of)) for size in (100, nodes))
        small, large = best_of(partial(mean_of_runs, few, 10), partial(onceward, many))
        tables.row(name, small * 1e6, large * 1e6, tables.ratio(large / small))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
