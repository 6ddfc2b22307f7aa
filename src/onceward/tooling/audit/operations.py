"""Plans a journal's inputs again, to check that its decisions follow from the rules.

The driver's model has no text or sizes to decide from, so it is the kernel that plans them.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from onceward.kernel.digests import canonical
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.journal import GENESIS, Journal, Position, follow
from onceward.kernel.driver.operation_driver import CanonicalOperationDriver
from onceward.kernel.driver.planner import RULES_VERSION
from onceward.kernel.driver.records import Record, make_record, read_record
from onceward.kernel.driver.wire.faults import Fault
from onceward.kernel.driver.wire.normalize import normalize
from onceward.kernel.log import inline
from onceward.model import core
from onceward.model.refinement import Claim, objection
from onceward.tooling.audit.errors import DisagreementError


def replan(journal: Journal) -> Iterator[bool]:
    """For each record, whether today's rules made it.

    Raises `Refused` with `record_corrupted` at the first damaged link or unexplained decision, and
    `DisagreementError` at a record that is no step of the core.
    """
    before = GENESIS
    for record, _, after in follow(journal, GENESIS):
        driver = CanonicalOperationDriver(before.state)
        if record.rules == RULES_VERSION and not _is_replanned(journal, before, record, after, driver):
            raise Rejection("record_corrupted", f"step {record.step_seq} is not what the rules decide")
        if why := _objection_of_the_core(before, driver, record, after):
            raise DisagreementError(why, ["REFINE-4"])
        yield record.rules == RULES_VERSION
        before = after


def _objection_of_the_core(
    before: Position, planner: CanonicalOperationDriver, record: Record, after: Position
) -> str | None:
    """The record was planned, appended and committed. `planner` has got as far as the plan (REFINE-4)."""
    foci = [before.state.head.focus, planner.focus, record.step.focus, after.state.head.focus]
    was, once_planned, named, now = map(foci.index, foci)
    start, plan = core.Driver(was, None, was), (core.plan, named)
    planned = Claim("the focus", start, (plan,), core.Driver(once_planned, named, was))
    committed = Claim(
        "the focus", start, (plan, (core.append,), (core.install,)), core.Driver(now, None, now)
    )
    return objection(planned) or objection(committed)


def _is_replanned(
    journal: Journal, before: Position, record: Record, after: Position, driver: CanonicalOperationDriver
) -> bool:
    step_seq = before.state.head.next_step

    def find(key: str) -> Record | None:
        data = journal.find(key, step_seq)
        return None if data is None else read_record(data)

    normalized = normalize(record.canonical_input)
    if isinstance(normalized, Fault) or any(map(find, record.keys)):
        return False
    driver.plan(normalized, find)
    if driver.staged is None:
        return False
    decision, state = driver.staged
    size = inline.size_of(record.record_digest)
    today, data = make_record(normalized.envelope, decision, step_seq, before.digest, size)
    if not record.step_digest:
        return data == canonical(record)
    # Format 1 has two more digests, and wrote a trimmed result out again.
    if canonical(today.changes) != canonical(record.changes) and state == after.state:
        today = replace(today, changes=record.changes)
    unsealed = replace(record, input_digest="", step_digest="", record_digest="")
    return canonical(replace(today, record_digest="")) == canonical(unsealed)
