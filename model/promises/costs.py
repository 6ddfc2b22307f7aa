"""Each charge is counted once, and a limit binds."""

from collections.abc import Iterable, Mapping

from onceward.model.promises.book import BOTH, Breaches, promise
from onceward.model.promises.ledger import NEVER, Attempt, Call, Conversation, Ledger, Run, Turn

EXACT = ("tokens", "commands")  # Time is measured, so the world knows only the least that it can be.


def _total(attempts: Iterable[Attempt], dimension: str) -> float:
    return sum(it.cost.get(dimension, 0) for it in attempts)


def _is_charged(attempt: Attempt) -> bool:
    return attempt.left < NEVER and not attempt.may_be_lost


def _has_unknown_cost(turn: Turn, asking: Attempt) -> bool:
    return asking.how in ("", "cut", "raised") or (asking.how == "returned" and not turn.is_metered)


@promise(
    BOTH,
    "a worker dies with a charge that it may not have recorded",
    lambda ledger: any(it.may_be_lost and it.cost and it.how for run in ledger.runs for it in run.attempts),
)
def charges_are_counted_once(ledger: Ledger) -> Breaches:
    """COST-1: What a run has used is what the world billed, each charge once. Only one that died with its
    worker is left out, and a model call of unknown cost is flagged.

    A limit is only as good as the count.
    """
    for run in ledger.runs:
        if (look := run.last_look) is None:
            continue
        unknown = [it for turn in run.turns for it in turn.askings if _has_unknown_cost(turn, it)]
        is_estimated = any(it.how == "returned" for it in unknown)
        for dimension in EXACT:
            sure, used = _total(filter(_is_charged, run.attempts), dimension), look.used[dimension]
            sums = {sure}
            for it in run.attempts:
                if it.how and it.may_be_lost:
                    sums |= {total + it.cost.get(dimension, 0) for total in sums}
            if used not in sums and not (is_estimated and dimension == "tokens" and used >= sure):
                yield NEVER, f"{used} {dimension} were charged, but the world billed {sure} to {max(sums)}"
        if look.unmetered < sum(not (it.how == "returned" and it.may_be_lost) for it in unknown):
            yield NEVER, f"{len(unknown)} model calls had an unknown cost, but {look.unmetered} were flagged"
        if look.unmetered and not (unknown or ledger.disturbances):
            yield NEVER, "a model call was flagged, though each had reported its cost"
    for said in ledger.said:
        if said.used is not None and said.used < (
            sure := _total(filter(_is_charged, said.askings), "tokens")
        ):
            yield NEVER, f"{said.run.id} was charged {said.used} tokens, but the world billed {sure}"


def _ended_before(conversation: Conversation) -> list[Attempt]:
    """What had to end before this conversation could begin."""
    found = [it for each in conversation.after for it in (*each.attempts, *_ended_before(each))]
    return found + (
        [*conversation.parent.askings, *_before(conversation.parent)] if conversation.parent else []
    )


def _before(turn: Turn) -> list[Attempt]:
    """What had to end before this reply could be asked for."""
    if turn.before is None:
        return _ended_before(turn.conversation)
    found = [*turn.before.askings, *(it for call in turn.before.calls for it in call.attempts)]
    if not turn.conversation.run.ordered("urgent"):
        found += [it for child in turn.before.children for it in child.attempts]
    return found + _before(turn.before)


def _before_the_call(run: Run, call: Call, attempt: Attempt) -> list[Attempt]:
    """What was on record when it was claimed."""
    if call.turn:
        found = [*call.turn.askings, *_before(call.turn)]
        is_alone = run.limits.keys() - {"tokens"} or run.settings["parallel_calls"] == 1
        siblings = [it for other in call.turn.calls if other is not call for it in other.attempts]
        return found + [it for it in siblings if is_alone and it.left < attempt.entered]
    finished = [it for other in run.calls if other.seen_finished < attempt.job.began for it in other.attempts]
    in_this_job = [it for it in run.attempts if it.job is attempt.job and it.in_the_callers_thread]
    return finished + [it for it in in_this_job if it.left < attempt.entered]


@promise(
    BOTH,
    "a limit stops a run",
    lambda ledger: any(look.code == "budget-exhausted" for run in ledger.runs for look in run.looks),
)
def limits_bind(ledger: Ledger) -> Breaches:
    """COST-2: No call starts once a limit is used up, or with a reserve that does not fit. No run is stopped
    by a limit that it has not reached. A limit that is raised binds at its new height.

    A loop that cannot be stopped by its budget can spend without end.
    """
    for run in ledger.runs:
        reserve = run.settings.get("reserve_tokens") or 0
        starts = [(it, _before(turn), reserve) for turn in run.turns for it in turn.askings]
        starts += [
            (it, _before_the_call(run, call, it), call.reserve) for call in run.calls for it in call.attempts
        ]
        for attempt, before, held in (it for it in starts if not it[0].is_stray):
            limits = run.raised.seen if run.raised and run.raised.given < attempt.entered else run.limits
            for dimension, limit in limits.items():
                used = _total(filter(_is_charged, set(before)), dimension)
                if used >= limit or (dimension == "tokens" and used + held > limit):
                    yield attempt.entered, f"a call started with {used:g} of {limit:g} {dimension} used"
        for look in run.looks:
            limits = run.raised.seen if run.raised and run.raised.accepted < look.job.began else run.limits
            if look.code == "budget-exhausted" and not _may_be_exhausted(ledger, run, limits):
                yield look.job.ended, "the run was stopped by a limit that it had not reached"


def _may_be_exhausted(ledger: Ledger, run: Run, limits: Mapping[str, float]) -> bool:
    holds = sum(call.reserve for call in run.calls) + (run.settings.get("reserve_tokens") or 0)
    is_unsure = ledger.disturbances or any(
        _has_unknown_cost(turn, it) for turn in run.turns for it in turn.askings
    )
    return any(
        is_unsure or dimension not in EXACT or _total(run.attempts, dimension) + holds >= limit
        for dimension, limit in limits.items()
    )
