"""Nothing runs twice, each call gets what was asked, and what is said of a call is true."""

from itertools import combinations, pairwise

from onceward.model.promises.book import AGENTS, BOTH, Breaches, promise
from onceward.model.promises.ledger import NEVER, Attempt, Call, Ledger

KEYED_ATTEMPTS = 4


def is_twin(one: Call, other: Call) -> bool:
    is_guarded = one.effect_class != "pure" and not one.is_repeatable
    return is_guarded and one is not other and (one.tool, one.arguments) == (other.tool, other.arguments)


def _is_ruled_out(call: Call, earlier: Attempt, later: Attempt) -> bool:
    return any(not it.is_yes and earlier.entered < it.given < later.entered for it in call.rulings)


def _why_not_again(call: Call, earlier: Attempt, later: Attempt) -> str | None:
    if later.is_stray and call.may_be_resent:
        return None
    if earlier.runs_at(later.entered):
        return "while it was still running"
    if call.seen_finished < later.entered:
        return "after it had been reported as finished"
    if earlier.how == "returned" and not earlier.may_be_lost:
        return "after it had returned"
    if earlier.how == "refused" or call.may_be_resent or _is_ruled_out(call, earlier, later):
        return None
    return "though it may have happened, and nobody had ruled that it did not"


@promise(
    BOTH,
    "a worker is killed between an irreversible call and its record",
    lambda ledger: any(
        it.acted and it.cut_off < it.left and not call.may_be_resent
        for call in ledger.calls
        for it in call.attempts
    ),
)
def runs_once(ledger: Ledger) -> Breaches:
    """ONCE-1: A call is entered again only if it is pure or keyed and in doubt, if it certainly failed, or if
    a person or a probe has ruled that it did not happen.

    This is what the product is for. The tool itself keeps the count, so no record can hide a second payment.
    """
    for call in ledger.calls:
        for earlier, later in pairwise(call.attempts):
            if why := _why_not_again(call, earlier, later):
                yield later.entered, f"{call.name} ran again {why}"


@promise(
    AGENTS,
    "a model asks again for an irreversible call that has run",
    lambda ledger: any(
        is_twin(one, other) and one.has_acted
        for run in ledger.runs
        for one, other in combinations(run.calls, 2)
    ),
)
def repeats_run_once(ledger: Ledger) -> Breaches:
    """ONCE-2: Of a run's calls of one tool with the same arguments, one acts, unless the tool is pure or
    repeatable or a person approved a call that was marked as a repeat.

    Models repeat themselves, within a reply, across turns and across sub-agents.
    """
    for run in ledger.runs:
        firsts = [
            call
            for call in run.calls
            if call.has_acted and not any(it.is_yes and it.is_of_a_repeat for it in call.answers)
        ]
        for one, other in combinations(firsts, 2):
            if is_twin(one, other):
                moment = max(one.attempts[-1].entered, other.attempts[-1].entered)
                yield moment, f"{one.name} and {other.name} are the same call, and both acted"


@promise(
    AGENTS,
    "a keyed call is made again by another worker",
    lambda ledger: any(
        call.effect_class == "idempotent-keyed" and len({it.job for it in call.attempts}) > 1
        for call in ledger.calls
    ),
)
def keys_name_one_call(ledger: Ledger) -> Breaches:
    """ONCE-3: An idempotency key is the same on every attempt at a call, and on no other call in the store. A
    keyed call that keeps raising is tried four times, and then waits for a person.

    The service behind a keyed tool tells a retry from a new request by the key alone.
    """
    owners: dict[str, object] = {}
    for call in ledger.calls:
        raised = 0
        for it in (*call.attempts, *call.probed):
            if it.key != (call.attempts or call.probed)[0].key:
                yield it.entered, f"{call.name} was given a second key"
            if owners.setdefault(it.key, call) is not call:
                yield it.entered, f"{call.name} was given the key of another call"
        for earlier, later in pairwise(call.attempts):
            goes_on = earlier.how == "raised" and not earlier.may_be_lost and not later.is_stray
            raised = raised + 1 if goes_on and not _is_ruled_out(call, earlier, later) else 0
            if raised == KEYED_ATTEMPTS:
                yield later.entered, f"{call.name} was tried again after it had raised four times"
    for turn in ledger.turns:
        for it in turn.askings:
            if owners.setdefault(it.key, turn) is not turn:
                yield it.entered, f"the model of {turn.conversation.name} was given the key of another call"
        for earlier, later in pairwise(turn.askings):
            is_retry = earlier.given == later.given and not (earlier.mishap or turn.conversation.run.orders)
            if is_retry and earlier.key != later.key and not any(it.mishap for it in turn.askings):
                yield later.entered, f"the model of {turn.conversation.name} got one request under two keys"


