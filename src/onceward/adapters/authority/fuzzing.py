"""The wide worlds in which the authority runtime is fuzzed, and the situations that a run counts."""

from collections.abc import Callable
from functools import lru_cache
from random import Random
from typing import get_args

from attrs import frozen

from onceward.adapters.authority.disks import FILES_SCOPE
from onceward.adapters.authority.scopes import ESCALATE, SAMPLED, STOP, on
from onceward.adapters.authority.translation import BAD_USAGES
from onceward.model.authority import Step, actions
from onceward.model.authority.state import (
    Effect,
    EffectClass,
    NewNode,
    Operation,
    RepairScope,
    Report,
    Subject,
)
from onceward.model.authority.transitions.budgets import DIMENSIONS
from onceward.model.authority.transitions.lifecycle import ALLOWLIST, plainest
from onceward.model.authority.values import NOTHING, Amounts, Table

ODD_TEXT = (
    "",
    "plain",
    "nul\0 and \\u0000",
    "'; DROP TABLE records; --",
    "\N{PILE OF POO}\u202e",
    "\x1b[2J[red]",
)
ODD_IDS = ("e{}", "{}", "é {}/..", "'{}\"%_")
PATHS = ((), (), (), (), ("src/a.py",), ("src/deep/b.py", "./src//c"), ("docs/a.md",), ("src/../../etc",))
RESERVES = (NOTHING, NOTHING, NOTHING, Amounts(tokens=40), Amounts(commands=2, tokens=1))
# These need effects, or end a walk if they come too soon. Any other operation is always on the menu.
PICKED_WITH_CARE = ("perform", "repair", "complete", "fail", "invalidate-node", "escalate", "stop")

REPORTS = (
    *(Report("done", Amounts(commands=1, tokens=7), value) for value in ODD_TEXT),
    *(
        Report("done", Amounts({name: 1}), paths=("src/a.py",))
        for name in DIMENSIONS
        if name != "effect_attempts"
    ),
    Report("done", Amounts(wall_time_minutes=90_001, changed_lines=30, tokens=55)),
    Report("done", advanced=False),
    Report("done", paths=("docs/a.md",)),
    Report("failed", Amounts(tokens=3)),
    Report("failed"),
    *(Report("failed", Amounts(commands=1), cause=cause) for cause in ("code_defect", "validation_gap")),
    Report("raised"),
    Report("raised"),
)


@lru_cache(4096)
def _effect(node: str, number: int) -> Effect:
    """An id always stands for the same work, so that retries adopt."""
    pick = Random(f"{node}/{number}").choice
    effect_id = pick(ODD_IDS).format(f"{node}{number}")
    return Effect(effect_id, pick(get_args(EffectClass)), "work", pick(ODD_TEXT), pick(PATHS), pick(RESERVES))


@frozen
class OpenScope(actions.Scope):
    """Its menu follows the subject, so there is always new work to ask for."""

    lifetime: int = 8  # Effects in the journal before `stop` and `invalidate-node` are on the menu.

    def menu(self, writer: str, subject: Subject) -> tuple[Operation, ...]:
        menu = (
            [Operation("add-nodes", nodes=(NewNode(f"n{len(subject.nodes)}", Table(turns=20)),))]
            if len(subject.nodes) < 4 + len(subject.journal) // 8
            else []
        )
        old_enough = len(subject.journal) >= self.lifetime
        for name in sorted(subject.nodes, key=lambda it: (len(it), it))[-4:]:
            mine = [effect_id for effect_id, entry in subject.journal.items() if entry.node == name]
            menu += _menu(name, len(mine), tuple(subject.entries(name, "started", "unknown")), old_enough)
        return (*menu, STOP, ESCALATE) if old_enough else tuple(menu)

    @property
    def bounds(self) -> str:
        return (
            f"{len(self.menus)} writers; any operation, effect class and fault; nodes and effects as it goes"
        )


@lru_cache(4096)
def _menu(node: str, effects: int, in_doubt: tuple[str, ...], old_enough: bool) -> list[Operation]:
    recent = [_effect(node, number) for number in range(max(0, effects - 2), effects + 2)]
    new, newer = recent[-2:]
    scope, pick = RepairScope((node,), ("src/**",)), Random(f"{node}/{effects}")
    menu = [
        *(plainest(name, node) for name in SAMPLED if name not in PICKED_WITH_CARE),
        *(on(node, name, effect) for name in ("start", "perform") for effect in recent[:-1]),
        on(node, "perform", *recent),
        on(node, "perform", new, newer, together=True),
        on(node, "repair", new, scope=scope),
        on(node, "perform", Effect(recent[0].id, payload="other work")),
        *(
            on(node, "decide", effect_id=it, happened=ruling)
            for it in sorted(in_doubt)
            for ruling in (True, False)
        ),
    ]
    if effects >= 2:
        menu += [
            on(node, "complete"),
            on(node, "fail", causes=tuple(pick.sample(list(ALLOWLIST), pick.randrange(3)))),
        ]
    return [*menu, on(node, "invalidate-node")] if old_enough else menu


def _open_scope(name: str, writers: str, lifetime: int, **limits: int | None) -> OpenScope:
    return OpenScope(
        name,
        Table(a=Table(commands=6), b=Table()),
        Table(dict.fromkeys(writers, ())),
        REPORTS + tuple(Report("no-usage", value=way) for way in list(BAD_USAGES)[len(writers) % 2 :: 2]),
        get_args(actions.FaultAction),
        keeps_permits=True,
        limits=Table(limits),
        allowed_paths=("src/**", "docs/*.md"),
        lifetime=lifetime,
    )


_ROOMY = {name: None for name, (whose, _) in DIMENSIONS.items() if whose == "subject"}
FUZZ_SCOPES = (
    _open_scope("tight", "AB", 5, tokens=100),
    _open_scope("roomy", "ABC", 12, **_ROOMY),
    _open_scope("crowd", "ABCDEFGH", 400, **_ROOMY),
    _open_scope(FILES_SCOPE, "AB", 12, **_ROOMY),
)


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
