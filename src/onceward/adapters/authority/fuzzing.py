"""The wide worlds in which the authority runtime is fuzzed, and the situations that walks seek."""

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache, partial
from itertools import count
from typing import get_args

from attrs import evolve, frozen

from onceward.adapters.authority.disks import SCOPE_ON
from onceward.adapters.authority.scopes import DONE, ESCALATE, FAILED, RAISED, SAMPLED, STOP, on
from onceward.adapters.authority.variations import LONGEST_WALL_TIME
from onceward.model.authority import Step, actions
from onceward.model.authority.state import (
    UNRESOLVED,
    Canon,
    Effect,
    EffectClass,
    Limits,
    NewNode,
    Operation,
    RepairScope,
    Report,
    Subject,
    World,
)
from onceward.model.authority.transitions import paths
from onceward.model.authority.transitions.budgets import DIMENSIONS, exhausted
from onceward.model.authority.transitions.lifecycle import FINISHED, plainest
from onceward.model.authority.values import NOTHING, Amounts, Table

# These need effects, or end a walk if they come too soon. Any other operation is always on the menu.
PICKED_WITH_CARE = ("perform", "repair", "complete", "fail", "invalidate-node", "escalate", "stop")
# The menus and these reports are plain. variations.py draws the other values.
REPORTS = (DONE, Report("done", Amounts(tokens=7), advanced=False), FAILED, RAISED)
LONG = "x" * 300
CLASSES = get_args(EffectClass)


@frozen
class OpenScope(actions.Scope):
    """Its menu follows the subject, so there is always new work to ask for."""

    lifetime: int = 8  # Effects in the journal before `stop` and `invalidate-node` are on the menu.

    def menu(self, writer: str, subject: Subject) -> tuple[Operation, ...]:
        return _menu(subject, self.lifetime)

    @property
    def bounds(self) -> str:
        return (
            f"{len(self.menus)} writers; any operation, effect class and fault; nodes and effects as it goes"
        )


@lru_cache(64)
def _menu(subject: Subject, lifetime: int) -> tuple[Operation, ...]:
    """The same whatever the order of the subject's tables, which equal subjects need not share."""
    names = sorted(subject.nodes, key=lambda it: (subject.nodes[it].phase in FINISHED, len(it), it))
    old_enough, menu = len(subject.journal) >= lifetime, []
    if len(names) < 4 + len(subject.journal) // 8:
        menu.append(Operation("add-nodes", nodes=(NewNode(f"n{len(names)}", Table(turns=20)),)))
    for node in dict.fromkeys(names[:2] + names[-1:]):
        done = sorted(subject.entries(node, "completed"))
        unfinished = sorted(subject.entries(node, "planned", "failed", *UNRESOLVED))
        entries = {id: subject.journal[id] for id in unfinished[:2] + done[-1:]}
        again = tuple(Effect(id, it.effect_class, *it.work) for id, it in entries.items())
        unused = (it for it in map(partial(_new_effect, node), count()) if it.id not in subject.journal)
        in_doubt = tuple(sorted(subject.entries(node, *UNRESOLVED)))
        menu += _menu_of_node(node, again, next(unused), next(unused), in_doubt)
        if len(done + unfinished) >= 2:
            menu += [on(node, "complete"), on(node, "fail")]
        if exhausted(subject, node):
            menu.append(_twice_what_is_used(subject, node))
        if old_enough:
            menu.append(on(node, "invalidate-node"))
    return (*menu, STOP, ESCALATE) if old_enough else tuple(menu)


def _twice_what_is_used(subject: Subject, node: str) -> Operation:
    """A raise of each limit that has been reached."""

    def doubled(limits: Limits, used: Amounts) -> Limits:
        reached = {it: used[it] for it, limit in limits.items() if limit is not None and used[it] >= limit}
        return Table({name: 2 * it + 1 if it < LONGEST_WALL_TIME else None for name, it in reached.items()})

    own = subject.nodes[node]
    limits, node_limits = doubled(subject.limits, subject.used), doubled(own.limits, own.used)
    if not (limits or node_limits):  # It has touched a path that is not allowed.
        return plainest("raise-limit", node)
    return Operation("raise-limit", limits=limits, node_limits=Table({node: node_limits}))


@lru_cache(4096)
def _menu_of_node(
    node: str, again: tuple[Effect, ...], new: Effect, newer: Effect, in_doubt: tuple[str, ...]
) -> list[Operation]:
    return [
        *(plainest(name, node) for name in SAMPLED if name not in PICKED_WITH_CARE),
        *(on(node, name, effect) for name in ("start", "perform") for effect in (*again, new)),
        on(node, "perform", *again, new, newer),
        on(node, "perform", new, newer, together=True),
        *(on(node, "perform", evolve(it, payload=LONG + "b")) for it in again[:1]),
        on(node, "repair", new, scope=RepairScope((node,), ("src/**",))),
        *(on(node, "decide", effect_id=it, happened=ruling) for it in in_doubt for ruling in (True, False)),
    ]


