"""One operation from permit to commit, and what the world may do to it on the way."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import get_args

from onceward.model.authority import budgets, commits, effects, inputs, journal, lifecycle, permits
from onceward.model.authority.actions import (
    Action,
    Crash,
    Disconnect,
    Execute,
    Issue,
    Look,
    Mistake,
    Misuse,
    Read,
    Record,
    Restart,
    Run,
    Scope,
    Share,
    Tamper,
    Wait,
)
from onceward.model.authority.budgets import blocked
from onceward.model.authority.state import (
    Answer,
    Attempt,
    Call,
    Effect,
    Operation,
    Permit,
    Refusal,
    Report,
    Subject,
    World,
    Writer,
)
from onceward.model.authority.values import Table

PROBE_REPORTS = (Report("happened", value="found"), Report("not-happened"), Report("cannot-tell"))
NOTHING_TO_UNDO = Report("nothing-to-undo")
TAMPERINGS = get_args(Tamper.__annotations__["how"])
MISTAKES = get_args(Mistake.__annotations__["how"])
MISUSES = get_args(Misuse.__annotations__["how"])


def initial(scope: Scope) -> World:
    nodes = Table(
        {name: budgets.new_node(limits, scope.allowed_paths) for name, limits in scope.nodes.items()}
    )
    subject = Subject(nodes, budgets.with_defaults("subject", scope.limits), scope.canon)
    return World(subject, Table(dict.fromkeys(scope.menus, Writer())))


def enabled(scope: Scope, world: World) -> list[Action]:
    actions: list[Action] = []
    for name, writer in world.writers.items():
        actions += _moves(scope, world, name, writer)
        actions += _upsets(scope.upsets, world, name, writer)
    writers = world.writers.values()
    # A permit or a report in a writer's hands does not show in the store, so one look is enough.
    if all(
        not attempt.reports if attempt else not permit or scope.keeps_permits for permit, attempt in writers
    ):
        actions += [Look(), Wait()] if Wait in scope.upsets else [Look()]
    if not world.readers and not any(writer.attempt for writer in writers):
        actions += [Restart()] if Restart in scope.upsets else []
        actions += map(Misuse, MISUSES) if Misuse in scope.upsets else []
        actions += map(Mistake, MISTAKES) if Mistake in scope.upsets else []
    return actions


def _moves(scope: Scope, world: World, name: str, writer: Writer) -> Iterator[Action]:
    permit, attempt = writer
    if attempt and attempt.reports:
        yield Record(name)
    elif attempt:
        answers = {
            "execute": scope.reports,
            "compensate": (*scope.reports, NOTHING_TO_UNDO),
            "probe": PROBE_REPORTS,
        }
        choices = [answers[call.verb] for call in attempt.calls]
        yield from (Execute(name, reports) for reports in product(*choices))
    else:
        if permit:
            yield Run(name)
        if not permit or scope.keeps_permits:
            yield from (Issue(name, operation) for operation in scope.menu(name, world.subject))


def _upsets(kinds: tuple[type, ...], world: World, name: str, writer: Writer) -> Iterator[Action]:
    permit, attempt = writer
    if Read in kinds and permit and name not in world.readers and (not attempt or attempt.reports):
        yield Read(name)
    if Tamper in kinds and permit and not attempt:
        yield from (Tamper(name, how) for how in TAMPERINGS)
    if Share in kinds and not permit:
        yield from (Share(name, peer) for peer, other in world.writers.items() if other.permit)
    # A writer that has read ahead counts as having acted before any later death, so none is put between.
    if Crash in kinds and (attempt or name in world.readers) and world.readers <= {name}:
        yield Crash(name)
    if (
        Disconnect in kinds
        and not world.readers
        and any(it.ticket == name for it in world.subject.nodes.values())
    ):
        yield Disconnect(name)


def step(scope: Scope, world: World, action: Action) -> tuple[World, Answer]:
    """One atomic step. It reads no clock, so `Wait` changes nothing, and nor does `Restart` (TELEMETRY-1)."""
    after, answer = world, Answer()
    match action:
        case Issue(name, operation):
            after, answer = permits.issue(world, name, operation)
        case Run(name) | Record(name):
            after, answer = _write(scope, world, name)
        case Execute(name, reports):
            permit, attempt = world.writers[name]
            after = world.with_writer(name, Writer(permit, attempt and attempt._replace(reports=reports)))
        case Read(name):
            after = world._replace(readers=world.readers | {name})
        case Share(name, peer):
            after = world.with_writer(name, Writer(world.writers[peer].permit))
        case Crash(name):
            after = _leave(scope, world, name)
        case Disconnect(name):
            after = world._replace(subject=journal.end_ticket(world.subject, name))
        case Tamper(_, how):
            answer = blocked(permits.refuse_tampering(how))
        case Misuse(how):
            answer = blocked(commits.refuse_misuse(how))
        case Mistake(how) if refusal := inputs.refuse_mistake(how):
            answer = blocked(refusal)
        case Look():
            answer = Answer(view=lifecycle.view(world.subject))
    return after, answer


def _write(scope: Scope, world: World, name: str) -> tuple[World, Answer]:
    """One atomic write: the first of a run, or a later one."""
    permit, attempt = world.writers[name]
    assert permit is not None
    if attempt is None:
        subject, outcome = _begin(world.subject, name, permit)
    else:
        subject, outcome = _resume(world.subject, name, permit, attempt)
    world = world._replace(subject=subject)
    if isinstance(outcome, Attempt):
        return world.with_writer(name, Writer(permit, outcome)), Answer("calling", calls=outcome.calls)
    if outcome.committed:
        world = commits.move_revision(world, permit, outcome)
    return _leave(scope, world, name), outcome


@lru_cache(4096)
def _begin(subject: Subject, name: str, permit: Permit) -> tuple[Subject, Attempt | Answer]:
    operation = permit.operation
    if answer := permits.admit(permit):
        return subject, answer
    if refusal := permits.preflight(subject, operation):
        return subject, blocked(refusal)
    if not subject.unfinished(operation) or subject.nodes[operation.node].failure:
        return commits.commit(subject, operation)
    return _call_next(journal.claim(subject, name, operation), name, operation)


@lru_cache(4096)
def _resume(
    subject: Subject, name: str, permit: Permit, attempt: Attempt
) -> tuple[Subject, Attempt | Answer]:
    """What was reported is journalled whatever else happens. Only then does the run go on, if it may.

    Enforces EFFECT-2.
    """
    operation = permit.operation
    subject, doubt, to_undo = effects.hear(subject, name, operation, attempt)
    subject = lifecycle.end_if_finished(subject)
    node = subject.nodes[operation.node]
    if to_undo:
        return subject, Attempt(tuple(Call("compensate", effect) for effect in to_undo), doubt=doubt)
    if doubt:
        return subject, blocked(Refusal(doubt))
    if refusal := commits.compare(permit, holds_ticket=node.ticket == name):
        return subject, blocked(refusal)
    if node.failure or not subject.unfinished(operation):
        return commits.commit(journal.end_ticket(subject, name), operation)
    if refusal := budgets.afford(subject, operation.node, _next_batch(subject, operation)):
        return subject, blocked(refusal)
    return _call_next(subject, name, operation)


def _next_batch(subject: Subject, operation: Operation) -> list[Effect]:
    return subject.unfinished(operation)[: None if operation.together else 1]


def _call_next(subject: Subject, name: str, operation: Operation) -> tuple[Subject, Attempt]:
    """Probe what must be probed. Otherwise start the next effects, and only then call for them.

    Enforces JOURNAL-2, EFFECT-1.
    """
    batch = _next_batch(subject, operation)
    if to_probe := [effect for effect in batch if effects.needs_probe(subject, effect)]:
        return subject, Attempt(tuple(Call("probe", effect) for effect in to_probe))
    for effect in batch:
        subject = journal.start(subject, name, effect)
    return subject, Attempt(tuple(Call("execute", effect) for effect in batch))


def _leave(scope: Scope, world: World, name: str) -> World:
    writer = Writer(world.writers[name].permit if scope.keeps_permits else None)
    return World(_without(world.subject, name), world.writers, world.readers).with_writer(name, writer)


@lru_cache(4096)
def _without(subject: Subject, name: str) -> Subject:
    """However a run ends, its ticket ends with it, and no report will come from it any more."""
    subject = journal.end_ticket(subject, name)
    for effect_id, entry in subject.journal.items():
        if entry.runner == name:
            subject = subject.with_entry(effect_id, runner=None)
    return subject
