"""A provider's call, as OpenTelemetry's conventions for generative AI describe it."""

from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as conventions
from opentelemetry.trace import SpanKind, StatusCode
from pydantic_ai import Agent as PydanticAgent

from agent.test_tracing import exporter
from onceward import Agent, Reply
from providers.dialects import CACHED, INPUT, OUTPUT, Say
from providers.strict_server import TODAYS, Answer, at

__all__ = ["exporter"]

NAMES = {it for name, it in vars(conventions).items() if name.startswith("GEN_AI_")}


def ours(exporter):
    """The Anthropic SDK adds a span of its own."""
    return [it for it in exporter.get_finished_spans() if "anthropic" not in it.instrumentation_scope.name]


@at()
def test_a_call_is_one_client_span_with_its_provider_and_usage(server, exporter, monkeypatch):
    monkeypatch.setattr(PydanticAgent, "_instrument_default", True)  # As `instrument_all` does.
    server.script = [Say("A private answer")]
    Agent(server.todays_model(), store="memory://").run("A private prompt")
    chat, run = ours(exporter)
    said = chat.attributes
    assert (chat.name, chat.kind, run.kind) == (
        f"chat {TODAYS[server.provider]}",
        SpanKind.CLIENT,
        SpanKind.INTERNAL,
    )
    assert said["gen_ai.provider.name"] in [it.value for it in conventions.GenAiProviderNameValues]
    usage = [said[f"gen_ai.usage.{it}_tokens"] for it in ("input", "output", "cache_read.input")]
    assert usage == [INPUT + CACHED, OUTPUT, CACHED - 5 * (server.provider == "anthropic")]
    assert said["gen_ai.response.finish_reasons"] == ("stop",) and said["onceward.usd"] > 0
    assert {it for it in said if it.startswith("gen_ai.")} <= NAMES
    assert not any("private" in it.to_json() for it in exporter.get_finished_spans())


def test_a_failure_sets_the_status_of_the_call_and_of_the_run(server, exporter):
    server.script = [Answer(400, "A private complaint")]
    Agent(server.model(), store="memory://").run("Hi")
    chat, run = ours(exporter)
    assert [it.status.status_code for it in (chat, run)] == [StatusCode.ERROR] * 2
    assert [it.attributes["error.type"] for it in (chat, run)] == ["ModelError", "model-error"]
    assert chat.attributes["gen_ai.provider.name"] == server.provider and "private" not in chat.to_json()


def test_a_function_has_what_its_reply_says(exporter):
    Agent(lambda request: Reply("Hi", tokens=9, output_tokens=2), store="memory://").run("Hi")
    said = exporter.get_finished_spans()[0].attributes
    assert [
        said[f"gen_ai.{it}"] for it in ("provider.name", "usage.input_tokens", "usage.output_tokens")
    ] == ["custom", 7, 2]
