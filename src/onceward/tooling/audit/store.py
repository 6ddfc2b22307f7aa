"""Audits every log of a store, and stops at the first record that disagrees."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from attrs import Factory, define, evolve, frozen

from onceward.agent.hosts import memories
from onceward.agent.hosts.memories import MEMORY_PREFIX
from onceward.agent.log.notes import ASIDES_PREFIX, UNMETERED
from onceward.agent.log.thread import THREAD_PREFIX
from onceward.guard.budgets import BUDGET_PREFIX
from onceward.guard.log import GUARD_PREFIX, REPLACED
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.transaction import NOTES
from onceward.spec.values import Difference
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.stores.backend import Backend, length_of
from onceward.stores.bundle_chain import RunChain
from onceward.stores.bundles import RUN_PREFIX, BundledLogs
from onceward.stores.errors import DAMAGE, Erased
from onceward.stores.operations import OPERATION_PREFIX, StoredJournal
from onceward.tooling.audit.errors import DisagreementError
from onceward.tooling.audit.index import IndexAudit
from onceward.tooling.audit.judge import Judge
from onceward.tooling.audit.operations import replan
from onceward.tooling.audit.pages import pages
from onceward.tooling.audit.subjects import Replay
from onceward.tooling.audit.threads import replay_thread
from onceward.tooling.conform import scratch


@frozen
class Disagreement:
    log: str
    record: int
    reason: str
    rules: list[str] = Factory(list)
    differences: list[Difference] = Factory(list)  # The model's, and the record's.


@define
class Audit:
    logs: int = 0
    records: int = 0
    under_other_rules: int = 0  # Their chain is checked, but they are not decided again.
    skipped: list[str] = Factory(list)  # Logs of a kind that this version does not know.
    disagreement: Disagreement | None = None


def length(backend: Backend, log: str) -> int:
    """For a progress bar."""
    try:
        return length_of(backend, log)
    except (StoreError, Erased):  # The audit itself will come to this, and name it.
        return 0


def audit(backend: Backend, on_record: Callable[[], object] = lambda: None) -> Audit:
    return _audit(backend, on_record, Judge())


def _audit(backend: Backend, on_record: Callable[[], object], judge: Judge) -> Audit:
    found, index = Audit(), IndexAudit(backend)
    for log in backend.logs():
        if log.startswith(PREFIX):
            _count(Replay(AuthorityStore(backend), log.removeprefix(PREFIX), judge), log, found, on_record)
        elif log.startswith(OPERATION_PREFIX):
            _count(replan(StoredJournal(backend, log.removeprefix(OPERATION_PREFIX))), log, found, on_record)
        elif log.startswith((RUN_PREFIX, GUARD_PREFIX, BUDGET_PREFIX)):
            with suppress(Erased):  # Since it was listed.
                _count(
                    (True for page in pages(RunChain(backend, log).follow) for _ in page),
                    log,
                    found,
                    on_record,
                )
                if not found.disagreement:
                    _audit_the_bundled(backend, log, found, judge)
                if not found.disagreement and (complaint := index.complaint(log)):
                    found.disagreement = Disagreement(log, *complaint, ["FIND-1"])
        elif log.startswith(MEMORY_PREFIX):
            _count((True for _ in memories.stored(backend, log)), log, found, on_record)
        elif log.startswith(THREAD_PREFIX):
            _count(replay_thread(backend, log), log, found, on_record)
        elif not log.startswith(scratch.PREFIX):
            found.skipped.append(log)
        if found.disagreement:
            break
    return found


def _audit_the_bundled(backend: Backend, log: str, found: Audit, judge: Judge) -> None:
    """The subject and the operations that a run's writes hold. Their records are not counted again."""
    inner = Audit()
    try:
        inner = _audit(BundledLogs(backend, log), lambda: None, judge)
    except StoreError as error:
        if error.code not in DAMAGE:
            raise
        found.disagreement = Disagreement(log, length(backend, log), str(error))
    found.under_other_rules += inner.under_other_rules
    found.skipped += [f"{log}, {it}" for it in inner.skipped if not _holds_notes(it)]
    if inner.disagreement:
        found.disagreement = evolve(inner.disagreement, log=f"{log}, {inner.disagreement.log}")


def _holds_notes(log: str) -> bool:
    """The run's chain covers these, and they hold no decision to make again."""
    return log in (NOTES, UNMETERED, REPLACED) or log.startswith(ASIDES_PREFIX)


def _count(verdicts: Iterable[bool], log: str, found: Audit, on_record: Callable[[], object]) -> None:
    """Each verdict says whether a record that holds was made under today's rules."""
    position = 0
    try:
        for under_todays_rules in verdicts:
            position += 1
            found.under_other_rules += not under_todays_rules
            on_record()
    except DisagreementError as error:
        found.disagreement = Disagreement(log, position, error.reason, error.rules, error.differences)
    except (StoreError, Refused) as error:
        if error.code not in DAMAGE:
            raise
        found.disagreement = Disagreement(log, position, str(error))
    found.logs, found.records = found.logs + 1, found.records + position
