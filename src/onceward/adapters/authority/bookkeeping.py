"""What the model leaves out of a record: what was asked and heard, and that nothing else is there."""

from itertools import islice

from onceward.adapters.authority.translate import SUBJECT
from onceward.kernel.authority import steps
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.state import CLEAN, NULL, Subject
from onceward.stores.authority import AuthorityStore

AUDITED_SCOPE = "audited"  # The one explored scope whose log is audited at each restart.
AUDITED_RECORDS = 100


class BadRecordError(AssertionError):
    code = "journal"


def audit(store: AuthorityStore) -> None:
    """The model must be able to decide each record again."""
    from onceward.tooling.audit.subjects import DisagreementError, Replay

    try:
        for _ in islice(Replay(store, SUBJECT), AUDITED_RECORDS):
            pass
    except DisagreementError as error:
        raise BadRecordError(f"an audit rejects a record: {error.reason}") from None


def check_frugal(before: Subject, attempt: steps.Attempt, change: Change | None, *, fresh: bool) -> None:
    """A step looks up only what may have changed, and its record holds only what did, and that once."""
    effect_ids, permit_id = steps.look_ups(attempt, before)
    if (permit_id and (fresh or attempt.fence)) or (effect_ids and attempt.position == before.position):
        raise BadRecordError("a step looks up what it already knows")
    if change is None:
        return
    totals: list[tuple[object, object]] = [(change.used, before.used), (change.ended, before.ended)]
    totals += [(ledger, before.ledgers.get(name, CLEAN)) for name, ledger in change.ledgers.items()]
    if any(new == old for new, old in totals if new is not None) or (
        change.held == {} and not change.entries
    ):
        raise BadRecordError(f"a record repeats what has not changed: {change}")
    if any(report.error or report.value != NULL for report in change.reports):
        raise BadRecordError("a record holds a result twice")
