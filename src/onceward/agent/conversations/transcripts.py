"""What one earlier run adds to a thread's history, read from that run's own log (TALK-2).

A model reads on with `read_result`, under names such as `earlier-3` for the whole of the third exchange,
`earlier-3/5` for one of its messages, and `earlier-3/main:4:call0` for a body that its context did not hold.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from onceward.agent.hosts import children
from onceward.agent.log import attachments, batches
from onceward.agent.log.attachments import Attached
from onceward.agent.log.notes import Ruling
from onceward.agent.log.transaction import ROOT, RunTransaction, child_id
from onceward.agent.log.wrapping import as_asked, as_told
from onceward.agent.operating import status
from onceward.agent.outcomes import CallStatus, Outcome, ending
from onceward.kernel.driver import OperationState
from onceward.kernel.driver.context.compaction import CHARACTERS_KEPT
from onceward.kernel.driver.context.memory import BYTES_PER_TOKEN, tokens_of
from onceward.kernel.driver.state import Entry
from onceward.kernel.driver.wire.work import Turn

EARLIER = "earlier-"
_UNKNOWN = "Outcome unknown: the run was cancelled, and this call may or may not have happened."
_HOW_TO_READ = re.compile(r'(read_result with call_id ")(?!earlier-|result-)(\S+)(" [^\n]*\])\Z')
_A_BODY = re.compile(r"main[\d.]*:\d+:(call\d+|archive_page_out)")
_LONGEST_MARK = 100
_MOST_CALLS_TOLD = 100
_LONGEST_LATE_RESULT = 50_000


class Form(NamedTuple):
    entries: Sequence[Entry]
    tokens: int


class Transcript(NamedTuple):
    forms: tuple[Form, ...]  # Whole, and then with its results trimmed as each rung of compaction does.
    attached: Mapping[str, Attached]
    is_settled: bool = True  # Otherwise a late result, or a person, may yet change it.
    has_bodies: bool = False  # Even its whole form leaves something to `read_result`.
    size: int = 0  # About how many bytes of memory it takes.


def notice(text: str) -> Entry:
    return Entry(Turn("user", f"[{text}]"), aside=True)


def form_of(entries: Sequence[Entry]) -> Form:
    return Form(entries, sum(tokens_of(it.turn) for it in entries))


ERASED = Transcript((form_of([notice("A part of this conversation has been erased here.")]),) * 3, {})


def transcript_of(run: RunTransaction, turn: int) -> Transcript:
    state, name = run.state(ROOT), f"{EARLIER}{turn}"
    entries, is_settled = list(map(as_told, state.history)), True
    if ending(run, ROOT).state != "completed":
        outcome = status.outcome(run)
        entries = [*_with_late_results(entries, outcome, name), _how_it_ended(run, outcome)]
        is_settled = not (outcome.unknown or outcome.in_flight)
    if entries[0].turn.content != state.brief.goal:  # It was paged out.
        entries.insert(0, Entry(Turn("user", state.brief.goal, attachment=state.brief.attachment)))
    entries = [*_with_lasting_names(entries, state, name)][::-1]
    trimmed = (
        [entries[0], *(_trimmed_to(kept, it, f"{name}/{at}") for at, it in enumerate(entries[1:], 1))]
        for kept in CHARACTERS_KEPT.values()
    )
    forms, attached = tuple(map(form_of, (entries, *trimmed))), attachments.load(run, state)
    images = sum(len(data) for it in attached.values() for data, _ in it.images)
    return Transcript(
        forms,
        attached,
        is_settled,
        any(f'"{EARLIER}' in it.turn.content for it in entries),
        forms[0].tokens * BYTES_PER_TOKEN + images + 1000 * len(entries),
    )


def _trimmed_to(kept: int, entry: Entry, name: str) -> Entry:
    """A result loses its images and the end of its text."""
    turn = entry.turn
    if turn.role == "assistant" or (len(turn.content) <= kept + _LONGEST_MARK and not turn.attachment):
        return entry
    return Entry(replace(turn, content=cut(turn.content, kept, name), tokens=None, attachment=None))


def cut(text: str, kept: int, name: str) -> str:
    return f'{text[:kept]}\n[The rest was trimmed. read_result with call_id "{name}" gives all of its text.]'


def body(run: RunTransaction, turn: int, part: str) -> str | None:
    if _A_BODY.fullmatch(part):
        if late := [it for it in status.outcome(run).calls if status.effect_of(it) == part]:
            return _as_known_now(late[0])[0]
        return batches.result_of(run, part)[0] if run.entry(part) else None
    entries = transcript_of(run, turn).forms[0].entries
    if not part:
        return "\n\n".join(_as_text(it.turn) for it in entries)
    return {str(at): it.turn.content for at, it in enumerate(entries)}.get(part)


def _as_text(turn: Turn) -> str:
    calls = [f"calls {it.name} {_json(it.arguments)}" for it in map(as_asked, turn.tool_calls)]
    return f"{turn.role}: " + "\n".join(filter(None, [turn.content, *calls]))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _with_late_results(entries: list[Entry], outcome: Outcome, name: str) -> list[Entry]:
    """A cancel answered the open calls with what was known then."""
    interrupted = {it.call_id: it for it in outcome.calls if it.agent == ROOT}
    for at in reversed(range(len(entries))):
        turn = entries[at].turn
        call = interrupted.pop(turn.tool_call_id or "", None)
        if call and turn.content.endswith(batches.CUT_SHORT):
            text, is_error = _as_known_now(call)
            edit = turn.content.removesuffix(batches.CUT_SHORT)  # What a person changed, if anything.
            text = edit + text.removeprefix(edit)
            if len(text) > _LONGEST_LATE_RESULT and call.state == "completed":
                text = cut(text, _LONGEST_LATE_RESULT, f"{name}/{status.effect_of(call)}")
            entries[at] = Entry(replace(turn, content=text, is_error=is_error))
    return entries


def _as_known_now(call: CallStatus) -> tuple[str, bool]:
    if call.state in ("unknown", "running"):
        return _UNKNOWN, True
    if call.state == "not-started":
        return "It did not happen: the run was cancelled.", True
    return call.result or batches.NO_RESULT, call.state != "completed"


def _with_lasting_names(entries: list[Entry], state: OperationState, name: str) -> Iterator[Entry]:
    """The newest first. A call's id stands for a body only within its run, and only for its latest."""
    handles = dict(state.handles.items())
    for entry in reversed(entries):
        turn = entry.turn
        if (turn.role == "tool" or entry.aside) and (found := _HOW_TO_READ.search(turn.content)):
            handle = handles.get(found[2]) if "offset" in found[3] else handles.pop(found[2], None)
            lasting = f"{name}/{handle.payload_ref}" if handle else name
            content = turn.content[: found.start(2)] + lasting + found[3]
            yield replace(entry, turn=replace(turn, content=content))
        elif turn.attachment and turn.attachment.name.startswith(attachments.QUOTE):
            yield replace(entry, turn=replace(turn, attachment=None))  # Its text names what it quoted.
        else:
            yield entry


def _how_it_ended(run: RunTransaction, outcome: Outcome) -> Entry:
    lines = [f"The work on that message ended unfinished ({outcome.code})."]
    operations = [child_id(ROOT, it) for it in range(run.state(ROOT).progress.next_node)]
    if done := list(children.calls_made(run, operations) if operations else ()):
        lines += [f"Its sub-agents had made {len(done)} calls that cannot be taken back:"]
        lines += done[-_MOST_CALLS_TOLD:]
    for call in (it for it in outcome.calls if it.agent != ROOT):
        if call.state in ("unknown", "running") or run.noted(status.ruling_key(call.id), Ruling):
            lines.append(f"A sub-agent's {call.tool} {_json(call.arguments)}: {_as_known_now(call)[0]}")
    return notice("\n".join(lines))
