"""The ladder by which the context makes room."""

from itertools import chain

from onceward.model.content import actions as a
from onceward.model.content.context import observe, publish, weighed, weight
from onceward.model.content.state import BOOK, Archive, Run, Step, Turn, Words

Unit = tuple[Turn, ...]


def rung(size: int, window: int, size_when_compacted: int) -> str:
    """Enforces LADDER-2."""
    if 50 * (size - size_when_compacted) < window or 10 * size < 7 * window:
        return "none"
    if 10 * size < 9 * window:
        return "snip" if 10 * size < 8 * window else "micro"
    if 20 * size < 19 * window:
        return "collapse"
    return "auto" if 50 * size < 49 * window else "renewal"


def units(history: tuple[Turn, ...]) -> list[Unit]:
    """A user's message opens a unit. So does a reply, unless it answers that or only sums up results."""
    spoken = [
        (place, turn)
        for place, turn in enumerate(history)
        if turn.role != "user" or not isinstance(turn.content, Words) or turn.content.opens_a_unit
    ]
    starts = {0}
    for (place, turn), last in zip(spoken, ["", *(turn.role for _, turn in spoken)], strict=False):
        sums_up = last == "tool" and not turn.tool_calls
        if turn.role == "user" or (turn.role == "assistant" and last != "user" and not sums_up):
            starts.add(place)
    cuts = sorted(starts)
    return [history[start:stop] for start, stop in zip(cuts, [*cuts[1:], len(history)], strict=True)]


def mentions(turn: Turn, reference: str) -> bool:
    texts = turn.content.words if isinstance(turn.content, Words) else (turn.content,)
    return reference == turn.tool_call_id or any(reference in text for text in texts)


def old_places(run: Run, found: list[Unit]) -> list[int]:
    """The units that compaction may touch (LADDER-1)."""
    references = [it for it in run.notes.preserved_refs or () if it]
    return [
        place
        for place, unit in enumerate(found[:-2])
        if not any(mentions(turn, it) for turn in unit for it in references)
    ]


def rewrite(run: Run, history: tuple[Turn, ...], by: str) -> Run:
    if history == run.history:
        return run
    run = weighed(observe(run._replace(history=history), "context_compacted", by))
    return run._replace(size_when_compacted=run.size)


def page_out(run: Run, by: str = "auto") -> Run:
    """Remove old units, and hand them to the host if it keeps archives (LADDER-1, LADDER-2, LADDER-3)."""
    found, size = units(run.history), weighed(run).size
    gone = []
    for place in old_places(run, found):
        enough = by == "collapse" and 100 * size <= 65 * run.settings.window
        if not enough and (by == "renewal" or not any(turn.is_error for turn in found[place])):
            gone.append(place)
            size -= sum(map(weight, found[place]))
    run = rewrite(run, tuple(chain(*(unit for place, unit in enumerate(found) if place not in gone))), by)
    if not gone or not run.settings.archives:
        return run
    archive = Archive(tuple(chain(*(found[place] for place in gone))), run.settings.preview_bytes)
    return publish(run, "archive_page_out", handle_id=run.scoped("page-out:0"), payload=archive)


def trim(run: Run, by: str) -> Run:
    """Cut old results short, where that shortens them. Errors and previews stay whole (LADDER-1)."""

    def cut(turn: Turn) -> Turn:
        if turn.role != "tool" or turn.is_error or isinstance(turn.content, Words):
            return turn
        short = turn.content[: 2000 if by == "snip" else 200] + run.settings.trim_mark
        if len(short) >= len(turn.content):
            return turn
        return turn._replace(content=short, tokens=weight(turn) * len(short) // len(turn.content))

    found = units(run.history)
    old = old_places(run, found)
    history = chain(*(map(cut, unit) if place in old else unit for place, unit in enumerate(found)))
    return rewrite(run, tuple(history), by)


def relieve(run: Run) -> Run:
    """Climb to the rung that the size has reached. Only one archive can be on its way (LADDER-2)."""
    reached = rung(weighed(run).size, run.settings.window, run.size_when_compacted)
    if reached == "none":
        return run
    if reached == "snip":
        run = trim(run, "snip")
    elif reached == "micro" or run.awaited("archive_page_out"):
        run = trim(run, "micro")
    else:
        run = page_out(run, reached)
    return run._replace(size_when_compacted=weighed(run).size)


@BOOK.rule(
    "an old unit stays because the task refers to it",
    lambda step: step.observed("context_compacted") and step.before.notes.preserved_refs,
    answers_for=("history",),
)
def compaction_spares(step: Step) -> bool:
    """LADDER-1: Compaction spares the latest unit, preserved references and, short of renewal, errors.

    An agent that loses what it is doing, or what went wrong, does it again.
    """
    rungs, was, now = step.observed("context_compacted"), step.before, step.after
    if not rungs:
        return True
    references = [it for it in now.notes.preserved_refs or () if it]
    spared = [turn for turn in was.history if any(mentions(turn, it) for it in references)]
    errors = [turn for turn in was.history if turn.is_error and ("renewal",) not in rungs]
    return all(turn in now.history for turn in (*spared, *errors, was.history[-1]))


@BOOK.rule(
    "a collapse stops at its target",
    lambda step: ("collapse",) in step.observed("context_compacted") and len(units(step.after.history)) > 3,
    on=(a.Results,),
    answers_for=("size_when_compacted",),
)
def pressure_picks_the_rung(step: Step) -> bool:
    """LADDER-2: Results are trimmed from 70% of the window, and units leave from 90%, as few as will do.

    Each rung loses more than the one below, so none is taken before it is needed.
    """
    rungs, window = step.observed("context_compacted"), step.before.settings.window
    if not rungs:
        return True
    added = sum(weight(Turn("tool", it.text, it.tokens)) for it in step.action.results if it.preview is None)
    percent = {"snip": 70, "micro": 80, "collapse": 90, "auto": 95, "renewal": 98}[rungs[0][0]]
    archive = step.published("archive_page_out")
    if archive and percent == 90:
        last = sum(map(weight, units(archive.payload.turns)[-1]))
        return step.after.size + last > 0.65 * window and 100 * (step.before.size + added) >= 90 * window
    return 100 * (step.before.size + added) >= percent * window


@BOOK.rule(
    "an archive skips a unit that stays",
    lambda step: (
        (archive := step.published("archive_page_out"))
        and step.before.history[: len(archive.payload.turns)] != archive.payload.turns
    ),
    on=(a.Compact, a.Overflow),
    answers_for=("payload", "handle_id"),
)
def nothing_is_lost(step: Step) -> bool:
    """LADDER-3: An archive holds exactly what left the history, in order, under its own digest and size.

    It is the only copy that the agent can read back.
    """
    archive, was = step.published("archive_page_out"), step.before.history
    if archive is None:
        return not step.before.settings.archives or step.after.history[: len(was)] == was
    left, stayed = archive.payload.turns, step.after.history
    rest = iter(was)
    return sorted(map(repr, left + stayed)) == sorted(map(repr, was)) and all(it in rest for it in left)
