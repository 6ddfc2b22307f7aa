"""Replays one subject's log through the model, a record at a time."""

from collections.abc import Iterator

from attrs import Factory, define, evolve
from msgspec.structs import replace

from onceward.adapters.authority import SPEC, translation
from onceward.kernel.authority import records, rulings
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.state import Entry, Subject
from onceward.kernel.digests import canonical
from onceward.kernel.errors import StoreError
from onceward.kernel.log.wrapped import Record
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Table
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.oracle import Oracle
from onceward.spec.rules import reasons
from onceward.spec.values import Difference
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.tooling.audit import recorded
from onceward.tooling.audit.revisions import head_after

# A log holds the subject, and no permit that is in a writer's hands.
AS_RECORDED = evolve(
    SPEC,
    step=recorded.model_step,
    observable=lambda world: world.subject,
    with_observed=lambda world, subject: world._replace(subject=subject),
)
SCOPE = actions.Scope("audit", EMPTY, EMPTY)


@define(eq=False)
class DisagreementError(Exception):
    reason: str
    rules: list[str] = Factory(list)
    differences: list[Difference] = Factory(list)


@define
class Run:
    """A run that has claimed a node, and whose last record has not been seen."""

    operation: model.Operation
    commits: int  # As many as there had been when it claimed.
    attempt: model.Attempt | None = None


