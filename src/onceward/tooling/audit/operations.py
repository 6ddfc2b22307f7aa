"""Plans a journal's inputs again, to check that its decisions follow from the rules."""

from collections.abc import Iterator

from onceward.kernel.digests import canonical
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.journal import GENESIS, Journal, Position, follow
from onceward.kernel.driver.operation_driver import CanonicalOperationDriver
from onceward.kernel.driver.planner import RULES_VERSION
from onceward.kernel.driver.records import Record, make_record, read_record
from onceward.kernel.driver.wire.faults import Fault
from onceward.kernel.driver.wire.normalize import normalize


def replan(journal: Journal) -> Iterator[bool]:
    """For each record, whether today's rules made it.

    Raises `Refused` with `record_corrupted` at the first damaged link or unexplained decision.
    """
    before = GENESIS
    for record, _, after in follow(journal, GENESIS):
        if record.rules == RULES_VERSION and _replanned(journal, before, record) != canonical(record):
            raise Rejection("record_corrupted", f"step {record.step_seq} is not what the rules decide")
        yield record.rules == RULES_VERSION
        before = after


def _replanned(journal: Journal, before: Position, record: Record) -> bytes | None:
    step_seq = before.state.head.next_step

    def find(key: str) -> Record | None:
        data = journal.find(key, step_seq)
        return None if data is None else read_record(data)

    normalized, driver = normalize(record.canonical_input), CanonicalOperationDriver(before.state)
    if isinstance(normalized, Fault) or any(map(find, record.keys)):
        return None
    driver.plan(normalized, find)
    return (
        None
        if driver.staged is None
        else make_record(normalized, driver.staged[0], step_seq, before.digest)[1]
    )
