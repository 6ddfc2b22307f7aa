"""OpenTelemetry spans, named as its conventions for generative AI have it.

They carry ids, counts and the types of errors. Prompts, arguments and results stay in the store.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_OPERATIONS = {"run": "invoke_agent", "model": "chat", "tool": "execute_tool"}
_CONVENTIONAL = {
    "run_id": "gen_ai.conversation.id",
    "model": "gen_ai.request.model",
    "tool": "gen_ai.tool.name",
    "call_id": "gen_ai.tool.call.id",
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
        attributes={"gen_ai.operation.name": operation},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except BaseException as error:
            span.set_attribute("error.type", type(error).__qualname__)
            span.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            for key, value in attributes.items():
                if isinstance(value, str | int | float):
                    span.set_attribute(_CONVENTIONAL.get(key, f"onceward.{key}"), value)
