"""The job of a process that feeds envelopes to the driver."""

from typing import Any

import msgspec

from onceward.runner.feed import Feed
from onceward.tooling.simulation.inside import system


def answer(envelope: dict[str, Any]) -> Any:
    backend = system.kept("backend", system.open_store)
    return msgspec.json.decode(
        system.kept("feed", lambda: _Feed(backend)).answer(msgspec.json.encode(envelope))
    )


class _Feed(Feed):
    def close(self) -> None:
        """It holds nothing but what it has read."""
