"""Results that are too large for the model's window: shown in part, and read on a page at a time."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from onceward.agent.hosts.pending import Pending
from onceward.agent.log import batches
from onceward.agent.log.attachments import QUOTE
from onceward.agent.log.wrapping import as_told, newest_first
from onceward.agent.models import ToolSpec
from onceward.kernel.driver.context.memory import BYTES_PER_TOKEN, tokens_of
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.wire.work import Turn
from onceward.runner.functions import ToolError

READ_RESULT = "read_result"
SPEC = ToolSpec(
    READ_RESULT,
    "Read a result or archive that is shown only in part. A long one comes a page at a time.",
    {
        "type": "object",
        "properties": {"call_id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}},
        "required": ["call_id"],
    },
)
LEAST_KEPT = 250  # Tokens of a result that is cut.
_SHARE_OF_THE_WINDOW = 0.4  # Compaction spares the last two turns, so two of these must fit.
_ROOM_FOR_THE_MARK = 1000  # Bytes.


class Wanted(msgspec.Struct):
    call_id: str
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0


def wanted_by(arguments: dict[str, Any]) -> Wanted:
    try:
        return msgspec.convert(arguments, Wanted)
    except msgspec.ValidationError as error:
        raise ToolError(f"Invalid arguments for {READ_RESULT}: {error}") from None


def loads_whole(pending: Pending, arguments: dict[str, Any]) -> bool:
    """Whether the driver can bring it into the context in one piece. Raises `ToolError`."""
    wanted = wanted_by(arguments)
    if pending.past and pending.past.body(wanted.call_id) is not None:
        return False
    if handle := pending.state.handles.get(wanted.call_id):
        fits = int(handle.original_size) <= _room(pending)
        return fits and not wanted.offset and READ_RESULT in pending.state.offered
    if _body(pending, wanted.call_id) is None:
        raise ToolError(f"There is no result {wanted.call_id!r} to read. It may have been archived.")
    return False


def page(pending: Pending, wanted: Wanted) -> str:
    return page_of(pending, _body(pending, wanted.call_id) or "", wanted)


def page_of(pending: Pending, body: str, wanted: Wanted) -> str:
    size = min(
        _room(pending), pending.state.config.payload_policy.inline_threshold_bytes - _ROOM_FOR_THE_MARK
    )
    text = body[wanted.offset : wanted.offset + size].encode()[:size].decode(errors="ignore")
    end = wanted.offset + len(text)
    return text + (_mark(wanted.call_id, end, len(body)) if end < len(body) else "\n[That is the end of it.]")


def fitted(history: Sequence[Entry], room: int) -> list[Entry]:
    """With the longest results cut to one length, so that it takes `room` tokens if it can."""
    excess = sum(tokens_of(it.turn) for it in history) - room
    sizes = sorted((tokens_of(it.turn) for it in history[1:] if _is_a_result(it)), reverse=True)
    kept, longest = LEAST_KEPT, 0
    for count, (size, following) in enumerate(zip(sizes, [*sizes[1:], 0], strict=False), 1):
        longest += size
        if (level := (longest - excess) // count) >= following:
            kept = max(level, LEAST_KEPT)
            break
    return [history[0], *(_cut(as_told(it), kept) if _is_a_result(it) else it for it in history[1:])]


def _is_a_result(entry: Entry) -> bool:
    """Of a tool, a workflow or a load. After the prompt, those are the only long messages."""
    return entry.turn.role != "assistant"


def _cut(entry: Entry, kept: int) -> Entry:
    turn = entry.turn
    if (tokens := tokens_of(turn)) <= kept:
        return entry
    if turn.attachment:
        what = "Its text is" if turn.attachment.name.startswith(QUOTE) else "Its images are"
        content = f"{turn.content}\n[{what} left out, for lack of room.]"
        return _cut(replace(entry, turn=replace(turn, content=content, attachment=None)), kept)
    length = len(turn.content) * kept // tokens
    content = turn.content[:length] + _mark(_reference(turn), length, len(turn.content))
    return replace(entry, turn=replace(turn, content=content))


def _mark(reference: str, offset: int, length: int) -> str:
    how = f'read_result with call_id "{reference}" and offset {offset} reads on'
    return f"\n[Cut at character {offset} of {length}. {how}.]"


def _reference(turn: Turn) -> str:
    """A model may give one id to many calls."""
    return f"result-{sha256(turn.content.encode()).hexdigest()[:12]}"


def _body(pending: Pending, name: str) -> str | None:
    if handle := pending.state.handles.get(name):
        return batches.result_of(pending.run, handle.payload_ref)[0]
    turns = (as_told(it).turn for it in newest_first(pending.state) if _is_a_result(it))
    return next((it.content for it in turns if name in (it.tool_call_id, _reference(it))), None)


def _room(pending: Pending) -> int:
    """In bytes."""
    share = int(pending.definition.max_context_tokens * _SHARE_OF_THE_WINDOW)
    return max(share, LEAST_KEPT) * BYTES_PER_TOKEN
