"""What can happen, and the scope that says how much of it does."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Literal, get_args

from attrs import frozen

from onceward.model.authority.state import Canon, Globs, Limits, Operation, Report, Subject, World
from onceward.model.authority.values import EMPTY, Table

Tampering = Literal["none", "forged", "other-operation", "other-arguments", "other-scope"]
WayRound = Literal[
    "unknown-subject", "lost-head", "damaged-record", "other-plan",
    "no-swap", "no-snapshot", "no-permit", "old-revision", "by-journal",
]  # fmt: skip
BadInput = Literal[
    "wrong-type", "unknown-dimension", "not-json", "past-a-limit",
    "one-id-twice", "bad-report", "bad-probe", "just-within-limits",
]  # fmt: skip
PROBE_REPORTS = (Report("happened", value="found"), Report("not-happened"), Report("cannot-tell"))
NOTHING_TO_UNDO = Report("nothing-to-undo")


@frozen(cache_hash=True)
class Issue:
    """Ask for a permit."""

    writer: str
    operation: Operation


@frozen
class Run:
    """Present the permit: be refused, replay, commit, or claim the node."""

    writer: str


@frozen
class Execute:
    """The host answers the writer's calls. Nothing is written yet."""

    writer: str
    reports: tuple[Report, ...]


@frozen
class Record:
    """Journal the reports, and in the same write start the next effect or try to commit."""

    writer: str


@frozen
class Read:
    """Read the store ahead of a write, so that the write may find it changed. This must not matter."""

    writer: str


@frozen
class Share:
    """Take a copy of a peer's permit, as when a queue delivers one job twice."""

    writer: str
    peer: str


@frozen
class Crash:
    """The run ends where it stands: a kill, an exception or Ctrl-C."""

    writer: str


@frozen
class Disconnect:
    """The writer loses its lock, and so looks dead, but goes on acting."""

    writer: str


@frozen
class Restart:
    """Every process stops, and the store is opened afresh."""


@frozen
class Tamper:
    """Run without the permit, with one field of it changed, or with it but for something else."""

    writer: str
    how: Tampering


@frozen
class Misuse:
    """Go round the front door."""

    how: WayRound


@frozen
class Mistake:
    """Pass in something malformed."""

    how: BadInput


@frozen
class Look:
    """Ask for the status."""


@frozen
class Wait:
    """A long time passes."""


Move = Issue | Run | Execute | Record | Look
FaultAction = Read | Share | Crash | Disconnect | Restart | Tamper | Misuse | Mistake | Wait
Action = Move | FaultAction


@frozen
class Scope:
    """A small world, in which every interleaving can be tried."""

    name: str
    nodes: Table[Limits]
    menus: Table[tuple[Operation, ...]]  # What each writer may ask for.
    reports: tuple[Report, ...] = (Report("done"),)  # What an executor may answer.
    fault_actions: tuple[type, ...] = ()  # Which kinds of `FaultAction` happen.
    keeps_permits: bool = False  # Writers keep a permit after running it, and may present it again.
    asks_status: bool = True
    limits: Limits = EMPTY
    allowed_paths: Globs | None = None
    canon: Canon = Canon()  # noqa: RUF009

    def menu(self, writer: str, subject: Subject) -> tuple[Operation, ...]:
        return self.menus[writer]

    @property
    def bounds(self) -> str:
        operations = {operation for menu in self.menus.values() for operation in menu}
        effects = {effect.id for operation in operations for effect in operation.effects}
        limits = {**self.limits, **{name: n for node in self.nodes.values() for name, n in node.items()}}
        counts = {"writer": len(self.menus), "node": len(self.nodes)}
        counts |= {"operation": len(operations), "effect": len(effects)}
        sizes = [f"{count} {noun}" if count == 1 else f"{count} {noun}s" for noun, count in counts.items()]
        budgets = [f"{name} {limit}" for name, limit in limits.items() if limit is not None]
        faults = [kind.__name__.lower() for kind in self.fault_actions]
        if self.keeps_permits:
            faults.append("replay")
        return "; ".join(", ".join(part) for part in (sizes, budgets, faults) if part)


def enabled(scope: Scope, world: World) -> list[Action]:
    faults, writers = scope.fault_actions, world.writers.values()
    actions: list[Action] = []
    for name in world.writers:
        actions += _moves(scope, world, name)
        actions += _fault_actions(faults, world, name)
    # A permit or a report in a writer's hands does not show in the store, so one look is enough.
    has_reports = any(attempt and attempt.reports for _, attempt in writers)
    has_a_permit = any(permit and not attempt for permit, attempt in writers)
    if scope.asks_status and not has_reports and (scope.keeps_permits or not has_a_permit):
        actions += [Look(), Wait()] if Wait in faults else [Look()]
    if not world.readers and not any(attempt for _, attempt in writers):
        actions += [Restart()] if Restart in faults else []
        actions += map(Misuse, get_args(WayRound)) if Misuse in faults else []
        actions += map(Mistake, get_args(BadInput)) if Mistake in faults else []
    return actions


def _moves(scope: Scope, world: World, name: str) -> Iterator[Action]:
    permit, attempt = world.writers[name]
    if attempt and attempt.reports:
        yield Record(name)
    elif attempt:
        undoing = (*scope.reports, NOTHING_TO_UNDO)
        answers = {"execute": scope.reports, "compensate": undoing, "probe": PROBE_REPORTS}
        for reports in product(*(answers[call.verb] for call in attempt.calls)):
            yield Execute(name, reports)
    else:
        if permit:
            yield Run(name)
        if not permit or scope.keeps_permits:
            yield from _requests(name, scope.menu(name, world.subject))


_request = lru_cache(16_384)(Issue)  # Every state offers much the same requests, so each is made once.


@lru_cache(256)
def _requests(name: str, menu: tuple[Operation, ...]) -> list[Issue]:
    return [_request(name, operation) for operation in menu]


def _fault_actions(kinds: tuple[type, ...], world: World, name: str) -> Iterator[Action]:
    permit, attempt = world.writers[name]
    if Read in kinds and permit and name not in world.readers and (not attempt or attempt.reports):
        yield Read(name)
    if Tamper in kinds and permit and not attempt:
        yield from (Tamper(name, how) for how in get_args(Tampering))
    if Share in kinds and not permit:
        yield from (Share(name, peer) for peer, other in world.writers.items() if other.permit)
    # A writer that has read ahead counts as having acted before any later death, so none is put between.
    if Crash in kinds and (attempt or name in world.readers) and world.readers <= {name}:
        yield Crash(name)
    nodes = world.subject.nodes.values()
    if Disconnect in kinds and not world.readers and name in [node.ticket for node in nodes]:
        yield Disconnect(name)
