"""What a model is shown is true, whole, its own, and holds no secret."""

from collections.abc import Iterator, Sequence
from typing import Any

from onceward.model.promises.approvals import follows_a_denial
from onceward.model.promises.book import AGENTS, BOTH, Breaches, promise
from onceward.model.promises.calls import is_twin
from onceward.model.promises.ledger import SECRET, Attempt, Call, Ledger, Turn

FUSE_REFUSES, FUSE_ENDS = 5, 8
HEAD = 200  # Characters of a result that no cut or preview leaves out.
WHOLE = 50 * 1024  # Bytes from which a result is shown as a preview.
ROOMY = 100_000  # A window that no episode fills.


def refusal_of(call: Call) -> str:
    """What its `ToolError` says."""
    return f"{call.name} is refused."


def reason_against(call: Call) -> str:
    return f"{call.name} is not wanted."


def streak(turn: Turn) -> int:
    """How many replies in a row have asked for these calls, and learnt nothing new."""

    def batch(it: Turn) -> object:
        return [(call.tool, call.arguments, call.is_stale) for call in it.calls]

    is_stale = turn.calls and all(it.is_stale for it in turn.calls)
    return 1 + streak(turn.before) if is_stale and turn.before and batch(turn.before) == batch(turn) else 1


def is_compacted(turn: Turn) -> bool:
    mishaps = {it.mishap for each in turn.conversation.turns[: turn.number + 1] for it in each.askings}
    return "overflow" in mishaps or turn.conversation.run.settings["max_context_tokens"] < ROOMY


def since(turn: Turn, messages: Sequence[Any]) -> Sequence[Any]:
    """That reply, and the messages after it."""
    places = [at for at, it in enumerate(messages) if it.role == "assistant" and it.content == turn.text]
    return list(messages[places[-1] :]) if places else []


def _results(turn: Turn, asking: Attempt) -> Iterator[tuple[Call, list[Any]]]:
    if messages := since(turn, asking.given):
        ends = [at for at, it in enumerate(messages) if at and it.role == "assistant"]
        results = [it for it in messages[: min(ends, default=None)] if it.role == "tool"]
        ids = [it.id for it in messages[0].tool_calls] + [None] * len(turn.calls)
        for call, call_id in zip(turn.calls, ids, strict=False):
            yield call, [it for it in results if it.tool_call_id == call_id]


def _tells_of(call: Call, text: str, *, exactly: bool = False) -> bool:
    """Whether the call happened, and this is its result."""
    true = [it.seen for it in call.rulings if it.is_yes]
    true += [call.result] * any(it.how == "returned" for it in call.attempts)
    is_whole = exactly and len(call.result.encode()) < WHOLE
    return any(it is None or (text == it if is_whole else it[:HEAD] in text) for it in true)


def _is_true(call: Call, turn: Turn, asking: Attempt, message: Any) -> bool:
    text, ends = message.content, {it.how for it in call.attempts}
    is_exact = turn.after is not None and not is_compacted(turn.after)
    if streak(turn) >= FUSE_REFUSES and is_exact:
        return bool(message.is_error) and not call.attempts
    if not message.is_error:
        twins = [it for it in call.run.calls if is_twin(call, it) and not (call.has_acted or call.answers)]
        return _tells_of(call, text, exactly=is_exact) or any(_tells_of(it, text) for it in twins)
    if call.effect_class == "pure" and "raised" in ends:
        return True
    if call.has_acted and call.effect_class != "pure":
        return False
    if "refused" in ends and refusal_of(call) in text:
        return True
    if call.is_denied:
        return any(reason_against(call) in it.content for it in since(turn, asking.given))
    return not call.is_valid or follows_a_denial(call) or streak(turn) >= FUSE_REFUSES


