"""What a caller says of one run, beside its prompt and its id."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import Factory, field, frozen

from onceward.agent.images import Image
from onceward.agent.metadata import parse_metadata
from onceward.kernel.authority import inputs


@frozen
class RunOptions:
    thread: str | None = None
    metadata: Mapping[str, str] = Factory(dict)
    deps: Any = field(default=None, repr=False)  # For tools, as `context.deps`. It is never stored.
    images: tuple[Image, ...] = ()  # They go with the prompt.


NO_OPTIONS = RunOptions()


def checked_options(
    thread: str | None, metadata: Mapping[str, str] | None, deps: object, images: Sequence[Image] = ()
) -> RunOptions:
    return RunOptions(
        None if thread is None else inputs.visible_identifier("thread", thread),
        parse_metadata(metadata),
        deps,
        _checked_images(images),
    )


def _checked_images(images: object) -> tuple[Image, ...]:
    found = inputs.items("images", images)
    if not all(isinstance(it, Image) for it in found):
        inputs.reject("images", "a list of Image", images)
    inputs.at_most("images", sum(len(it.data) for it in found), inputs.MAX_JSON_BYTES // 2, "bytes")
    return found
