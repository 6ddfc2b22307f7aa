"""The names that an expression can use of a spec, and what a sample of its steps shows them to hold."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

from onceward.spec.declarations import Step
from onceward.spec.expressions import MISSING, Expression, ExpressionError, public_names, suggest
from onceward.spec.machine import Machine
from onceward.spec.plain import action_to_plain
from onceward.spec.values import field_names, fields_of, is_record, show

WALKS, DEPTH = 8, 25  # For each scope.
MOST_EXAMPLES = 6
METHOD = "a method of"
STANDARD = {
    "before": "the state before the step",
    "after": "the state after it",
    "state": "the same as `after`",
    "do": "the kind of action",
    "action": "what is done",
    "answer": "the model's answer",
    "scope": "the scope",
    "step": "the whole step, as a rule sees it",
}


class Entry(NamedTuple):
    name: str
    holds: str  # Values that it was seen to have, or their classes.
    about: str = ""


class Vocabulary:
    """Raises `Mismatch` if the model does."""

    def __init__(self, machines: Sequence[Machine]):
        self._machines, first = machines, machines[0]
        start = first.initial()
        self._of_state = list(field_names(type(start)) or ())  # type: ignore[arg-type]
        some = next(
            (it.step(it.initial(), action) for it in machines for action in it.enabled(it.initial())), None
        )
        self._of_step = [it for it in (public_names(some) if some else ()) if it not in STANDARD]
        self._classes = _classes_of(first)
        self.names = list(dict.fromkeys([*STANDARD, *self._of_step, *self._of_state]))

    def objection(self, expression: Expression) -> str | None:
        unknown = expression.unknown_among([*self.names, *self._classes])
        if not unknown:
            return None
        name, spec = unknown[0], self._machines[0].spec.name
        owners = [kind for kind, entries in self.classes().items() if any(it.name == name for it in entries)]
        if owners:
            return f"`{name}` is no name in {spec}, but it is a field of {' and '.join(owners[:3])}"
        return f"there is no name `{name}` in {spec}; {suggest(name, self.names)} (a text needs quotes)"

    def reader(self, expression: Expression) -> Callable[[Any, Any], dict[str, Any]]:
        """step, scope -> what each of its names stands for. Raises `ExpressionError` for an unknown one."""
        if objection := self.objection(expression):
            raise ExpressionError(objection)
        known = [it for it in expression.names if it in self.names]
        classes = {it: self._classes[it] for it in expression.names if it in self._classes}
        return lambda step, scope: classes | {it: self._read(it, step, scope) for it in known}

    def is_of_a_state(self, expression: Expression) -> bool:
        """It reads only the state, so it may hold before any step."""
        of_a_state = {"after", "state", "scope", *self._of_state} - {*self._of_step}
        return all(it in of_a_state or it not in self.names for it in expression.names)

    def _read(self, name: str, step: Any, scope: Any) -> Any:
        if name in ("step", "scope"):
            return step if name == "step" else scope
        if name == "do":
            return MISSING if step.action is MISSING else action_to_plain(step.action)["do"]
        if name in STANDARD or name in self._of_step:
            return getattr(step, "after" if name == "state" else name, MISSING)
        return getattr(step.after, name, MISSING)

    def entries(self) -> list[Entry]:
        steps = list(self._sample())
        step_type = type(steps[0][0]) if steps else None
        about = {it: f"`after.{it}`" for it in self._of_state}
        about |= {it: _about(getattr(step_type, it, None)) for it in self._of_step} | STANDARD
        holds = {it: _summary(self._read(it, *each) for each in steps) for it in self.names if it != "step"}
        return [Entry(it, holds.get(it, ""), about[it]) for it in self.names]

    def classes(self) -> dict[str, list[Entry]]:
        """Each class of record in the sample, with its fields and properties."""
        found: dict[type, dict[int, Any]] = {}
        for step, _ in self._sample():
            for value in (step.after, step.action, step.answer):
                _gather(value, found)
        return {
            kind.__name__: [
                Entry(name, _summary(getattr(it, name, MISSING) for it in records.values()), _about(member))
                for name in public_names(next(iter(records.values())))
                for member in [getattr(kind, name, None)]
            ]
            for kind, records in found.items()
        }

    def _sample(self) -> Iterator[tuple[Any, Any]]:
        for machine in self._machines:
            random = Random(machine.name)
            for _ in range(WALKS):
                state = machine.initial()
                for _ in range(DEPTH):
                    if not (actions := machine.enabled(state)):
                        break
                    steps = [machine.step(state, it) for it in random.sample(actions, min(3, len(actions)))]
                    yield from ((it, machine.scope) for it in steps)
                    state = next((it for it in steps if not machine.is_idle(it)), steps[0]).after


def at_the_start(machine: Machine) -> Step:
    """What an expression sees before any step."""
    return Step(MISSING, MISSING, MISSING, machine.initial(), machine.scope)


def _classes_of(machine: Machine) -> dict[str, type]:
    """Those that the model's own modules define, such as its kinds of action."""
    spec = machine.spec
    homes = {getattr(it, "__module__", "") for it in (spec.enabled, type(machine.initial()))}
    modules = [vars(sys.modules[it]) for it in sorted(homes & sys.modules.keys() - {"builtins"})]
    members = [it for each in (getattr(spec.enabled, "__globals__", {}), *modules) for it in each.items()]
    return {name: it for name, it in members if isinstance(it, type)}


def _gather(value: Any, found: dict[type, dict[int, Any]]) -> None:
    if is_record(value):
        if id(value) in (known := found.setdefault(type(value), {})):
            return
        known[id(value)] = value
    parts = value if isinstance(value, tuple | frozenset) else (fields_of(value) or {}).values()
    for part in parts:
        _gather(part, found)


def _about(member: Any) -> str:
    is_code = isinstance(member, property) or inspect.isfunction(member)
    return " ".join((inspect.getdoc(member) or "").partition("\n\n")[0].split()) if is_code else ""


def _summary(values: Iterable[Any]) -> str:
    """Such as `'open' | 'shut'`, `{'a' | 'b': Node}` or `[Effect]`."""
    words, shapes = set[str](), set[type]()
    keys, entries, items = list[Any](), list[Any](), list[Any]()
    for value in values:
        if is_record(value):
            words.add(type(value).__name__)
        elif isinstance(value, Mapping):
            shapes.add(dict)
            keys += value.keys()
            entries += value.values()
        elif isinstance(value, tuple | list | frozenset | set):
            shapes.add(list)
            items += value
        elif inspect.ismethod(value):
            return f"{METHOD} ({', '.join(inspect.signature(value).parameters)})"
        elif value is not MISSING:
            words.add(repr(value) if isinstance(value, str) else show(value))
    # Every kind of record is worth naming, but not every text or number.
    most = len(words) if all(it.lstrip("'")[:1].isupper() for it in words) else MOST_EXAMPLES
    parts = sorted(words)[:most] + ["..."] * (len(words) > most)
    parts += ["{" + f"{_summary(keys)}: {_summary(entries)}".strip(": ") + "}"] if dict in shapes else []
    return " | ".join(parts + ([f"[{_summary(items)}]"] if list in shapes else []))