@promise(
    AGENTS,
    "a call's result comes from a person's ruling",
    lambda ledger: any(
        it.is_yes and call.turn and call.turn.after for call in ledger.calls for it in call.rulings
    ),
)
def results_are_true(ledger: Ledger) -> Breaches:
    """SHOWN-1: The model gets one result for each call, and a true one: what the tool returned, what a person
    ruled, the first result of a repeat, or an error if nothing happened. Every valid call runs, unless it is
    denied, skipped after a denial, a repeat, or the fifth in a row to bring nothing new.

    A model that is told of a failure asks again, and one that is told of a success tells the customer.
    """
    for turn in ledger.turns:
        for asking in turn.after.askings if turn.after else ():
            for call, results in _results(turn, asking):
                if len(results) != 1:
                    yield asking.entered, f"the model got {len(results)} results for {call.name}"
                elif not _is_true(call, turn, asking, results[0]):
                    told = "the error" if results[0].is_error else "the result"
                    yield asking.entered, f"for {call.name} the model got {told} {results[0].content!r:.160}"


def _flaws(turn: Turn, asking: Attempt) -> Iterator[str]:
    conversation, messages = turn.conversation, asking.given
    settings, earlier = conversation.run.settings, conversation.turns[: turn.number]
    if (messages[0].role, messages[0].content) != ("system", settings["instructions"]):
        yield "lacks its instructions"
    if not any(it.role == "user" and conversation.goal in it.content for it in messages):
        yield "lacks its prompt"
    replies = [it.content for it in messages if it.role == "assistant" and it.content]
    kept = [it for it in earlier if it.text in replies or it is turn.before or not is_compacted(turn)]
    if replies != [it.text for it in kept]:
        yield "does not hold its earlier replies, in their order"
    open_calls: list[str] = []
    for it in messages:
        if it.role == "tool" and it.tool_call_id in open_calls:
            open_calls.remove(it.tool_call_id)
        elif it.role == "tool" or open_calls:
            yield "parts a call from its result"
        open_calls += [call.id for call in it.tool_calls]
    if open_calls:
        yield "has a call without a result"
    if sum(len(it.content.encode()) for it in messages) > 4 * settings["max_context_tokens"]:
        yield "is larger than the window"
    for each in earlier[:-1] if not is_compacted(turn) else ():
        if each.after and list(_results(each, asking)) != list(_results(each, each.after.askings[-1])):
            yield "has changed an earlier result"


@promise(
    AGENTS,
    "old turns have been paged out",
    lambda ledger: any(
        turn.number and not since(turn.conversation.turns[0], it.given)
        for turn in ledger.turns
        for it in turn.askings
    ),
)
def requests_hold_the_history(ledger: Ledger) -> Breaches:
    """SHOWN-2: A request holds the instructions, the prompt and the conversation's own history, in order and
    within the window. Turns are left out only to fit, never the last, and a call leaves with its result.

    A provider refuses a call without its result, and a model that has lost its task makes one up.
    """
    for turn in ledger.turns:
        for asking in turn.askings:
            for flaw in _flaws(turn, asking):
                yield asking.entered, f"a request of {turn.conversation.name} {flaw}"


@promise(
    AGENTS,
    "a model reads a long result back",
    lambda ledger: any(it.kind == "read" and it.must_show and it.after for it in ledger.turns),
)
def reads_bring_it_back(ledger: Ledger) -> Breaches:
    """SHOWN-3: `read_result` gives the part that was asked for. `memory` gives the latest that was remembered
    under a name in that memory, and nothing else.

    What was left out of a request is otherwise lost, and one customer's notes must not reach another.
    """
    for turn in ledger.turns:
        for asking in turn.after.askings if turn.after else ():
            shown = "\n".join(it.content for it in since(turn, asking.given)[1:])
            for text in turn.must_show:
                if text not in shown:
                    yield asking.entered, f"a {turn.kind} did not bring back {text!r:.80}"
            for text in turn.must_hide:
                if text in shown:
                    yield asking.entered, f"a {turn.kind} brought back {text!r:.80}"


@promise(
    BOTH,
    "a tool raises an exception that holds a password",
    lambda ledger: any(it.how == "raised" for call in ledger.calls for it in call.attempts),
)
def secrets_stay_out(ledger: Ledger) -> Breaches:
    """SHOWN-4: The text of an exception other than `ToolError` or `ModelError`, and a secret default, reach
    neither the model, nor the store, nor an operator.

    Both often hold a password.
    """
    yield from ledger.leaks
    for turn in ledger.turns:
        for asking in turn.askings:
            if any(SECRET in it.content for it in asking.given):
                yield asking.entered, "a secret was sent to the model"
