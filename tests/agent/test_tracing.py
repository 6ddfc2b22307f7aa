import asyncio
import itertools
import os
import time

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from onceward import Agent, Reply, ToolCall, ToolError
from onceward.agent import tracing
from onceward.stores.bundles import RUN_PREFIX
from onceward.stores.memory import MemoryBackend


@pytest.fixture
def exporter(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)  # Setting it would be for good.
    return exporter


def scripted(request):
    calls = [ToolCall("a", "pay", {"card": "private"}), ToolCall("b", "ship")]
    return Reply("Done.", tokens=5) if len(request.messages) > 1 else Reply("", calls, 7)


def pay(card: str) -> str:
    raise ToolError(f"The card {card} was declined.")


async def ship() -> str:
    with trace.get_tracer("test").start_as_current_span("the tool's own"):
        return "Shipped."


def test_spans_nest_across_threads_and_hold_no_content(exporter):
    asyncio.run(Agent(scripted, [pay, ship], store="memory://").arun("A private prompt", run_id="r"))
    spans = {span.name: span for span in exporter.get_finished_spans()}
    names = {span.context.span_id: name for name, span in spans.items()}
    assert {name: span.parent and names[span.parent.span_id] for name, span in spans.items()} == {
        "invoke_agent": None,
        "chat scripted": "invoke_agent",
        "execute_tool pay": "invoke_agent",
        "execute_tool ship": "invoke_agent",
        "the tool's own": "execute_tool ship",
    }
    run, declined = spans["invoke_agent"].attributes, spans["execute_tool pay"]
    assert (run["gen_ai.conversation.id"], run["onceward.state"], run["onceward.tokens"]) == (
        "r",
        "completed",
        12,
    )
    assert declined.attributes["error.type"] == "ToolError" and not declined.status.is_ok
    assert not any("private" in span.to_json() for span in spans.values())


def test_tracing_changes_no_byte_of_the_log(exporter, monkeypatch):
    def records(*, traced):
        numbers = itertools.count()
        monkeypatch.setattr(tracing, "is_in_use", lambda: traced)
        monkeypatch.setattr(os, "urandom", lambda size: next(numbers).to_bytes(size))
        monkeypatch.setattr(time, "time_ns", lambda: 10**18)
        store = MemoryBackend()
        Agent(scripted, [pay, ship], store=store, parallel_calls=1).run("Go", run_id="r")
        return store.read(RUN_PREFIX + "r", 0, 99)

    assert records(traced=False) == records(traced=True) != []
    assert "invoke_agent" in [span.name for span in exporter.get_finished_spans()]
