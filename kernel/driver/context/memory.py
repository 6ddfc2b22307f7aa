"""Writing to the context: messages, standing facts, task notes and signals."""

from collections.abc import Iterable

from msgspec.structs import replace

from onceward.kernel.digests import canonical
from onceward.kernel.driver.configuration import stated
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.state import Entry, Fact
from onceward.kernel.driver.wire.work import Attachment, KnowledgeEntry, Message, TaskUpdate, Turn

BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    return max(1, len(text.encode()) // BYTES_PER_TOKEN)


def tokens_of(message: Message) -> int:
    attached = message.attachment.tokens if message.attachment else 0
    if message.tokens is not None:
        return message.tokens + attached
    calls = len(canonical(message.tool_calls)) // BYTES_PER_TOKEN if message.tool_calls else 0
    return estimate_tokens(message.content) + calls + attached


def append(draft: Draft, turn: Turn) -> None:
    draft.history.added.append(Entry(turn))
    _grow(draft, tokens_of(turn))


def answer(
    draft: Draft,
    call_id: str,
    text: str,
    *,
    is_error: bool,
    tokens: int | None = None,
    attachment: Attachment | None = None,
) -> None:
    append(draft, Turn("tool", text, tokens, call_id, attachment=attachment, is_error=is_error))


def tell(draft: Draft, text: str, *, aside: bool = True) -> None:
    """Have the next provider call show this. A workflow root makes none, so it keeps nothing."""
    if draft.root_kind == "agent":
        draft.inbox.added.append(Entry(Turn("user", text), aside))


def deliver_inbox(draft: Draft) -> None:
    if draft.inbox.kept or draft.inbox.added:
        entries = draft.inbox.entries()
        draft.inbox.replace_all([])
        draft.history.added += entries
        _grow(draft, sum(tokens_of(entry.turn) for entry in entries))


def enter_signal(draft: Draft, text: str) -> None:
    tell(draft, text)
    draft.progress = replace(draft.progress, signal_unseen=True)


def enter_queued_signals(draft: Draft) -> None:
    for text in draft.queued_signals:
        enter_signal(draft, text)
    draft.queued_signals = ()


def update_task(draft: Draft, update: TaskUpdate) -> None:
    draft.brief = replace(draft.brief, notes=replace(draft.brief.notes, **stated(update)))


def add_knowledge(draft: Draft, entries: Iterable[KnowledgeEntry]) -> None:
    for entry in entries:
        key = None if entry.key is None else knowledge_key(entry.key)
        put_fact(draft, key, entry.content, entry.tokens, pinned=entry.pinned)


def knowledge_key(key: str) -> str:
    return f"knowledge:{key}"


def put_fact(draft: Draft, key: str | None, text: str, tokens: int | None, *, pinned: bool = False) -> None:
    order = draft.progress.facts_added
    key = key or f"unnamed:{order}"
    drop_fact(draft, key)
    fact = Fact(order, text, estimate_tokens(text) if tokens is None else tokens, pinned)
    draft.facts.put(key, fact)
    draft.progress = replace(draft.progress, facts_added=order + 1)
    _grow(draft, fact.tokens)


def drop_fact(draft: Draft, key: str) -> None:
    if (fact := draft.facts.now.get(key)) is not None:
        draft.facts.put(key, None)
        _grow(draft, -fact.tokens)


def _grow(draft: Draft, tokens: int) -> None:
    draft.progress = replace(draft.progress, context_tokens=draft.progress.context_tokens + tokens)
