"""Has the model take the step that a subject's record holds, and holds the two against each other."""

from collections.abc import Mapping

from attrs import evolve

from onceward.adapters.authority import SPEC, translation
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.state import Entry, Subject
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Table
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.oracle import Oracle
from onceward.spec.rules import RuleBook, reasons
from onceward.tooling.audit import recorded
from onceward.tooling.audit.cases import Awaited, Case, Run
from onceward.tooling.audit.errors import DisagreementError
from onceward.tooling.audit.likeness import likeness

# A log holds the subject, and no permit that is in a writer's hands. Nobody counts its hard cases.
AS_RECORDED = evolve(
    SPEC,
    book=RuleBook({name: evolve(it, witness=lambda _: False) for name, it in SPEC.book.rules.items()}),
    step=recorded.model_step,
    observable=lambda world: world.subject,
    with_observed=lambda world, subject: world._replace(subject=subject),
)
SCOPE = actions.Scope("audit", EMPTY, EMPTY)
MOST_REMEMBERED = 4096


class Judge:
    def __init__(self) -> None:
        self._oracle = Oracle(Machine(AS_RECORDED, SCOPE))
        self._held: dict[bytes, Awaited | None] = {}  # By the likeness of a record that has held.

    def take(self, case: Case, runs: Mapping[int, Run]) -> Awaited | None:
        """What the run waits for next. `runs` are those under way. Raises `DisagreementError`."""
        if (like := likeness(case)) in self._held:
            return self._held[like]
        try:
            awaited = self._step(case, runs)
        except Mismatch as fault:
            why = fault.error or reasons(SPEC.book, fault.rules, fault.actual_step or fault.step)
            raise DisagreementError(
                why or "the model would have decided otherwise", fault.rules, fault.differences
            ) from None
        if len(self._held) >= MOST_REMEMBERED:
            self._held.clear()
        if like:
            self._held[like] = awaited
        return awaited

    def _step(self, case: Case, runs: Mapping[int, Run]) -> Awaited | None:
        run, before, change, after, entries = case
        fence, writer, nodes = run.fence, str(run.fence), case.nodes
        fences = {it: str(it) for it in (*(ticket.fence for ticket in before.tickets.values()), fence)}
        writers = {**_bystanders(runs, before, change), writer: _writer(case)}
        world = model.World(recorded.subject(before, nodes, entries, fences), Table(writers))
        for node in change.abandoned:
            world = self._oracle.take(world, None, actions.Disconnect(str(before.tickets[node].fence))).after
        if case.ends_the_run:
            del fences[fence]
        started = tuple(
            effect
            for effect in run.operation.effects
            if _is_running(change.entries.get(effect.id), fence)
            and not _is_running(entries.get(effect.id), fence)
        )
        held = recorded.subject(after, nodes, entries | change.entries, fences)
        action = actions.Run(writer) if change.request else actions.Record(writer)
        step = self._oracle.take(world, recorded.Recorded(change, started, held), action)
        if (attempt := step.after.writers[writer].attempt) is None:
            return None
        places = {effect: at for at, effect in enumerate(run.operation.effects)}
        return Awaited(tuple((verb, places[effect]) for verb, effect in attempt.calls), attempt.doubt)


def _writer(case: Case) -> model.Writer:
    run, change = case.run, case.change
    permit = model.Permit(
        0, run.operation, "fresh" if case.is_fresh else "stale", overtaken=case.is_overtaken
    )
    awaited = run.awaited.calls if run.awaited else ()
    calls = tuple(model.Call(verb, run.operation.effects[at]) for verb, at in awaited)
    asked = [(call.verb, call.effect.id) for call in calls]
    if asked != [(report.verb, report.effect_id) for report in change.reports]:
        raise DisagreementError(
            f"it does not report on the calls that the model would have made, {asked}", ["EFFECT-1"]
        )
    reports = tuple(translation.report(it, change.entries.get(it.effect_id)) for it in change.reports)
    return model.Writer(permit, run.awaited and model.Attempt(calls, reports, run.awaited.doubt))


def _bystanders(runs: Mapping[int, Run], before: Subject, change: Change) -> dict[str, model.Writer]:
    writers = {str(ticket.fence): model.Writer() for ticket in before.tickets.values()}
    for node in change.abandoned:  # The invariants tell whose ticket it is by the operation.
        if run := runs.get(before.tickets[node].fence):
            writers[str(run.fence)] = model.Writer(model.Permit(run.fence, run.operation, "stale"))
    return writers


def _is_running(entry: Entry | None, fence: int) -> bool:
    return entry is not None and entry.status == "started" and entry.fence == fence
