"""What a caller of a guarded function is told. Each key is a run, with a call for each set of arguments."""

from itertools import combinations, pairwise

from onceward.model.promises.book import KERNEL, Breaches, promise
from onceward.model.promises.ledger import NEVER, Attempt, Call, GuardedReply, Ledger

A_WAIT = 0.9  # Seconds.


def _keys(ledger: Ledger) -> list[list[Call]]:
    return [run.calls for run in ledger.runs if ledger.guarded]


def _has_a_rival(ledger: Ledger, reply: GuardedReply) -> bool:
    others = [it for it in reply.call.run.calls if it is not reply.call]
    return bool(others) and any(it.run is reply.call.run and it is not reply.job for it in ledger.jobs)


@promise(
    KERNEL,
    "a key that has been used is called with other arguments",
    lambda ledger: any(it.told == "key-reused" for it in ledger.guarded),
)
def a_key_has_one_call(ledger: Ledger) -> Breaches:
    """GUARD-1: Of the calls under one key, one acts, and no other key is refused for it. A call in doubt
    keeps its idempotency key, which no other call has.

    A retry that has lost a detail must not be paid as new work, nor be given another call's receipt.
    """
    for calls in _keys(ledger):
        for one, other in combinations([it for it in calls if it.has_acted and it.effect_class != "pure"], 2):
            yield other.attempts[-1].entered, f"{one.name} and {other.name} have one key, and both acted"
    for it in ledger.guarded:
        if it.told == "key-reused" and not _has_a_rival(ledger, it):
            yield it.job.ended, f"{it.call.name} was refused, though no other call had its key"
    owners: dict[str, Call] = {}
    for call in (it for calls in _keys(ledger) for it in calls):
        for attempt in call.attempts:
            if owners.setdefault(attempt.key, call) is not call:
                yield attempt.entered, f"{call.name} was given the idempotency key of another call"
        for earlier, later in pairwise(call.attempts if call.effect_class == "idempotent-keyed" else ()):
            if earlier.acted and earlier.key != later.key:
                yield later.entered, f"{call.name} was given a second idempotency key"


def _waited_for_its_key(reply: GuardedReply) -> bool:
    return any(it.entered < reply.job.ended and reply.job.began < it.left for it in reply.call.run.attempts)


@promise(
    KERNEL,
    "a caller waits for a peer's result",
    lambda ledger: any(
        it.told == "value"
        and it.seconds > A_WAIT
        and all(each.job is not it.job for each in it.call.attempts)
        for it in ledger.guarded
    ),
)
def callers_are_told_the_truth(ledger: Ledger) -> Breaches:
    """GUARD-2: A caller waits only for a call under its own key. It gets a `ToolError` only if nothing has
    happened, and any other exception only from its own attempt.

    Whoever is told that nothing happened will pay in some other way.
    """
    for it in ledger.guarded:
        own = [attempt for attempt in it.call.attempts if attempt.job is it.job]
        if it.seconds > A_WAIT and not (
            _waited_for_its_key(it) or ledger.suffered("stall", "next-day", "interrupt")
        ):
            yield it.job.ended, f"{it.call.name} waited for another key"
        if it.told in ("refused", "raised") and [attempt.how for attempt in own] != [it.told]:
            yield it.job.ended, f"{it.call.name} raised what its function had not"
        acted = [each for each in it.call.attempts if each.acted and own and each.entered < own[0].entered]
        if it.told == "refused" and acted and it.call.effect_class != "pure":
            yield it.job.ended, f"{it.call.name} raised a ToolError, though an earlier attempt had acted"


@promise(
    KERNEL,
    "a guarded call is approved, and a deploy changes its default",
    lambda ledger: any(
        len({it.seen for it in call.answers}) > 1 for calls in _keys(ledger) for call in calls
    ),
)
def guarded_calls_wait_for_approval(ledger: Ledger) -> Breaches:
    """GUARD-3: A guarded call that needs approval, or has been asked about, runs only with arguments and
    defaults that a person has approved, and never after a denial.

    The caller tries again until it gets through, and a deploy may come between two tries.
    """
    for call in (it for calls in _keys(ledger) for it in calls):
        asked = [it.job.ended for it in ledger.guarded if it.call is call and it.told == "approval-required"]
        for attempt in call.attempts:
            approved = [it.seen for it in call.answers if it.is_yes and it.given < attempt.entered]
            if any(not it.is_yes and it.accepted < attempt.entered for it in call.answers):
                yield attempt.entered, f"{call.name} ran after it was denied"
            elif (
                attempt.needs_approval or min(asked, default=NEVER) < attempt.entered
            ) and attempt.default not in approved:
                yield attempt.entered, f"{call.name} ran in {attempt.default}, which nobody had approved"


def _billed(call: Call) -> list[Attempt]:
    """The service behind a keyed call ignores a repeat."""
    acted = [it for it in call.attempts if it.acted]
    return acted[:1] if call.effect_class == "idempotent-keyed" else acted


@promise(
    KERNEL,
    "a budget that several keys share refuses a call",
    lambda ledger: any(it.told == "budget-exhausted" for it in ledger.guarded),
)
def a_shared_budget_binds(ledger: Ledger) -> Breaches:
    """GUARD-4: Calls that share a budget stay within it together. Each is charged once, or keeps its hold.

    No key's own log can show what the others have spent.
    """
    for budget in ledger.budgets:
        attempts = [it for call in budget.calls for it in call.attempts]
        reported = sum(it.cost.get(budget.dimension, 0) for it in attempts)
        billed = sum(
            {**it.cost, **it.unreported}.get(budget.dimension, 0)
            for call in budget.calls
            for it in _billed(call)
        )
        if billed > budget.limit:
            yield NEVER, f"the world billed {billed} {budget.dimension}, under a limit of {budget.limit}"
        if budget.used is None:
            continue
        if budget.used > reported:
            yield NEVER, f"{budget.used} was charged, but the calls reported {reported}"
        if budget.used + budget.held < billed:
            yield NEVER, f"the world billed {billed}, but only {budget.used + budget.held} is charged or held"
        doubted = [
            it
            for call in budget.calls
            for it in call.attempts[-1:]
            if it.how == "raised"
            and not any(each.given > it.entered and not each.is_yes for each in call.rulings)
        ]
        kept = [
            it for it in attempts if it.is_recorded and getattr(it.job.result, "kind", "") == "StoreError"
        ]
        if budget.held and len(ledger.disturbances) <= len(kept) and not doubted:
            yield NEVER, f"{budget.held} is still held, though every call has answered or been ruled out"
