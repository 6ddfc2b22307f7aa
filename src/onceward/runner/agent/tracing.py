"""OpenTelemetry spans, named as its conventions for generative AI have it.

They carry ids, counts and the types of errors. Prompts, arguments and results stay in the store.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_OPERATIONS = {"run": "invoke_agent", "model": "chat", "tool": "execute_tool"}
_CONVENTIONAL = {
    "run_id": "gen_ai.conversation.id",
    "model": "gen_ai.request.model",
    "tool": "gen_ai.tool.name",
    "call_id": "gen_ai.tool.call.id",
}


def is_in_use() -> bool:
    """A program that has not imported OpenTelemetry has set up no tracing, and need not pay for any."""
    return "opentelemetry.trace" in sys.modules


@contextmanager
def traced(kind: str, attributes: Mapping[str, object]) -> Iterator[None]:
    """`attributes` are read when the body ends, so it may add to them."""
    from opentelemetry.trace import StatusCode

    operation = _OPERATIONS[kind]
    name = f"{operation} {attributes[kind]}" if kind in attributes else operation
    with _tracer().start_as_current_span(
        name,
        attributes={"gen_ai.operation.name": operation},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except BaseException as error:
            span.set_attribute("error.type", type(error).__qualname__)
            span.set_status(StatusCode.ERROR)
            raise
        finally:
            for key, value in attributes.items():
                if isinstance(value, str | int | float):
                    span.set_attribute(_CONVENTIONAL.get(key, f"onceward.{key}"), value)


@cache
def _tracer() -> "Tracer":
    from opentelemetry import trace

    return trace.get_tracer("onceward")
