"""A store keeps what it acknowledged, tells the living from the dead, and never forgets in silence."""

from collections.abc import Sequence

from onceward.model.promises.book import BOTH, KERNEL, Breaches, promise
from onceward.model.promises.ledger import NEVER, Access, Ledger

UNWRITTEN = ("store-busy", "store-full", "store-unavailable")  # Errors that say that nothing was written.


class _Log:
    """One log as it was read in the end, and the appends that were tried on it."""

    def __init__(self, ledger: Ledger, name: str):
        self.records = list(ledger.logs.get(name, ()))
        self.appends = [it for it in ledger.accesses if (it.method, it.log) == ("append", name)]
        by_record = {it.arguments[1]: it for it in self.appends}
        self.writers = [by_record.get(it) for it in self.records]

    def shortest(self, moment: int) -> int:
        """The least length that it had by then."""
        acknowledged = [it for it in self.appends if it.answer is True and it.job.ended <= moment]
        return max((it.arguments[0] + 1 for it in acknowledged), default=0)

    def longest(self, moment: int) -> int:
        return sum(it is None or it.job.began <= moment for it in self.writers)

    def having(self, keys: Sequence[str], before: int) -> list[bytes]:
        return [it.arguments[1] for it in self.writers[:before] if it and set(keys) & set(it.arguments[2])]


@promise(
    KERNEL,
    "the power fails while several writers append",
    lambda ledger: ledger.accesses and ledger.suffered("power-cut"),
)
def acknowledged_writes_last(ledger: Ledger) -> Breaches:
    """LOG-1: A record is synced before it is acknowledged or read, and is in its place after any crash or
    power cut. One that was turned down, or that failed with an error that says so, is not.

    Every other promise rests on the record of a start outliving the process that made it.
    """
    yield from ledger.unsynced
    for name in sorted({it.log for it in ledger.accesses if it.method == "append"} if ledger.logs else ()):
        log = _Log(ledger, name)
        if None in log.writers:
            yield NEVER, f"{name!r:.40} holds a record that nobody wrote to it"
        for it in log.appends:
            position, record, _ = it.arguments
            if it.answer is True and log.records[position : position + 1] != [record]:
                yield it.job.ended, f"record {position} of {name!r:.40} was acknowledged, and is lost"
            if (it.answer is False or it.answer in UNWRITTEN) and record in log.records:
                yield it.job.ended, f"record {position} of {name!r:.40} was turned down, and is in the log"
            if it.answer is False and log.shortest(it.job.began) == position == log.longest(it.job.ended):
                yield it.job.ended, f"an append at the end of {name!r:.40} was turned down"


def _is_a_true_answer(ledger: Ledger, log: _Log, access: Access) -> bool:
    lengths = range(log.shortest(access.job.began), log.longest(access.job.ended) + 1)
    match access.method, access.arguments:
        case "read", (position, limit):
            return any(
                access.answer == (log.records[:it][position:][:limit] if it else None) for it in lengths
            )
        case "find", (key, before):
            return any([access.answer] == [None, *log.having([key], min(before, it))][-1:] for it in lengths)
        case "has_nothing_new", (length, keys):
            return not access.answer or (length in lengths and not log.having(keys, length))
        case "load_checkpoint", _:
            saves = [it for it in ledger.accesses if (it.method, it.log) == ("save_checkpoint", access.log)]
            return access.answer in [None, *(it.arguments[0] for it in saves)]
        case "logs", _:
            return all(
                _Log(ledger, it).shortest(access.job.began) == 0 or it in access.answer for it in ledger.logs
            )
    return True


@promise(
    KERNEL,
    "a key is found in a long log that others are writing",
    lambda ledger: any(it.method == "find" and it.answer and it.arguments[1] > 16 for it in ledger.accesses),
)
def reads_are_current(ledger: Ledger) -> Breaches:
    """LOG-2: A read or a look-up answers from the log as it was at some moment of the call, and never from a
    record that is later taken back.

    A completed effect that a look-up misses is run again.
    """
    logs = {name: _Log(ledger, name) for name in {it.log for it in ledger.accesses}} if ledger.logs else {}
    for it in ledger.accesses if logs else ():
        if it.has_answered and not _is_a_true_answer(ledger, logs[it.log], it):
            yield it.job.ended, f"{it.method}{it.arguments!r:.120} of {it.log!r:.40} gave {it.answer!r:.120}"


@promise(
    KERNEL,
    "an owner is asked about after its process was killed",
    lambda ledger: (
        ledger.suffered("kill")
        and any(it.is_dead < job.began for it in ledger.owners for job in it.asked_after)
    ),
)
def owners_live_by_their_locks(ledger: Ledger) -> Breaches:
    """LOG-3: An owner is alive until it is released or its process dies, and dead ever after.

    A live one that is taken for dead has its effect repeated. A dead one that is taken for live blocks it.
    """
    for owner in ledger.owners:
        for job in owner.asked_after:
            if job.result is False and job.ended < owner.may_be_dead:
                yield job.ended, "a live owner was taken for dead"
            if job.result is True and owner.is_dead < job.began:
                yield job.ended, "a dead owner was taken to be alive"


@promise(BOTH, "a damaged store is refused", lambda ledger: any(it.after is None for it in ledger.damages))
def damage_is_refused(ledger: Ledger) -> Breaches:
    """LOG-4: A store that has lost a file or a record is refused, or reads as it did. One that has lost only
    what can be made again reads as it did.

    A store that forgets in silence runs its effects again.
    """
    for it in (it for it in ledger.damages if it.after != it.before):
        if it.after is not None:
            yield it.when, f"after {it.what}, the store read otherwise than before"
        elif it.is_harmless:
            yield it.when, f"after {it.what}, the store was refused"


@promise(BOTH, "a store is audited after a crash", lambda ledger: ledger.audited and ledger.suffered("kill"))
def the_store_audits_clean(ledger: Ledger) -> Breaches:
    """LOG-5: Whatever happened, `audit` finds each record to be a step of the model.

    This joins the simulation to the model, and through it to the core.
    """
    yield from ledger.disagreements