class Replay:
    """The state before each record has been checked already, so each is judged from there."""

    def __init__(self, store: AuthorityStore, subject_id: str):
        self._store, self._id, self._oracle = store, subject_id, Oracle(Machine(AS_RECORDED, SCOPE))
        self._runs: dict[int, Run] = {}
        self._has_met_other_rules = False

    def __iter__(self) -> Iterator[bool]:
        """For each record that holds, whether it was made under today's rules. Raises at any other."""
        subject, saved = None, self._store.backend.load_checkpoint(PREFIX + self._id)
        checkpoint = records.restore(saved, "the checkpoint") if saved else None
        # One at a time, so that a store that finds damage does so at the very record.
        for record, change in self._store.history(self._id, page_size=1):
            if subject is None:
                subject = records.blank(change, "the first record")
                genesis = records.genesis(subject.charter, change.plans)
                if (
                    change != replace(genesis, head=head_after(None, change))
                    and change.rules == records.RULES
                ):
                    raise DisagreementError("it does more than create the subject", ["CAS-4"])
            subject = self._follow(subject, change, record)
            if checkpoint and checkpoint.position == subject.position and checkpoint != subject:
                raise DisagreementError("the checkpoint that covers it is not the state that the log gives")
            yield change.rules == records.RULES
        if subject is None or (checkpoint and checkpoint.position > subject.position):
            raise StoreError("authority-head-not-found", "it is missing")

    def _follow(self, before: Subject, change: Change, record: Record) -> Subject:
        try:
            after = records.apply(before, change, record)
            if change.rules != records.RULES:
                self._has_met_other_rules = True
                self._runs.clear()
            elif before.position:
                self._check_bookkeeping(before, change, record)
                self._replay(before, change, after)
        except Mismatch as fault:
            why = fault.error or reasons(SPEC.book, fault.rules, fault.actual_step or fault.step)
            raise DisagreementError(
                why or "the model would have decided otherwise", fault.rules, fault.differences
            ) from None
        except (KeyError, ValueError) as error:
            raise DisagreementError(f"it names something that is not there: {error}") from None
        return after

    def _check_bookkeeping(self, before: Subject, change: Change, record: Record) -> None:
        backend, log = self._store.backend, PREFIX + self._id
        if change.head != (head_after(before.head, change) if change.commit else None):
            raise DisagreementError("its revision is not the digest of what it commits", ["CAS-2", "CAS-3"])
        if change.commit and backend.find(log, records.permit_key(change.commit.permit_id), before.position):
            raise DisagreementError("its permit had been spent already", ["PERMIT-1"])
        # An effect that cannot be found would be run again.
        for key in records.keys(change):
            if backend.find(log, key, before.position + 1) != canonical(record):
                raise DisagreementError(
                    f"the store's index does not lead to it from {key[1:]!r}", ["JOURNAL-3"]
                )

    def _replay(self, before: Subject, change: Change, after: Subject) -> None:
        fence = before.position if change.fence is None else change.fence
        if change.request:
            self._runs[fence] = Run(translation.operation(change.request), before.head.commits)
        elif fence not in self._runs:
            if self._has_met_other_rules:
                return  # The run began under those rules.
            raise DisagreementError("it continues a run that is not under way", ["JOURNAL-4"])
        run, writer = self._runs[fence], str(fence)
        names, entries = self._concerned(before, change, run.operation)
        fences = {it: str(it) for it in (*(ticket.fence for ticket in before.tickets.values()), fence)}
        world = self._world(recorded.subject(before, names, entries, fences), before, change, fence)
        for node in change.abandoned:
            world = self._oracle.take(world, None, actions.Disconnect(str(before.tickets[node].fence))).after

        if not change.claimed and (
            change.commit or writer not in {str(it.fence) for it in after.tickets.values()}
        ):
            del fences[fence], self._runs[fence]
        started = tuple(
            effect
            for effect in run.operation.effects
            if _is_running(change.entries.get(effect.id), fence)
            and not _is_running(entries.get(effect.id), fence)
        )
        held = recorded.subject(after, names, entries | change.entries, fences)
        action = actions.Run(writer) if change.request else actions.Record(writer)
        step = self._oracle.take(world, recorded.Recorded(change, started, held), action)
        run.attempt = step.after.writers[writer].attempt

    def _concerned(
        self, before: Subject, change: Change, operation: model.Operation
    ) -> tuple[set[str], dict[str, Entry]]:
        ids = [*(effect.id for effect in operation.effects), *change.entries, *before.open]
        entries = self._store.find_entries(before, list(dict.fromkeys(ids)))
        names = {
            operation.node,
            *change.nodes,
            *change.ledgers,
            *change.plans,
            *operation.node_limits,
            *(change.raised.node_limits if change.raised else ()),
            *change.released,
            *before.tickets,
        }
        names |= {entry.node for entry in entries.values()} | {new.name for new in operation.nodes}
        return names | set(before.ledgers if change.ended else ()), entries

    def _world(self, subject: model.Subject, before: Subject, change: Change, fence: int) -> model.World:
        run = self._runs[fence]
        permit = model.Permit(0, run.operation, "fresh" if run.commits == before.head.commits else "stale")
        permit = permit._replace(overtaken=_clears_another_run(before, change))
        reports = tuple(translation.report(it, change.entries.get(it.effect_id)) for it in change.reports)
        attempt = run.attempt and run.attempt._replace(reports=reports)
        asked = [(call.verb, call.effect.id) for call in attempt.calls] if attempt else []
        if asked != [(report.verb, report.effect_id) for report in change.reports]:
            raise DisagreementError(
                f"it does not report on the calls that the model would have made, {asked}", ["EFFECT-1"]
            )
        writers = {str(ticket.fence): model.Writer() for ticket in before.tickets.values()}
        for node in change.abandoned:  # The invariants tell whose ticket it is by the operation.
            ticket = before.tickets[node].fence
            if ticket in self._runs:
                writers[str(ticket)] = model.Writer(
                    model.Permit(ticket, self._runs[ticket].operation, "stale")
                )
        return model.World(subject, Table({**writers, str(fence): model.Writer(permit, attempt)}))


def _clears_another_run(before: Subject, change: Change) -> bool:
    """Than its permit names. One that names none leaves nothing to compare."""
    if not (change.commit and change.request):
        return False
    return rulings.run_named_by(change.commit.permit_id) not in (
        None,
        rulings.run_to_clear(before, change.request),
    )


def _is_running(entry: Entry | None, fence: int) -> bool:
    return entry is not None and entry.status == "started" and entry.fence == fence
