"""What a message holds beside its text: images, and a model's reasoning.

Each is stored once, in the value of the effect that brought it, or in a note if it came with the prompt. The
driver's history holds only its name and its size.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from onceward.agent.images import Image
from onceward.agent.log.notes import PromptImages, Quote
from onceward.agent.log.transaction import RunTransaction
from onceward.agent.tools.results import IMAGE_MARK, result_text
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire.work import Attachment
from onceward.runner.lazy import COLLECTIONS, members

IMAGE_TOKENS = 1600  # Providers scale a large image down to about this.
QUOTE = "quote "  # How the name of one begins.
_PROMPT = "prompt images"
_TEXT, _IMAGES = "!text", "!images"


class Attached(msgspec.Struct, frozen=True, rename={"images": _IMAGES}):
    images: tuple[tuple[bytes, str], ...] = ()
    reasoning: str | None = None
    quoted: str | None = None  # An earlier run's text. It is never stored.


def result_value(result: object) -> object:
    """What is stored of a tool's finished result: its text, with any images that the text stands in for."""
    text, images = result_text(result), list[Image]()
    if IMAGE_MARK in text:
        with suppress(Exception):  # By now the tool has run, so a part that cannot be read costs only images.
            images.extend(_images_in(result, set()))
    return (
        {_TEXT: text, _IMAGES: msgspec.json.decode(msgspec.json.encode(_packed(images)))} if images else text
    )


def without_images(value: Any) -> Any:
    return value[_TEXT] if _has_images(value) else value


def with_a_lead(lead: str, value: Any) -> object:
    """A stored result, or any JSON, as a result whose text follows `lead`."""
    text = lead + result_text(without_images(value))
    return value | {_TEXT: text} if _has_images(value) else text


def of_a_result(run: RunTransaction, effect_id: str) -> Attachment | None:
    if quote := run.noted(QUOTE + effect_id, Quote):
        return Attachment(QUOTE + effect_id, quote.tokens)
    entry = run.entry(effect_id)
    if entry and _IMAGES.encode() in bytes(memoryview(entry.value)[:12]):  # Keys are stored in order.
        value = msgspec.json.decode(entry.value)
        return Attachment(effect_id, IMAGE_TOKENS * len(value[_IMAGES])) if _has_images(value) else None
    return None


def keep_prompt_images(run: RunTransaction, images: Sequence[Image]) -> None:
    if images:
        run.note(PromptImages(_packed(images)), [_PROMPT])


def prompt_images(run: RunTransaction) -> tuple[Image, ...]:
    return images_of(_read(run, _PROMPT))


def of_the_prompt(run: RunTransaction) -> Attachment | None:
    count = len(_read(run, _PROMPT).images)
    return Attachment(_PROMPT, IMAGE_TOKENS * count) if count else None


def images_of(attached: Attached) -> tuple[Image, ...]:
    return tuple(Image(*it) for it in attached.images)


class _Loaded(NamedTuple):
    state: OperationState
    found: dict[str, Attached]


def load(run: RunTransaction, state: OperationState) -> Mapping[str, Attached]:
    """By name, all that this history refers to. While a history only grows, only its new end is read."""
    operation_id, runs = state.head.operation_id or "", state.history.runs
    earlier: _Loaded | None = run.attached.get(operation_id)
    known = earlier.found if earlier else {}
    old_runs = earlier.state.history.runs if earlier else ()
    shared = len(old_runs) - 1  # The last run is the one that grows. Compaction makes all of them anew.
    has_grown = 0 < shared < len(runs) and runs[shared - 1] is old_runs[shared - 1]
    found = known if has_grown else {}
    attachments = [it.turn.attachment for entries in runs[shared if has_grown else 0 :] for it in entries]
    for attachment in filter(None, [state.brief.attachment, *attachments]):
        found[attachment.name] = known.get(attachment.name) or _read(run, attachment.name)
    run.attached[operation_id] = _Loaded(state, found)
    return found


def _read(run: RunTransaction, name: str) -> Attached:
    if name == _PROMPT:
        noted = run.noted(_PROMPT, PromptImages)
        return Attached(noted.images if noted else ())
    if name.startswith(QUOTE):
        return Attached()
    entry = run.entry(name)
    assert entry is not None
    return msgspec.json.decode(entry.value, type=Attached)


def _has_images(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {_TEXT, _IMAGES}


def _packed(images: Iterable[Image]) -> tuple[tuple[bytes, str], ...]:
    return tuple((it.data, it.media_type) for it in images)


def _images_in(value: object, within: set[int]) -> Iterator[Image]:
    if isinstance(value, Image):
        yield value
    elif id(value) not in within:
        named = members(value)
        for it in named.values() if named is not None else value if isinstance(value, COLLECTIONS) else ():
            yield from _images_in(it, within | {id(value)})