@promise(
    AGENTS,
    "a run is resumed after its model has replied",
    lambda ledger: any(
        it.job is not turn.askings[-1].job
        for turn in ledger.turns
        for call in turn.calls
        for it in call.attempts
    ),
)
def replies_are_kept(ledger: Ledger) -> Breaches:
    """ONCE-4: A model is asked for a reply again only if that reply was lost with its worker, and never once
    anything has been done on it.

    A second reply costs tokens, and may ask for the same work in other words.
    """
    for turn in ledger.turns:
        followed = [it.entered for call in turn.calls for it in call.attempts]
        followed += [it.entered for it in (turn.after.askings if turn.after else ())]
        has_raced = any(it.cut_off < NEVER and it.mishap for it in turn.askings)
        for earlier, later in pairwise(it for it in turn.askings if not it.is_stray):
            is_kept = earlier.is_recorded and not (earlier.mishap or has_raced)
            if is_kept or earlier.runs_at(later.entered) or min(followed, default=NEVER) < later.entered:
                yield later.entered, f"the model of {turn.conversation.name} was asked twice for one reply"


@promise(
    BOTH,
    "a call is made again from its record",
    lambda ledger: any(len({it.job for it in call.attempts}) > 1 for call in ledger.calls),
)
def calls_get_their_arguments(ledger: Ledger) -> Breaches:
    """CALL-1: A tool or an executor gets exactly what was asked for, in its order and on every attempt. A
    call that nobody made, or that fails its checks, runs nothing.

    An argument that is dropped, coerced or overridden makes it another payment.
    """
    for call in ledger.calls:
        for it in (*call.attempts, *call.probed, *call.compensations):
            if not call.is_valid:
                yield it.entered, f"{call.name} ran, though no valid call asked for it"
            elif repr(it.given[0]) != repr(call.arguments):
                yield it.entered, f"{call.name} got {it.given[0]!r:.200}, not {call.arguments!r:.200}"
        for earlier, later in pairwise(call.attempts):
            if earlier.given != later.given and not _is_ruled_out(call, earlier, later):
                yield later.entered, f"{call.name} was sent again with other defaults"


@promise(
    AGENTS,
    "calls of one reply run at once",
    lambda ledger: any(
        one.runs_at(other.entered)
        for turn in ledger.turns
        for one, other in combinations([it for call in turn.calls for it in call.attempts], 2)
    ),
)
def calls_keep_their_turn(ledger: Ledger) -> Breaches:
    """CALL-2: At most `parallel_calls` calls of a reply run at once. With one, they run in the model's order,
    and the root's run in the caller's thread. Under a limit on time or commands, so does the whole run.

    Tools may share a connection, or depend on each other.
    """
    for run in ledger.runs:
        attempts = [it for it in run.attempts if not it.is_stray]
        if run.limits.keys() - {"tokens"}:
            for it in attempts:
                if sum(other.runs_at(it.entered) for other in attempts) > 1:
                    yield it.entered, "two calls ran at once, under a limit that binds one at a time"
        for turn in run.turns:
            width = run.settings["parallel_calls"]
            made = [(call, it) for call in turn.calls for it in call.attempts if not it.is_stray]
            for call, it in made:
                if sum(other.runs_at(it.entered) for _, other in made) > width:
                    yield it.entered, f"more than {width} calls ran at once"
                if width == 1 and turn.conversation is run.root and not it.in_the_callers_thread:
                    yield it.entered, f"{call.name} did not run in the caller's thread"
            for (_, earlier), (call, later) in pairwise(made if width == 1 else ()):
                if later.entered < earlier.entered:
                    yield earlier.entered, f"{call.name} ran before a call that the model had put first"


