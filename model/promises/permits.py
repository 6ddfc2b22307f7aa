"""What a caller of `Kernel` is told, across threads, processes and restarts."""

from collections import Counter
from itertools import pairwise

from onceward.model.promises.book import KERNEL, Breaches, promise
from onceward.model.promises.ledger import NEVER, Ledger, Use


@promise(
    KERNEL,
    "a spent permit is run again",
    lambda ledger: max(Counter(it.permit for it in ledger.uses if it.receipt).values(), default=0) > 1,
)
def permits_commit_once(ledger: Ledger) -> Breaches:
    """EXEC-1: One permit is spent on each revision. Running it again gives the same receipt and values, and
    calls no executor.

    A caller whose reply was lost has only this way to learn what happened.
    """
    spent: dict[object, Use] = {}
    for use in sorted(ledger.uses, key=lambda it: it.job.ended):
        assert use.job.run is not None
        first = spent.setdefault((use.job.run, use.revision), use) if use.receipt else None
        if first and first.permit != use.permit:
            yield use.job.ended, "two permits were spent on one revision"
        first = spent.get((use.job.run, use.revision))
        if first and first.permit == use.permit and (use.receipt or first.job.ended < use.job.began):
            if (use.receipt, use.values) != (first.receipt, first.values):
                yield use.job.ended, "a spent permit was run again, and gave another result"
            if first.job.ended < use.job.began and any(it.job is use.job for it in use.job.run.attempts):
                yield use.job.ended, "a spent permit called an executor"


@promise(
    KERNEL,
    "a caller adopts the result of another's effect",
    lambda ledger: any(
        call.attempts and call.attempts[-1].job is not use.job
        for use in ledger.uses
        for call, _ in use.values
    ),
)
def values_are_the_effects_own(ledger: Ledger) -> Breaches:
    """EXEC-2: A result holds the value that each effect returned, or that a ruling gave it. An effect that a
    caller saw finished stays so.

    The caller acts on that value, and will not ask again.
    """
    for use in ledger.uses:
        for call, value in use.values:
            true = [it.seen for it in call.rulings if it.is_yes]
            true += [call.result] * any(it.how == "returned" for it in call.attempts)
            if repr(value) not in map(repr, true):
                yield use.job.ended, f"{call.name} was given the value {value!r:.200}"
    for look in (it for run in ledger.runs if not run.conversations for it in run.looks):
        assert look.job.run is not None
        for call in look.job.run.calls:
            if call.seen_finished < look.job.began and (call, "completed") not in look.calls:
                yield look.job.ended, f"{call.name} was seen to finish, but is not shown as completed"


@promise(
    KERNEL,
    "a compensatable effect fails",
    lambda ledger: any(call.compensations for call in ledger.calls),
)
def failures_are_compensated_once(ledger: Ledger) -> Breaches:
    """EXEC-3: A compensation runs once after each failure of a compensatable effect, and at no other time.

    It is an effect too, such as a refund.
    """
    for call in ledger.calls:
        failures = [
            it for it in call.attempts if it.how == "refused" and call.effect_class == "compensatable"
        ]
        for count, it in enumerate(call.compensations, 1):
            if count > sum(failure.left < it.entered for failure in failures):
                yield it.entered, f"{call.name} was compensated more often than it had failed"
        for earlier, later in pairwise(call.attempts):
            undone = any(earlier.left < it.entered < it.left < later.entered for it in call.compensations)
            if earlier in failures and not (undone or earlier.may_be_lost):
                yield later.entered, f"{call.name} ran again before its failure was compensated"
        if len(call.compensations) < len(failures) and not ledger.disturbances:
            yield NEVER, f"{call.name} failed, and was not compensated"
