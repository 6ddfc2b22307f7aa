"""OpenTelemetry spans, named as its conventions for generative AI have it.

They carry ids, counts and the types of errors. Prompts, arguments and results stay in the store.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal

_OPERATIONS = {"run": "invoke_agent", "model": "chat", "tool": "execute_tool"}
_CONVENTIONAL = {
    "run_id": "gen_ai.conversation.id",
    "model": "gen_ai.request.model",
    "tool": "gen_ai.tool.name",
    "call_id": "gen_ai.tool.call.id",
    "provider": "gen_ai.provider.name",
    "response_model": "gen_ai.response.model",
    "response_id": "gen_ai.response.id",
    "finish_reasons": "gen_ai.response.finish_reasons",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
}
_FROM_THE_START: dict[str, dict[str, str]] = {
    "run": {},
    "model": {"gen_ai.provider.name": "custom"},  # Until a provider names itself.
    "tool": {"gen_ai.tool.type": "function"},
}
# Where the conventions name a provider otherwise than Pydantic AI does.
_PROVIDERS: dict[object, str] = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google": "gcp.gemini",
    "google-cloud": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


def is_in_use() -> bool:
    """A program that has set up no tracing pays for none, not even for an import."""
    if "opentelemetry.trace" not in sys.modules:
        return False
    from opentelemetry import trace

    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


@contextmanager
def traced(kind: str, attributes: Mapping[str, object]) -> Iterator[None]:
    """`attributes` are read when the body ends, so it may add to them."""
    from opentelemetry import trace

    operation = _OPERATIONS[kind]
    name = f"{operation} {attributes[kind]}" if kind in attributes else operation
    with trace.get_tracer("onceward").start_as_current_span(
        name,
        kind=trace.SpanKind.CLIENT if kind == "model" else trace.SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation, **_FROM_THE_START[kind]},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        failure = None
        try:
            yield
            if attributes.get("state") in ("failed", "blocked"):
                failure = str(attributes.get("code"))
        except BaseException as error:
            failure = type(error).__qualname__
            raise
        finally:
            if failure:
                span.set_attribute("error.type", failure)
                span.set_status(trace.StatusCode.ERROR)
            for key, value in attributes.items():
                value = _PROVIDERS.get(value, value) if key == "provider" else value
                if isinstance(value, str | int | float | list | Decimal):
                    plain = float(value) if isinstance(value, Decimal) else value
                    span.set_attribute(_CONVENTIONAL.get(key, f"onceward.{key}"), plain)
