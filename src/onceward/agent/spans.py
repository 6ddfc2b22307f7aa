"""The one seam around each run, model call and tool call. Nothing that passes through it is stored."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Literal

from onceward.agent import tracing

logger = logging.getLogger("onceward.agent")
_current: ContextVar[dict[str, object] | None] = ContextVar("span", default=None)


@contextmanager
def span(kind: Literal["run", "model", "tool"], **attributes: object) -> Iterator[dict[str, object]]:
    """The body adds to the attributes what it learns."""
    logger.debug("%s begins: %s", kind, attributes)
    outer = _current.get()
    _current.set(attributes)
    try:
        with tracing.traced(kind, attributes) if tracing.is_in_use() else nullcontext():
            yield attributes
    finally:
        _current.set(outer)
    logger.log(logging.INFO if kind == "run" else logging.DEBUG, "%s ends: %s", kind, attributes)


def tell(**attributes: object) -> None:
    """What a provider knows of the model call that it is making."""
    if (current := _current.get()) is not None and "model" in current:
        current.update(attributes)
