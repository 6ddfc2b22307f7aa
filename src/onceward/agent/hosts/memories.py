"""Long-term memory: one log for each name, in the run's own store, shared by every run that uses the name."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from onceward.agent.hosts.pending import Pending
from onceward.agent.log.claims import Job, Wait
from onceward.agent.log.transaction import insist
from onceward.agent.tools.tool import Tool
from onceward.kernel.authority.reports import Call, Done, Report, report_of
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.state import Stored
from onceward.kernel.driver.wire import outcomes
from onceward.kernel.driver.wire.scalars import MemoryKind
from onceward.kernel.driver.wire.steps import QueryMemory
from onceward.kernel.log.wrapped import seal, unseal
from onceward.kernel.sizes import SIZES
from onceward.stores.backend import Backend, length_of

MEMORY_PREFIX = "memory/"
MAX_RECALL = 50_000  # Characters.


class Memory(Stored, frozen=True):
    name: str
    kind: MemoryKind
    content: str


def remember(name: str, content: str, kind: MemoryKind = "project") -> Memory:
    """Save something to long-term memory, for later runs. It replaces what was saved under that name."""
    return Memory(name, kind, content)


@cache
def remember_tool() -> Tool[..., Any]:
    return Tool(remember, effect_class="idempotent-keyed", repeatable=True)


def stored(backend: Backend, log: str) -> Iterator[Memory | None]:
    """None in the place of a note that has been erased."""
    position = 0
    while page := backend.read(log, position, SIZES.page):
        for data in page:
            yield unseal(data, Memory, f"record {position} of {log!r}")[1] if any(data) else None
            position += 1


def keep(pending: Pending, effect_id: str, memory: Memory) -> str:
    """Appends it, unless an earlier attempt at this effect has."""
    backend, key = pending.run.backend, pending.idempotency_key(effect_id)
    access = pending.state.config.memory_access  # A run keeps to the memory that it began with.
    log = f"{MEMORY_PREFIX}{access.binding_id if access else pending.definition.memory}"
    while True:
        length = length_of(backend, log)
        if backend.find(log, key, length) or backend.append(log, length, seal(memory)[1], [key]):
            return "Saved."


def refuse_write(pending: Pending) -> None:
    """A stored run may be about to save a sub-agent's answer. Others would recall it, though nobody asked."""
    pending.fail(outcomes.EffectFailure("unknown", "only `remember` writes to memory"))


def host_query(pending: Pending) -> None:
    query = pending.published.effect
    assert isinstance(query, QueryMemory)

    async def act(call: Call, wait: Wait) -> Report:
        return report_of(call, Done(msgspec.to_builtins(_search(pending.run.backend, query)), {}))

    effect = Effect(pending.effect_id(query.kind), query.kind, effect_class="idempotent-keyed")
    if entry := pending.claims.settle(effect.id, pending.operation_id, lambda _: Job(effect, act)):
        recalls = msgspec.json.decode(entry.value, type=tuple[outcomes.Recall, ...])
        insist(pending.resolve(outcomes.MemoryQueried(recalls)))


def _search(backend: Backend, effect: QueryMemory) -> list[outcomes.Recall]:
    """Those that share the most words with the query, and among equals the newest."""
    notes = stored(backend, MEMORY_PREFIX + effect.binding.binding_id)
    latest = {it.name: (at, it) for at, it in enumerate(notes) if it}
    wanted, kinds = _words(effect.query.text), effect.query.kinds
    ranked = [
        (shared, at, it)
        for at, it in latest.values()
        if (it.kind in kinds or not kinds)
        and ((shared := len(wanted & _words(f"{it.name} {it.content}"))) or not wanted)
    ]
    return [
        outcomes.Recall(str(at), it.name[:MAX_RECALL], it.kind, it.content[:MAX_RECALL])
        for _, at, it in sorted(ranked, reverse=True)[: effect.requested_k]
    ]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
