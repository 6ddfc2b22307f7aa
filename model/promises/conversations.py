"""The runs of a thread take turns, are told the truth about each other, and keep no copies."""

from collections.abc import Iterator
from itertools import permutations

from onceward.model.promises.book import AGENTS, Breaches, promise
from onceward.model.promises.calls import is_twin
from onceward.model.promises.ledger import NEVER, Attempt, Call, Ledger, Said


def _pairs(ledger: Ledger) -> Iterator[tuple[Said, Said]]:
    return ((one, other) for one, other in permutations(ledger.said, 2) if one.thread == other.thread)


def _first_asked(said: Said) -> int:
    return said.askings[0].entered if said.askings else NEVER


def _stopped(said: Said) -> int:
    """From when it may have been cancelled, or erased."""
    return min([said.erasing, *(it.given for it in said.run.ordered("cancel"))])


def _answered(said: Said) -> int:
    return min((it.left for it in said.askings if it.how == "returned" and not it.offered), default=NEVER)


@promise(
    AGENTS,
    "a message is queued behind another, and a worker is killed",
    lambda ledger: ledger.suffered("kill") and any(it.was_queued and it.askings for it in ledger.said),
)
def runs_take_turns(ledger: Ledger) -> Breaches:
    """TALK-1: A thread's next run starts only when the one before has ended and its tools have stopped. A
    message that was taken before another was sent is answered first.

    Two runs at once would each answer without knowing what the other has done.
    """
    for one, other in _pairs(ledger):
        began = _first_asked(other)
        if began < _stopped(one) and began < _stopped(other):
            if _first_asked(one) < began < _answered(one):
                yield began, f"{other.run.id} began before {one.run.id} had ended"
            if one.taken < other.sent and began < _first_asked(one):
                yield began, f"{other.run.id} went before {one.run.id}, which had been taken first"
        for it in (it for call in one.run.calls for it in call.attempts):
            if it.runs_at(began) and began < _stopped(other):
                yield began, f"{other.run.id} began while a tool of {one.run.id} was running"


@promise(
    AGENTS,
    "a model is shown a call of a run that was cancelled with that call in doubt",
    lambda ledger: any(
        one.run.ordered("cancel")
        and _first_asked(one) < _first_asked(other) < NEVER
        and any(it.acted and not it.is_recorded for call in one.run.calls for it in call.attempts)
        for one, other in _pairs(ledger)
    ),
)
def the_history_is_whole_and_true(ledger: Ledger) -> Breaches:
    """TALK-2: A model is shown each earlier message of its thread once, in order, with its calls and its
    answer, or is told that the oldest were archived. Each call has a true result. No other thread's is shown.
    `runs.thread` gives the same messages and answers.

    A model that is told that a refund did not happen will make it again.
    """
    for said in ledger.said:
        for asking in said.askings:
            for problem in _wrong_with(ledger, said, asking):
                yield asking.entered, f"the model of {said.run.id} {problem}"
    for thread, exchanges in ledger.threads.items():
        answered = [it for it in ledger.said if it.thread == thread and _stopped(it) == NEVER and it.askings]
        owed = [(it.text, it.answer) for it in sorted(answered, key=_first_asked)]
        if [it for it in exchanges if it[0] in dict(owed)] != owed:
            yield NEVER, f"a thread was read back as {exchanges!r:.200}"


def _was_withdrawn(ledger: Ledger, said: Said) -> bool:
    """It was cancelled while another had the turn."""
    return any(
        _first_asked(one) < order.given and order.accepted < _answered(one) < _stopped(one)
        for one, other in _pairs(ledger)
        for order in other.run.ordered("cancel")
        if other is said and not said.askings
    )


