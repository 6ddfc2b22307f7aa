"""The one seam around each run, model call and tool call. Nothing that passes through it is stored."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Literal

from onceward.agent import tracing

logger = logging.getLogger("onceward.agent")


@contextmanager
def span(kind: Literal["run", "model", "tool"], **attributes: object) -> Iterator[dict[str, object]]:
    """The body adds to the attributes what it learns."""
    logger.debug("%s begins: %s", kind, attributes)
    with tracing.traced(kind, attributes) if tracing.is_in_use() else nullcontext():
        yield attributes
    logger.log(logging.INFO if kind == "run" else logging.DEBUG, "%s ends: %s", kind, attributes)
