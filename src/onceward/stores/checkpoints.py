"""Trouble with a checkpoint costs only time, so it is logged and never raised."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from onceward.kernel.errors import StoreError

logger = logging.getLogger(__name__)


def warn_of_damage(detail: str) -> None:
    logger.warning("%s; reading the whole log instead", detail)


@contextmanager
def saving(log: str) -> Iterator[None]:
    """The write that comes before a checkpoint is durable, and must be reported as such."""
    try:
        yield
    except StoreError as error:
        logger.warning("no checkpoint was saved for %r: %s", log, error)
