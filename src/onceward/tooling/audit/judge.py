"""Has the model take the step that a subject's record holds, and holds the two against each other."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from attrs import define, evolve

from onceward.adapters.authority import SPEC, translation
from onceward.kernel.authority import rulings
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.requests import Request
from onceward.kernel.authority.state import Entry, Subject
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Table
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.oracle import Oracle
from onceward.spec.rules import RuleBook, reasons
from onceward.tooling.audit import recorded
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


class Awaited(NamedTuple):
    """The model's `Attempt`, before any report."""

    calls: tuple[tuple[Literal["execute", "probe", "compensate"], int], ...]  # With each effect's place.
    doubt: model.Code | None


@define
class Run:
    """A run that has claimed a node, and whose last record has not been seen."""

    request: Request
    fence: int
    commits: int  # As many as there had been when it claimed.
    awaited: Awaited | None = None

    @cached_property
    def operation(self) -> model.Operation:
        return translation.operation(self.request)

    def ends_at(self, change: Change, after: Subject) -> bool:
        return not change.claimed and (
            change.commit is not None or all(it.fence != self.fence for it in after.tickets.values())
        )


class Judge:
    def __init__(self) -> None:
        self._oracle = Oracle(Machine(AS_RECORDED, SCOPE))
        self._held: dict[bytes, Awaited | None] = {}  # By the likeness of a record that has held.

    def take(
        self,
        run: Run,
        runs: Mapping[int, Run],
        before: Subject,
        change: Change,
        after: Subject,
        entries: dict[str, Entry],
    ) -> None:
        """Raises `DisagreementError`."""
        nodes = _nodes_concerned(before, change, run.request, entries)
        more = _of_the_permit(run, before, change), run.awaited
        like = likeness(before, change, after, run.request, run.fence, nodes, entries, more)
        if like in self._held:
            run.awaited = self._held[like]
            return
        try:
            run.awaited = self._step(run, runs, before, change, after, entries, nodes)
        except Mismatch as fault:
            why = fault.error or reasons(SPEC.book, fault.rules, fault.actual_step or fault.step)
            raise DisagreementError(
                why or "the model would have decided otherwise", fault.rules, fault.differences
            ) from None
        if len(self._held) >= MOST_REMEMBERED:
            self._held.clear()
        if like:
            self._held[like] = run.awaited

    def _step(
        self,
        run: Run,
        runs: Mapping[int, Run],
        before: Subject,
        change: Change,
        after: Subject,
        entries: dict[str, Entry],
        nodes: list[str],
    ) -> Awaited | None:
        fence, writer = run.fence, str(run.fence)
        fences = {it: str(it) for it in (*(ticket.fence for ticket in before.tickets.values()), fence)}
        writers = {**_bystanders(runs, before, change), writer: _writer(run, before, change)}
        world = model.World(recorded.subject(before, nodes, entries, fences), Table(writers))
        for node in change.abandoned:
            world = self._oracle.take(world, None, actions.Disconnect(str(before.tickets[node].fence))).after
        if run.ends_at(change, after):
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


def _nodes_concerned(
    before: Subject, change: Change, request: Request, entries: Mapping[str, Entry]
) -> list[str]:
    names = {
        request.node,
        *request.nodes,
        *request.node_limits,
        *change.nodes,
        *change.ledgers,
        *change.plans,
        *(change.raised.node_limits if change.raised else ()),
        *change.released,
        *before.tickets,
        *(before.ledgers if change.ended else ()),
    }
    return sorted(names.union([entry.node for entry in entries.values()]))


def _writer(run: Run, before: Subject, change: Change) -> model.Writer:
    is_fresh, is_overtaken = _of_the_permit(run, before, change)
    permit = model.Permit(0, run.operation, "fresh" if is_fresh else "stale", overtaken=is_overtaken)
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


def _of_the_permit(run: Run, before: Subject, change: Change) -> tuple[bool, bool]:
    """Whether it is fresh, and whether the record clears another run than the one that it names, if any."""
    named = rulings.run_named_by(change.commit.permit_id) if change.commit and change.request else None
    is_overtaken = named is not None and named != rulings.run_to_clear(before, run.request)
    return run.commits == before.head.commits, is_overtaken


def _is_running(entry: Entry | None, fence: int) -> bool:
    return entry is not None and entry.status == "started" and entry.fence == fence
