"""Reading a history back costs the same for each record, however long it is. Counted, and never timed."""

import cProfile
import gc
import pstats
from itertools import count

import pytest

from onceward import Agent, Node, Reply, Runs, ToolCall, Workflow
from onceward.kernel.sizes import SIZES
from onceward.model.refinement import objection
from onceward.stores.bundle_chain import RunChain
from onceward.stores.bundles import BundledLogs
from onceward.stores.memory import MemoryBackend
from onceward.tooling.audit.store import audit

TURNS = SIZES.span * SIZES.spans_per_checkpoint // 2 + 20  # Past the first checkpoint.


def step(number: int) -> str:
    return "ok"


def answer(request):
    return Reply("Done.", tokens=1)


def turns(size, store):
    numbers = count()

    def model(request):
        number = next(numbers)
        return Reply("Done.", [ToolCall("c", "step", {"number": number})] * (number < size), 1)

    assert Agent(model, [step], store=store, max_turns=size + 1).run("Go", run_id="r").state == "completed"
    return store


def sub_agents(size, store):
    nodes = {f"n{number}": Node(Agent(answer), "Go") for number in range(size)}
    assert Workflow(nodes, store=store, concurrency=2).run("Go", run_id="r").state == "completed"
    return store


def runs(size, store):
    for _ in range(size):
        assert Agent(answer, store=store).run("Go").state == "completed"
    return store


@pytest.fixture(scope="module")
def long_run():
    return turns(TURNS, MemoryBackend())


def audited(store):
    assert audit(store).disagreement is None


def test_an_audit_keeps_nothing_of_the_records_that_it_has_judged(long_run, monkeypatch):
    read, held = long_run.read, []

    def reading(log, position, limit):
        if position in (96, 416):
            objection.cache_clear()  # It is bounded, but takes longer than this to fill.
            gc.collect()
            held.append(len(gc.get_objects()))
        return read(log, position, limit)

    monkeypatch.setattr(long_run, "read", reading)
    audited(long_run)
    assert len(held) > 2 and max(held) - min(held) < 10_000


@pytest.mark.parametrize(
    "read",
    [
        audited,
        lambda store: list(Runs(store).log("r")),
        lambda store: Agent(answer, [step], store=store, max_turns=TURNS + 1).run(run_id="r"),
    ],
    ids=["audit", "log", "resume"],
)
def test_a_long_run_is_decoded_only_a_few_times_over(long_run, read, monkeypatch):
    unseal, decoded = RunChain.unseal, []
    monkeypatch.setattr(
        RunChain, "unseal", lambda it, data, at: decoded.append(len(data)) or unseal(it, data, at)
    )
    read(long_run)
    assert 0 < sum(decoded) < 10 * sum(map(len, long_run.read("run/r", 0, 10**6)))


@pytest.mark.parametrize("history", [turns, sub_agents, runs])
def test_four_times_the_history_takes_four_times_the_work(history):
    def calls(size):
        store, profile = history(size, MemoryBackend()), cProfile.Profile()
        objection.cache_clear()  # Or the second would find the first's.
        profile.runcall(audited, store)
        return pstats.Stats(profile).total_calls

    assert calls(48) < 4.2 * calls(12)


def test_inner_logs_read_back_whole_in_any_order_and_page_size(monkeypatch):
    monkeypatch.setattr(SIZES, "span", 8)
    writer, written = BundledLogs(store := MemoryBackend(), "run/r"), {"dense": [], "sparse": []}
    for number in range(300):
        for log in ["dense"] * (number % 3) + ["sparse"] * (number % 100 == 0):
            written[log].append(record := b"%d" % len(written[log]))
            writer.append(log, writer.length(log), record, [])
        writer.commit()
    reader = BundledLogs(store, "run/r")
    for size in (1, 7, 500):
        for log, records in written.items():
            starts = range(0, len(records), size)
            for start in [*starts, *reversed(starts)]:
                assert reader.read(log, start, size) == records[start : start + size]
