"""One record of a real log, standing where the kernel would in a check."""

from collections.abc import Iterable, Mapping

from attrs import frozen

from onceward.adapters.authority import translation
from onceward.kernel.authority.dimensions import add
from onceward.kernel.authority.draft import Draft
from onceward.kernel.authority.records import FINISHED, Change, Snapshot
from onceward.kernel.authority.state import Entry, Subject
from onceward.model.authority import actions, step
from onceward.model.authority import state as model
from onceward.model.authority.values import EMPTY, Amounts, Table

# No real id has a control character.
THE_REST = "\0the other nodes"


@frozen
class Recorded:
    """An adapter that gives the decision which the record holds."""

    change: Change
    started: tuple[model.Effect, ...]  # What the record marks as started.
    after: model.Subject

    def apply(self, action: object) -> model.Answer:
        if (commit := self.change.commit) is None:
            return _journal_write(self.started)
        values = Table({effect_id: self.after.journal[effect_id].value for effect_id in commit.completed})
        answer = translation.refusal(commit.failure.exception()) if commit.failure else model.Answer()
        return _as_recorded(
            answer._replace(outcome=commit.outcome, committed=True, receipt="new", values=values)
        )

    def observe(self) -> model.Subject:
        return self.after


def model_step(
    scope: actions.Scope, world: model.World, action: actions.Action
) -> tuple[model.World, model.Answer]:
    """With as much of the answer as a record holds. A probe or a compensation shows in the next record."""
    after, answer = step(scope, world, action)
    if not answer.committed:
        return after, _journal_write(call.effect for call in answer.calls if call.verb == "execute")
    return after, _as_recorded(answer)


def _as_recorded(answer: model.Answer) -> model.Answer:
    """Without any newer field, or a store that does not hold it would be accused."""
    held = ("outcome", "code", "dimension", "budget_code", "committed", "receipt", "values")
    return model.Answer(**{name: getattr(answer, name) for name in held})


def _journal_write(started: Iterable[model.Effect]) -> model.Answer:
    calls = tuple(model.Call("execute", effect) for effect in started)
    return model.Answer("calling", calls=calls) if calls else model.Answer()


def subject(
    held: Subject, names: Iterable[str], entries: Mapping[str, Entry], fences: translation.Fences
) -> model.Subject:
    """The part of a subject that one record can concern, so that an audit's cost does not grow with it.

    All other nodes are folded into one, and the holds of all other effects into one entry for each node.
    If a record changed those, the totals would show it.
    """
    draft = Draft(Snapshot(held))
    nodes = {name: translation.node(draft, name, fences) for name in names if name in held.nodes}
    journal = {name: translation.entry(it, fences, translation.digested) for name, it in entries.items()}
    used, unfinished, holds = held.used, held.unfinished, {THE_REST: held.held}
    for name, node in nodes.items():
        used, unfinished = add(used, node.used, -1), unfinished - (node.phase not in FINISHED)
        holds[name] = draft.ledger(name).held
        holds[THE_REST] = add(holds[THE_REST], holds[name], -1)
    for entry in entries.values():
        holder = entry.node if entry.node in nodes else THE_REST
        holds[holder] = add(holds[holder], entry.hold, -1)
    nodes[THE_REST] = model.Node(EMPTY, phase="pending" if unfinished else "completed", charged=Amounts(used))
    for name, hold in holds.items():
        if hold:
            journal[f"\0other effects on {name}"] = model.Entry(
                name, "pure", ("", ""), "completed", hold=Amounts(hold)
            )
    return translation.subject(draft, Table(nodes), Table(journal))
