"""The jobs of a process that uses `Kernel`."""

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from onceward.kernel.authority.reports import Done, Failed
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.authority.views import EffectStatus, NodeStatus
from onceward.runner.kernel import Kernel
from onceward.tooling.simulation.inside import system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, Program

LAZY = "lazy"  # The kind of an effect that happens only when its value is consumed.


class Seen(NamedTuple):
    """A `Status`, read in full."""

    revision: str
    ending: str | None
    used: Mapping[str, float]
    nodes: dict[str, NodeStatus]
    effects: dict[str, EffectStatus]


def _perform(compensates: bool, effect: Effect) -> Done | Failed:
    part: work.Part = RUNTIME.ask("entered", effect.id, effect.payload, compensates)

    def value() -> Any:
        with work.attempting(part.number, work.ending(part)):
            work.act(part)
        return part.result

    if part.conduct == "refuse":
        return Failed(f"It is refused: {value()!a}", part.cost)
    if effect.kind == LAZY and not compensates:
        return Done({"later": (0, SimpleNamespace(it=(value() for _ in range(1))), 0)}, part.cost)
    return Done(value(), None if part.conduct == "report-nothing" else part.cost)


def _probe(effect: Effect) -> Any:
    return work.probe(RUNTIME.ask("probed", effect.id, effect.payload))


def _kernel() -> Kernel:
    return system.kept(
        "kernel",
        lambda: Kernel.open(
            Program.place.url,
            lock_timeout=LOCK_TIMEOUT,
            executor=partial(_perform, False),
            compensate=partial(_perform, True),
            probe=_probe,
        ),
    )


def operation(name: str, arguments: Mapping[str, Any]) -> Operation:
    return Operation(
        name, **{**arguments, "effects": [Effect(**it) for it in arguments.get("effects", ())] or None}
    )


def create(subject: str, nodes: Mapping[str, Any], limits: Mapping[str, Any]) -> None:
    _kernel().create(subject, nodes=nodes, limits=limits)


def issue(subject: str, name: str, arguments: Mapping[str, Any]) -> str:
    return _kernel().issue_permit(subject, operation(name, arguments)).to_json()


def run(permit: str | Mapping[str, Any], name: str, arguments: Mapping[str, Any]) -> object:
    return _kernel().run(operation(name, arguments), permit)


def apply(subject: str, name: str, arguments: Mapping[str, Any]) -> object:
    return _kernel().apply(subject, operation(name, arguments))


def cancel(subject: str) -> object:
    return _kernel().cancel(subject)


def status(subject: str, effect_ids: list[str] | None) -> Seen:
    """With ids, each is looked up. Otherwise all are listed."""
    found = _kernel().status(subject)
    effects = (
        found.effects.items() if effect_ids is None else [(it, found.effects.get(it)) for it in effect_ids]
    )
    return Seen(
        found.revision,
        found.ending,
        found.used,
        dict(found.nodes),
        {name: it for name, it in effects if it},
    )
