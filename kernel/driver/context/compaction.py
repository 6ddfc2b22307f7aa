"""The compaction ladder. History leaves in whole units, so a call never parts from its result."""

from collections.abc import Sequence

from msgspec.structs import replace

from onceward.kernel.digests import canonical, sha256_text
from onceward.kernel.driver.context.memory import tokens_of
from onceward.kernel.driver.decisions import Rung, pressure_rung
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.wire.steps import ArchivedPayload, ArchivePageOut
from onceward.kernel.driver.wire.work import Role, Turn

Unit = list[Entry]

RECENT_UNITS = 2
COLLAPSE_TARGET_PERCENT = 65
CHARACTERS_KEPT: dict[Rung, int] = {"snip": 2000, "micro": 200}
TRIM_MARK = "\n[The rest of this result was trimmed.]"


def relieve_pressure(draft: Draft) -> bool:
    """Climb to the rung that the estimate has reached. True if that published an archive."""
    progress, window = draft.progress, draft.config.execution_policy.max_context_tokens
    rung = pressure_rung(progress.context_tokens, window, progress.tokens_after_compaction)
    if rung == "none":
        return False
    archive_pending = any(isinstance(effect, ArchivePageOut) for effect in draft.outstanding())
    published = False
    if rung in CHARACTERS_KEPT or archive_pending:
        _trim_results(draft, rung if rung in CHARACTERS_KEPT else "micro")
    else:
        published = page_out(draft, rung)
    draft.progress = replace(draft.progress, tokens_after_compaction=draft.progress.context_tokens)
    return published


def can_page_out(draft: Draft) -> bool:
    return bool(_choose(draft, _units(draft), "auto"))


def page_out(draft: Draft, rung: Rung = "auto") -> bool:
    """Remove old units. True if that published an archive, which takes a host that supports one.

    Enforces CONTEXT-1.
    """
    units = _units(draft)
    chosen = _choose(draft, units, rung)
    if not chosen:
        return False
    kept = [entry for index, unit in enumerate(units) if index not in chosen for entry in unit]
    removed = [entry for index in sorted(chosen) for entry in units[index]]
    _rewrite(draft, kept, _tokens(removed), f"{rung}: removed {len(removed)} messages")
    if not draft.supports("archive_page_out"):
        return False
    body = canonical([entry.turn for entry in removed])
    preview = body[: draft.config.payload_policy.preview_bytes].decode(errors="ignore")
    payload = ArchivedPayload(body.decode(), sha256_text(body), str(len(body)), preview)
    draft.effects.append(ArchivePageOut(draft.scoped_id("page-out:0"), payload))
    return True


def _units(draft: Draft) -> list[Unit]:
    """A unit is a reply, the user message before it, its results, and a plain answer to those."""
    units: list[Unit] = []
    previous: Role | None = None
    for entry in draft.history.entries():
        role = None if entry.aside else entry.turn.role
        continues = previous == "user" or (previous == "tool" and not entry.turn.tool_calls)
        if not units or role == "user" or (role == "assistant" and not continues):
            units.append([])
        previous = role or previous
        units[-1].append(entry)
    return units


def _choose(draft: Draft, units: Sequence[Unit], rung: Rung) -> set[int]:
    """Only the last unit can hold unanswered calls, so sparing the recent ones spares unfinished work."""
    window = draft.config.execution_policy.max_context_tokens
    excess = draft.progress.context_tokens - window * COLLAPSE_TARGET_PERCENT // 100
    chosen: set[int] = set()
    for index, unit in enumerate(units[:-RECENT_UNITS]):
        if rung == "collapse" and excess <= 0:
            break
        holds_error = any(entry.turn.is_error for entry in unit)
        if not _is_preserved(draft, unit) and (rung == "renewal" or not holds_error):
            chosen.add(index)
            excess -= _tokens(unit)
    return chosen


def _is_preserved(draft: Draft, unit: Unit) -> bool:
    return any(
        reference == entry.turn.tool_call_id or reference in entry.turn.content
        for reference in draft.brief.notes.preserved_refs or ()
        if reference
        for entry in unit
    )


def _trim_results(draft: Draft, rung: Rung) -> None:
    units, length, freed = _units(draft), CHARACTERS_KEPT[rung], 0
    for unit in units[:-RECENT_UNITS]:
        places = [place for place, entry in enumerate(unit) if _can_be_trimmed(draft, entry.turn, length)]
        if places and not _is_preserved(draft, unit):
            for place in places:
                trimmed = _trimmed(unit[place].turn, length)
                freed += tokens_of(unit[place].turn) - tokens_of(trimmed)
                unit[place] = Entry(trimmed)
    if freed:
        entries = [entry for unit in units for entry in unit]
        _rewrite(draft, entries, freed, f"{rung}: trimmed old results by about {freed} tokens")


def _can_be_trimmed(draft: Draft, turn: Turn, length: int) -> bool:
    if turn.role != "tool" or not (turn.attachment or _is_longer(turn, length)):
        return False
    is_preview = (turn.tool_call_id or "") in draft.handles.now
    return not turn.is_error and not is_preview


def _is_longer(turn: Turn, length: int) -> bool:
    return len(turn.content) > length + len(TRIM_MARK)


def _trimmed(turn: Turn, length: int) -> Turn:
    if turn.attachment:
        turn = replace(turn, content=turn.content + TRIM_MARK, attachment=None)
    if not _is_longer(turn, length):
        return turn
    content = turn.content[:length] + TRIM_MARK
    return replace(turn, content=content, tokens=tokens_of(turn) * len(content) // len(turn.content))


def _rewrite(draft: Draft, entries: list[Entry], freed: int, note: str) -> None:
    draft.history.replace_all(entries)
    tokens = draft.progress.context_tokens - freed
    draft.progress = replace(draft.progress, context_tokens=tokens, tokens_after_compaction=tokens)
    draft.observe("context_compacted", note)


def _tokens(entries: Sequence[Entry]) -> int:
    return sum(tokens_of(entry.turn) for entry in entries)
