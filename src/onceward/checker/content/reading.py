"""The kernel's values in the model's terms. A value that fits the model's description is read as that."""

import re
from typing import Any

import attrs
import msgspec

from onceward.checker.content.envelopes import RECOVERY, digest_of
from onceward.checker.phrases import says
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.wire.steps import ArchivedPayload
from onceward.kernel.driver.wire.work import Turn
from onceward.model.content.context import estimate
from onceward.model.content.patches import QUOTAS
from onceward.model.content.state import Archive, Child, Json, Paragraphs, Run, Shape, Takes, Words

_ABSENT = "(no such field)"


def read(like: Any, value: Any) -> Any:
    """`value`, taken apart along the lines of `like`. The two are then equal exactly when it fits."""
    kind = type(like)
    if like is None or value is None or kind in (str, int, bool):
        return like if kind is Json and like == "null" and value is None else _plain(value)
    if kind is Words:
        return like if says(value, like.words) else value
    if kind is Json:
        return Json.of(value)
    if kind is Shape:
        return Shape({name: read(it, getattr(value, name, _ABSENT)) for name, it in like.items()})
    if kind is Paragraphs:
        return read(tuple(like), tuple(value.split("\n\n")) if value else ())
    if kind is Takes:
        return like if _takes(value, like) else _plain(value)
    if kind is Archive:
        return _archive(like, value)
    if kind is tuple:
        fits = isinstance(value, tuple) and len(like) == len(value)
        return tuple(map(read, like, value)) if fits else _plain(value)
    names = attrs.fields_dict(kind) if attrs.has(kind) else kind._fields
    return kind(*[read(getattr(like, name), getattr(value, name, _ABSENT)) for name in names])


def _plain(value: Any) -> Any:
    return value if value is None or isinstance(value, str | int) else msgspec.to_builtins(value)


def _takes(schema: Any, names: Takes) -> bool:
    """It must stand alone, with the definitions that it refers to and no others."""
    referred = set(re.findall(r'"#/\$defs/(\w+)"', Json.of(schema)))
    defined = set(schema["$defs"]) if "$defs" in schema else None
    return (
        schema.get("type") == "object"
        and tuple(schema["properties"]) == names
        and defined == (referred or None)
    )


def _archive(like: Archive, payload: ArchivedPayload) -> object:
    body, preview = payload.content.encode(), payload.preview
    one_more = payload.content[: len(preview) + 1]
    sound = (
        (payload.digest, payload.original_size) == (digest_of(body), str(len(body)))
        and payload.content.startswith(preview)
        and len(preview.encode()) <= like.preview_bytes
        and (one_more == preview or len(one_more.encode()) > like.preview_bytes)
    )
    turns = read(like.turns, msgspec.json.decode(body, type=tuple[Turn, ...]))
    return Archive(turns, like.preview_bytes) if sound else _plain(payload)


def run(like: Run, state: OperationState) -> Run:
    """What no later prompt or effect within the bounds might show is compared here."""
    config, progress = state.config, state.progress
    history = tuple(entry.turn for entry in state.history)
    facts = sorted(state.facts.values(), key=lambda fact: fact.order)
    texts = [(ours.content, theirs.content) for ours, theirs in zip(like.history, history, strict=False)]
    texts += [(ours.text, theirs.text) for ours, theirs in zip(like.facts, facts, strict=False)]
    own_words = sum(estimate(theirs) for ours, theirs in texts if isinstance(ours, Words))
    patchable = {
        "policy": read(like.settings.policy, config.governance_policy),
        "queue_max": config.signal_policy.queue_max,
        **{name: getattr(config.resource_quota, name) for name in QUOTAS},
        **{name: getattr(config.recovery_policy, name) for name in RECOVERY},
    }
    standing = read(tuple(it.text for it in like.facts), tuple(it.text for it in facts))
    outside = {it.handle_id: it for it in like.handles if it.handle_id in state.handles}
    return like._replace(
        settings=like.settings._replace(**patchable),
        revision=progress.policy_revision,
        tokens=progress.tokens,
        history=read(like.history, history),
        inbox=read(like.inbox, tuple(entry.turn for entry in state.inbox)),
        facts=like.facts if standing == tuple(it.text for it in like.facts) else standing,
        notes=read(like.notes, state.brief.notes),
        skills=read(like.skills, state.skills),
        handles=(*outside.values(), *(it for it in state.handles if it not in outside)),  # type: ignore[arg-type]
        size=progress.context_tokens - own_words,
        size_when_compacted=like.size_when_compacted
        if _near(like, state)
        else progress.tokens_after_compaction,
        queued=read(like.queued, state.queued_signals),
        children=tuple(_child(it, state) for it in like.children),
        passes=progress.passes,
        launched=progress.launched,
    )


def _child(like: Child, state: OperationState) -> Child:
    node, status = state.tasks.nodes[like.number], state.tasks.rows[like.number].status
    seen = like._replace(chain=node.longest_chain, descendants=node.descendants)
    return seen._replace(status="waiting" if status == "ready" else status)


def _near(like: Run, state: OperationState) -> bool:
    """The kernel's figure took in its own words of the time: none, or a trifle in a large window."""
    return (
        0 <= state.progress.tokens_after_compaction - like.size_when_compacted <= like.settings.window // 2000
    )
