"""One operation from permit to commit, and what the world may do to it on the way."""

from collections.abc import Callable
from typing import NamedTuple

from onceward.model.authority import actions as do
from onceward.model.authority.state import (
    IDLE,
    Answer,
    Attempt,
    Call,
    Code,
    Effect,
    Operation,
    Permit,
    Refusal,
    Subject,
    World,
    Writer,
)
from onceward.model.authority.transitions import budgets, effects, journal, lifecycle, permits, status
from onceward.model.authority.transitions.budgets import blocked
from onceward.model.authority.values import Table


class Decision(NamedTuple):
    subject: Subject
    answer: Answer = Answer()
    attempt: Attempt | None = None  # If the run goes on.


def initial(scope: do.Scope) -> World:
    nodes = {name: budgets.new_node(limits, scope.allowed_paths) for name, limits in scope.nodes.items()}
    subject = Subject(Table(nodes), budgets.with_defaults("subject", scope.limits), scope.canon)
    return World(subject, Table(dict.fromkeys(scope.menus, IDLE)))


def decide(subject: Subject, writer: Writer, action: do.Action) -> Decision:
    """The store's part of a step. It reads no clock, so `Wait` and `Restart` change nothing (TELEMETRY-1)."""
    match action:
        case do.Issue(_, operation):
            refusal = permits.preflight(subject, operation)
            return Decision(subject, blocked(refusal) if refusal else Answer("permitted"))
        case do.Run(name) if writer.permit:
            return _begin(subject, name, writer.permit)
        case do.Record(name) if writer.permit and writer.attempt:
            after, answer, attempt = _resume(subject, name, writer.permit, writer.attempt)
            return Decision(after if attempt else journal.end_run(after, name), answer, attempt)
        case do.Crash(name):
            return Decision(journal.end_run(subject, name))
        case do.Disconnect(name):
            return Decision(journal.end_ticket(subject, name))
        case do.Look():
            return Decision(subject, Answer(view=status.view(subject)))
        case do.Tamper(_, how) | do.Misuse(how) | do.Mistake(how) if how in permits.REFUSED:
            return Decision(subject, blocked(Refusal(permits.REFUSED[how])))
    return Decision(subject)


def remember(
    scope: do.Scope,
    writers: Table[Writer],
    readers: frozenset[str],
    writer: Writer,
    action: do.Action,
    answer: Answer,
    attempt: Attempt | None,
) -> tuple[Table[Writer], frozenset[str]]:
    """The writers' part of a step. They know the store only by its answer."""
    if answer.committed and writer.permit:
        writers = permits.move_revision(writers, writer.permit, answer)
    if answer.calls:
        writers = permits.overtake_rulings(writers, [it.id for verb, it in answer.calls if verb == "execute"])
    match action:
        case do.Issue(name, operation) if answer.outcome == "permitted":
            writer = Writer(permits.issue(writers, name, operation))
        case do.Run(name) | do.Record(name) if attempt:
            writer = Writer(writer.permit, attempt)
        case do.Run(name) | do.Record(name) | do.Crash(name):
            writer = Writer(writers[name].permit if scope.keeps_permits else None)
        case do.Execute(name, reports) if writer.attempt:
            writer = Writer(writer.permit, writer.attempt._replace(reports=reports))
        case do.Share(name, peer):
            writer = Writer(writers[peer].permit)
        case do.Read(name):
            return writers, readers | {name}
        case _:
            return writers, readers
    return writers.put(name, writer), readers - {name}


def step(
    scope: do.Scope,
    world: World,
    action: do.Action,
    decide: Callable[..., Decision] = decide,
    remember: Callable[..., tuple[Table[Writer], frozenset[str]]] = remember,
) -> tuple[World, Answer]:
    """One atomic step: what the store decides, and then what the writers remember of it."""
    writer = world.writers.get(getattr(action, "writer", ""), IDLE)
    subject, answer, attempt = decide(world.subject, writer, action)
    writers, readers = remember(scope, world.writers, world.readers, writer, action, answer, attempt)
    return World(subject, writers, readers), answer


def _begin(subject: Subject, name: str, permit: Permit) -> Decision:
    """A run's first write: it commits at once, or claims its node."""
    operation = permit.operation
    if answer := permits.admit(subject, permit):
        return Decision(subject, answer)
    if refusal := permits.preflight(subject, operation):
        return Decision(subject, blocked(refusal))
    if not subject.unfinished(operation) or subject.nodes[operation.node].failure:
        return Decision(*lifecycle.commit(subject, operation))
    return _call_next(journal.claim(subject, name, operation), name, operation)


def _resume(subject: Subject, name: str, permit: Permit, attempt: Attempt) -> Decision:
    """What was reported is journalled whatever else happens. Only then does the run go on (EFFECT-2)."""
    operation = permit.operation
    subject, doubt = effects.record(subject, name, operation, attempt)
    subject = lifecycle.end_if_finished(subject)
    node = subject.nodes[operation.node]
    if node.ticket == name and (to_undo := effects.to_compensate(subject, attempt)):
        return _calling(subject, [Call("compensate", effect) for effect in to_undo], doubt)
    if doubt:
        return Decision(subject, blocked(Refusal(doubt)))
    if refusal := permits.compare(permit, holds_ticket=node.ticket == name):
        return Decision(subject, blocked(refusal))
    if node.failure or not subject.unfinished(operation):
        return Decision(*lifecycle.commit(journal.end_ticket(subject, name), operation))
    if refusal := budgets.afford(subject, operation.node, _next_batch(subject, operation)):
        return Decision(subject, blocked(refusal))
    return _call_next(subject, name, operation)


def _next_batch(subject: Subject, operation: Operation) -> list[Effect]:
    unfinished = subject.unfinished(operation)
    return unfinished if operation.together else unfinished[:1]


def _call_next(subject: Subject, name: str, operation: Operation) -> Decision:
    """Probe what must be probed (EFFECT-1). Otherwise start the next effects, and then call (JOURNAL-2)."""
    batch = _next_batch(subject, operation)
    in_doubt = [effect for effect in batch if subject.status(effect.id) == "started"]
    if probes := [Call("probe", effect) for effect in in_doubt if effect.effect_class == "probeable"]:
        return _calling(subject, probes)
    for effect in batch:
        subject = journal.start(subject, name, effect)
    return _calling(subject, [Call("execute", effect) for effect in batch])


def _calling(subject: Subject, calls: list[Call], doubt: Code | None = None) -> Decision:
    return Decision(subject, Answer("calling", calls=tuple(calls)), Attempt(tuple(calls), doubt=doubt))
