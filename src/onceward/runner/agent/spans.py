"""The one seam around each run, model call and tool call. Nothing that passes through it is stored."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

logger = logging.getLogger("onceward.agent")


@contextmanager
def span(kind: Literal["run", "model", "tool"], **attributes: object) -> Iterator[dict[str, object]]:
    """The body adds to the attributes what it learns."""
    logger.debug("%s begins: %s", kind, attributes)
    yield attributes
    logger.log(logging.INFO if kind == "run" else logging.DEBUG, "%s ends: %s", kind, attributes)