def _why_not_in_doubt(ledger: Ledger, call: Call, since: int, until: int) -> str | None:
    """Why nobody could have doubted it, at any moment between those two."""
    earlier = [it for it in call.attempts if it.entered < since and not it.is_stray][-1:]
    later = [it for it in call.attempts if it.entered < until and (it.entered >= since or it.is_stray)]
    if call.seen_finished < since:
        return "it had been reported as finished"
    if any(it.runs_at(since) and it.runs_at(until) for it in earlier):
        return "it was still running"
    if call.effect_class == "idempotent-keyed" and earlier and earlier[0].how == "refused":
        later = call.attempts  # A refusal speaks only for its own attempt.
    if not all(it.is_recorded for it in earlier + later):
        return None
    if earlier and (earlier[0].how == "returned" or call.turn):
        return "it had answered, and its worker was not stopped"
    return None if ledger.was_disturbed(call.asked, until) else "nothing had gone wrong"


@promise(
    BOTH,
    "the store fails as a call returns, and its worker lives on",
    lambda ledger: any(
        it.is_recorded and getattr(it.job.result, "kind", "") == "StoreError"
        for call in ledger.calls
        for it in call.attempts
    ),
)
def doubt_has_a_cause(ledger: Ledger) -> Breaches:
    """DOUBT-1: A call is unknown, or probed, only if it raised, has a timeout or its worker was stopped. A
    live worker keeps its call, however long it takes, and keeps a result until the store takes it.

    Whoever is told that a call is unknown may rule that it did not happen, and so have it made twice.
    """
    for call in (it for it in ledger.calls if not it.has_a_timeout):
        doubts = [(it.job.began, it.entered) for it in call.probed if not it.is_stray]
        doubts += [(it.job.began, it.job.ended) for it in call.run.looks if (call, "unknown") in it.calls]
        for since, until in doubts:
            if why := _why_not_in_doubt(ledger, call, since, until):
                yield until, f"{call.name} was taken to be in doubt, though {why}"


@promise(
    BOTH,
    "a run is cancelled with a call in doubt",
    lambda ledger: any(
        look.state == "cancelled" and state == "unknown"
        for run in ledger.runs
        for look in run.looks
        for _, state in look.calls
    ),
)
def status_is_true(ledger: Ledger) -> Breaches:
    """DOUBT-2: What `status` says of a call is what happened to it. One that may have happened is shown as
    unknown until it is settled, whatever is cancelled or signalled.

    An operator acts on nothing else.
    """
    for run in ledger.runs:
        for look in run.looks:
            for call, state in look.calls:
                if not _fits(call, state, look.job.began) or (state == "running" and look is run.last_look):
                    yield look.job.ended, f"{call.name} was shown as {state}"
        for call in run.calls if run.last_look else ():
            is_shown = run.last_look and any(it is call for it, _ in run.last_look.calls)
            if call.attempts and call.effect_class != "pure" and not (is_shown or _is_settled(call)):
                yield NEVER, f"{call.name} may have happened, but is no longer shown"


def _fits(call: Call, state: str, since: int) -> bool:
    ends = {it.how for it in call.attempts}
    if state == "completed":
        return "returned" in ends or any(it.is_yes for it in call.rulings) or not call.is_valid
    if state == "failed":
        return "refused" in ends or (call.effect_class == "pure" and "raised" in ends) or not call.is_valid
    if state in ("waiting", "not-started", "skipped"):
        return not any(it.acted and it.entered < since for it in call.attempts)
    return True


def _is_settled(call: Call) -> bool:
    last = [it for it in call.attempts if not it.is_stray][-1:] or call.attempts[-1:]
    has_answered = any(it.how == "returned" for it in call.attempts) or last[0].how == "refused"
    return has_answered or any(it.given > last[0].entered or it.is_yes for it in call.rulings)
