"""What a caller says of one run, beside its prompt and its id."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from attrs import Factory, field, frozen

from onceward.agent.images import Image
from onceward.agent.log.claims import Claims, Dispatch, Reported
from onceward.agent.models import Request
from onceward.kernel.authority import inputs


class Listener(Protocol):
    def listening_to(self, effect_id: str, request: Request) -> Request:
        """Before each request to a model, in any thread."""

    def after_a_write(self, stored: Sequence[Reported], claims: Claims, claimed: Sequence[Dispatch]) -> None:
        """Before the calls that it has claimed are made."""


@frozen
class RunOptions:
    thread: str | None = None
    metadata: Mapping[str, str] = Factory(dict)
    deps: Any = field(default=None, repr=False)  # For tools, as `context.deps`. It is never stored.
    images: tuple[Image, ...] = ()  # They go with the prompt.
    agent: str | None = None  # The name under which a new run is stored.
    listener: Listener | None = None


NO_OPTIONS = RunOptions()


def checked_images(images: object) -> tuple[Image, ...]:
    found = inputs.items("images", images)
    if not all(isinstance(it, Image) for it in found):
        inputs.reject("images", "a list of Image", images)
    inputs.at_most("images", sum(len(it.data) for it in found), inputs.MAX_JSON_BYTES // 2, "bytes")
    return found