@lru_cache(4096)
def _new_effect(node: str, number: int) -> Effect:
    turn = number + ord(node[-1])
    reserve = NOTHING if turn % 2 else Amounts(tokens=40)
    return Effect(f"{node[-20:]}-{number}", CLASSES[turn % len(CLASSES)], payload=LONG + "a", reserve=reserve)


def _open_scope(name: str, writers: str, lifetime: int, **limits: int | None) -> OpenScope:
    return OpenScope(
        name,
        Table(a=Table(commands=6), b=Table()),
        Table(dict.fromkeys(writers, ())),
        REPORTS,
        get_args(actions.FaultAction),
        keeps_permits=True,
        limits=Table(limits),
        allowed_paths=("src/**", "docs/*.md"),
        canon=Canon(Table(status="open", change="c1", candidate_id="7", notes="approval: granted")),
        lifetime=lifetime,
    )


_ROOMY = {name: None for name, (whose, _) in DIMENSIONS.items() if whose == "subject"}
FUZZ_SCOPES = (
    _open_scope("tight", "AB", 5, tokens=70),
    _open_scope("roomy", "ABC", 12, **_ROOMY),
    _open_scope("crowd", "ABCDEFGH", 400, **_ROOMY),
    _open_scope(SCOPE_ON["file"], "AB", 12, **_ROOMY),
    _open_scope(SCOPE_ON["memory"], "ABC", 12, **_ROOMY),
)


def situations(step: Step) -> Iterator[Hashable]:
    """What the decisions turn on, without names or amounts: a node's condition, and each call that is out."""
    subject, operation, answer = step.new, step.operation, step.answer
    for effect in operation.effects if answer.code == "effect-id-conflict" else ():
        if entry := subject.journal.get(effect.id):
            yield (
                "conflict",
                entry.status,
                entry.work[0] == effect.kind,
                entry.work[1][:-1] == effect.payload[:-1],
            )
    if node := subject.nodes.get(operation.node):
        causes = node.failure and min(len(node.failure.causes), 2)
        if not step.old.ended and isinstance(step.action, actions.Run | actions.Record):
            yield "write", operation.name, answer.outcome, answer.code, answer.dimension, causes
        yield "node", node.phase, bool(node.ticket), bool(node.carry), causes, node.breached
    for name in step.after.writers:
        yield from _calls_of(name, step.after)
    if step.writer and step.recorded:  # Until now, the kernel has not heard of the reports.
        yield from (("recorded", it) for it in _calls_of(step.writer, step.before))


def _calls_of(name: str, world: World) -> Iterator[Hashable]:
    permit, attempt = world.writers[name]
    if not (permit and attempt):
        return
    node = world.subject.nodes[permit.operation.node]
    for at, (verb, effect) in enumerate(attempt.calls):
        entry, report = world.subject.journal[effect.id], attempt.reports[at] if attempt.reports else None
        kind, holds_ticket = report and report.kind, node.ticket == name
        yield "call", verb, kind, entry.status, holds_ticket, entry.runner == name, entry.decided
        yield "class", verb, kind, effect.effect_class, holds_ticket, permit.standing == "fresh"
        if report:
            strays = not paths.allowed(report.paths, node.allowed_paths)
            yield "report", verb, kind, strays, bool(report.cause), bool(permit.operation.scope), at > 0


def _crash_at(checkpoint: str) -> Callable[[Step], bool]:
    def reached(step: Step) -> bool:
        if type(step.action) is not actions.Crash:
            return False
        attempt, has_read = (
            step.before.writers[step.action.writer].attempt,
            step.writer in step.before.readers,
        )
        if has_read:
            return checkpoint == (
                "before-state-commit" if attempt or not step.operation.effects else "before-journal"
            )
        return checkpoint == ("after-effect" if attempt and attempt.reports else "after-journal")

    return reached


COVERAGE: dict[str, Callable[[Step], object]] = {
    "race: lost after running an effect": lambda step: step.answer.code == "cas-conflict",
    "race: lost before claiming": lambda step: step.answer.code == "stale-revision",
    "race: met a live ticket": lambda step: step.answer.code == "effect-in-flight",
    "race: met a live hold": lambda step: step.answer.code == "budget-held",
    "race: reported after losing its lock": lambda step: (
        step.recorded and not step.old.nodes[step.operation.node].ticket
    ),
    "race: wrote after reading ahead": lambda step: (
        step.writer in step.before.readers and step.new != step.old
    ),
    **{
        f"crash: {it}": _crash_at(it)
        for it in ("before-journal", "after-journal", "after-effect", "before-state-commit")
    },
    "crash: after-state-commit, then a replay": lambda step: step.answer.receipt == "first",
}
