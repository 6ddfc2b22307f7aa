"""Fits a thread's earlier exchanges into a model's window, on the ladder that compacts a run's history.

Results are trimmed, and then the oldest exchanges leave, whole. Nothing is stored: the same exchanges and the
same room give the same history.
"""

from collections.abc import Callable, Sequence

from onceward.agent.conversations.transcripts import EARLIER, ERASED, Form, Transcript, cut, form_of, notice
from onceward.agent.hosts.past import Earlier
from onceward.kernel.driver.context.memory import BYTES_PER_TOKEN
from onceward.kernel.driver.decisions import RUNG_PERCENT
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.wire.work import Turn

_CEILINGS = [dict(RUNG_PERCENT)[it] for it in ("snip", "micro", "collapse")]  # Percent, for each form.
_ROOM_FOR_NOTICES = 100  # Tokens.


def recent(exchange: Callable[[int], Transcript], count: int, window: int) -> list[Transcript]:
    """The newest first: the last, and all before it that can fit."""
    found, size = list[Transcript](), 0
    for turn in range(count, 0, -1):
        size += (it := exchange(turn)).forms[-1].tokens
        if found and size > window:
            break
        found.append(it)
    return found


def fitted(newest_first: Sequence[Transcript], count: int, window: int, own: int) -> Earlier:
    """`count` is how many exchanges there have been, and `own` is the size of the run's own history."""
    rooms = [window * it // 100 - own - _ROOM_FOR_NOTICES for it in _CEILINGS]
    shown = list(zip(newest_first, _forms(newest_first, count, rooms), strict=False))
    parts = [
        (form.entries, it.attached)
        for at, (it, form) in enumerate(shown)
        if not (it is ERASED and at and shown[at - 1][0] is ERASED)
    ]
    if left := count - len(shown):
        how = f'read_result with call_id "{EARLIER}1" to "{EARLIER}{left}" loads each'
        parts.append(([notice(f"The first {left} exchanges of this conversation were archived. {how}.")], {}))
    is_whole = not left and all(form.tokens == it.forms[0].tokens and not it.has_bodies for it, form in shown)
    return Earlier(parts[::-1], sum(form.tokens for _, form in shown), is_whole)


def _forms(newest_first: Sequence[Transcript], count: int, rooms: Sequence[int]) -> list[Form]:
    """Of as many as are shown. The newest is spared, unless it would leave the others too little."""
    if not count or rooms[-1] <= 0:
        return []
    newest, *older = newest_first
    if len(newest_first) == count and sum(it.forms[0].tokens for it in newest_first) <= rooms[0]:
        return [it.forms[0] for it in newest_first]
    share = rooms[-1] * 2 // 3 if older else rooms[-1]
    first = next((it for it in newest.forms if it.tokens <= share), newest.forms[-1])
    if first.tokens > rooms[-1]:
        return [_outline(newest, count, rooms[-1])]
    kept = _that_fit(older, count - 1, rooms[-1] - first.tokens)
    is_roomy = len(kept) == count - 1 and first.tokens + sum(it.forms[1].tokens for it in kept) <= rooms[1]
    return [first, *(it.forms[1 if is_roomy else 2] for it in kept)]


def _that_fit(newest_first: Sequence[Transcript], count: int, room: int) -> Sequence[Transcript]:
    """Several leave at once, so that what a provider has cached stays the history's start for a while."""
    fitting = 0
    for it in newest_first:
        if (room := room - it.forms[-1].tokens) < 0:
            break
        fitting += 1
    stride = 1 << max((fitting // 4).bit_length() - 1, 0)
    return newest_first[: fitting - (fitting - count) % stride]


def _outline(exchange: Transcript, turn: int, room: int) -> Form:
    """Of one that is too long by itself: the beginnings of its prompt and of its last words."""
    entries, kept = exchange.forms[0].entries, room * BYTES_PER_TOKEN // 4
    ends = [it.turn for it in (entries[0], *entries[1:][-1:]) if it.turn.role != "tool"]
    texts = [Turn(it.role, cut(it.content, kept, f"{EARLIER}{turn}")) for it in ends]
    return form_of(list(map(Entry, texts)))