def _wrong_with(ledger: Ledger, said: Said, asking: Attempt) -> Iterator[str]:
    texts = [it.content for it in asking.given]
    shown = [it for text in texts for it in ledger.said if it.text == text]
    if shown[-1:] != [said] or len(set(shown)) < len(shown) or any(it.thread != said.thread for it in shown):
        yield f"was shown the messages of {', '.join(it.run.id for it in shown)}"
    for it in (it for it in shown if _was_withdrawn(ledger, it)):
        yield f"was shown {it.run.id}, which was cancelled while it was queued"
    moments = [_answered(it) for it in shown if _answered(it) < _stopped(it)]
    if moments != sorted(moments):
        yield "was shown its thread out of order"
    if [call.id for it in asking.given for call in it.tool_calls] != [
        it.tool_call_id for it in asking.given if it.role == "tool"
    ]:
        yield "was shown a call without its result"
    oldest = _first_asked(shown[0]) if shown and "archived" in texts[0] else 0
    for it in ledger.said:
        is_earlier = it.thread == said.thread and oldest <= _answered(it) < _first_asked(said)
        is_owed = is_earlier and asking.entered < min(_stopped(it), _stopped(said))
        if is_owed and not (it in shown and it.answer in texts):
            yield f"was not shown all of {it.run.id}"
    for result in (it for it in asking.given if it.role == "tool"):
        for call in (it for it in ledger.calls if it.id == result.tool_call_id):
            if not _is_true_of(ledger, call, result.content, result.is_error, asking):
                yield f"was told of {call.name}: {result.content!r:.100}"


def _is_true_of(ledger: Ledger, call: Call, told: str, is_error: bool, asking: Attempt) -> bool:
    if not is_error:
        is_a_repeat = any(is_twin(it, call) and it.has_acted for it in ledger.calls)
        return call.has_acted or (is_a_repeat and "Not run again" in told)
    if "unknown" in told:
        stored = [it.left for it in call.attempts if it.is_recorded] + [it.accepted for it in call.rulings]
        is_the_last = not any(it.entered > min(stored, default=NEVER) for it in call.attempts)
        known = min([call.seen_finished, *(it.accepted for it in call.rulings)])
        return not (is_the_last and known < asking.job.began)
    return not call.has_acted


@promise(
    AGENTS,
    "a later message's model asks for an irreversible call that has run",
    lambda ledger: any(
        is_twin(first, second) and first.has_acted and not second.attempts
        for one, other in _pairs(ledger)
        for first in one.run.calls
        for second in other.run.calls
    ),
)
def a_thread_repeats_nothing(ledger: Ledger) -> Breaches:
    """TALK-3: Of a thread's calls of one tool with the same arguments, one acts, unless a person approved a
    call that was marked as a repeat. That holds after a cancel, and after the first run has been erased.

    "Did my refund go through?" must not pay it again.
    """
    for one, other in _pairs(ledger):
        for first, second in ((first, second) for first in one.run.calls for second in other.run.calls):
            if is_twin(first, second) and first.has_acted and second.has_acted:
                moment = second.attempts[-1].entered
                is_meant = any(it.is_yes and it.is_of_a_repeat for it in second.answers)
                if first.attempts[0].entered < second.attempts[0].entered and not is_meant:
                    yield moment, f"{second.name} repeats {first.name}, and both acted"


def marks_of(said: Said) -> list[str]:
    return [said.text, said.answer, *(it.mark for it in said.run.calls)]


@promise(
    AGENTS,
    "a thread goes on after one of its runs has been erased",
    lambda ledger: any(
        one.askings and one.erased < other.sent and other.askings for one, other in _pairs(ledger)
    ),
)
def text_is_kept_in_one_place(ledger: Ledger) -> Breaches:
    """TALK-4: A run's text is stored in that run alone, even if a later one reads it or repeats its call.
    Once it is erased no model is shown it, and once its thread is erased no log holds that thread's id.

    Whoever erases a customer's message has no way to find copies of it.
    """
    for said in ledger.said:
        for log in said.copies:
            yield NEVER, f"{log} holds a copy of the text of {said.run.id}"
        for other in ledger.said:
            for asking in (it for it in other.askings if said.erased < it.job.began):
                if any(mark in it.content for it in asking.given for mark in marks_of(said)):
                    yield asking.entered, f"the model of {other.run.id} was shown {said.run.id}, once erased"
