"""What can happen, and the scope that says how much of it does."""

from typing import Literal

from attrs import frozen

from onceward.model.authority.state import Canon, Globs, Limits, Operation, Report, Subject
from onceward.model.authority.values import EMPTY, Table


@frozen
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
    how: Literal["none", "forged", "other-operation", "other-arguments", "other-scope"]


@frozen
class Misuse:
    """Go round the front door."""

    how: Literal[
        "unknown-subject",
        "lost-head",
        "damaged-record",
        "other-plan",
        "no-swap",
        "no-snapshot",
        "no-permit",
        "old-revision",
        "by-journal",
    ]


@frozen
class Mistake:
    """Pass in something malformed."""

    how: Literal[
        "wrong-type",
        "unknown-dimension",
        "not-json",
        "past-a-limit",
        "one-id-twice",
        "bad-report",
        "bad-probe",
        "just-within-limits",
    ]


@frozen
class Look:
    """Ask for the status."""


@frozen
class Wait:
    """A long time passes."""


Move = Issue | Run | Execute | Record | Look
Upset = Read | Share | Crash | Disconnect | Restart | Tamper | Misuse | Mistake | Wait
Action = Move | Upset
WRITES = (Run, Record)
CHANGES = (*WRITES, Crash, Disconnect, Restart)


@frozen
class Scope:
    """A small world, in which every interleaving can be tried."""

    name: str
    nodes: Table[Limits]
    menus: Table[tuple[Operation, ...]]  # What each writer may ask for.
    reports: tuple[Report, ...] = (Report("done"),)  # What an executor may answer.
    upsets: tuple[type, ...] = ()  # Which kinds of `Upset` happen.
    keeps_permits: bool = False  # Writers keep a permit after running it, and may present it again.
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
        counts = {
            "writer": len(self.menus),
            "node": len(self.nodes),
            "operation": len(operations),
            "effect": len(effects),
        }
        parts = [
            ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()),
            ", ".join(f"{name} {limit}" for name, limit in limits.items() if limit is not None),
            ", ".join([kind.__name__.lower() for kind in self.upsets] + ["replay"] * self.keeps_permits),
        ]
        return "; ".join(part for part in parts if part)
