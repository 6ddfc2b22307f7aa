"""Offers histories like a failing one, with simpler values: defaults, fewer items, shorter text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

from onceward.spec.machine import Machine
from onceward.spec.plain import from_plain, to_plain
from onceward.spec.values import defaults_of, differences, fields_of, is_record, kind_of, replaced, show_named

OTHERS_OF_A_KIND = 4


def simpler_histories(machine: Machine, actions: Sequence[Any]) -> Iterator[list[Any]]:
    """Each reads shorter, or comes earlier in the alphabet, and the model can take all of its steps."""
    size = _size(actions)
    for history in _variants(machine, list(actions)):
        if _size(history) < size and _is_possible(machine, history):
            yield history


def _size(actions: Sequence[Any]) -> tuple[int, str]:
    text = " ".join(map(show_named, actions))
    return len(text), text


def _variants(machine: Machine, actions: list[Any]) -> Iterator[list[Any]]:
    """A value that ties steps together, such as an id, has to change in all of them at once."""
    parts = [part for action in actions for part in _parts(action)]
    texts = {it for it in parts if type(it) is str}
    unused = next((it for it in ascii_lowercase if it not in texts), "")
    for part in {repr(it): it for it in parts if type(it) is str or is_record(it)}.values():
        for simpler in _simpler(part, unused):
            with suppress(Exception):  # Its class may refuse the value.
                yield [_substituted(it, part, simpler) for it in actions]
    for at, action in enumerate(actions):
        for simpler in (
            *_simpler_within(action, unused),
            *_others_of_its_kind(machine, actions[:at], action),
        ):
            yield [*actions[:at], simpler, *actions[at + 1 :]]


def _others_of_its_kind(machine: Machine, before: list[Any], action: Any) -> list[Any]:
    """The simplest that are enabled, among those that differ from it in the same fields."""
    if machine.spec.staging:  # Then any value will do, and need not be one that is enabled.
        return []
    groups: dict[tuple[Any, ...], list[Any]] = {}
    with suppress(Exception):
        for other in sorted(machine.enabled(_state_after(machine, before)), key=lambda it: _size([it])):
            if kind_of(other) == kind_of(action):
                groups.setdefault(tuple(it.path for it in differences(action, other)), []).append(other)
    return [it for group in groups.values() for it in group[:OTHERS_OF_A_KIND]]


def _state_after(machine: Machine, actions: Sequence[Any]) -> Any:
    state = machine.initial()
    for action in actions:
        if objection := machine.objection(state, action):
            raise ValueError(objection)
        state = machine.step(state, action).after
    return state


def _is_possible(machine: Machine, actions: Sequence[Any]) -> bool:
    """With `staging`, each action must also be one that a scenario can state."""
    try:
        if machine.spec.staging and any(from_plain(to_plain(it), type(it)) != it for it in actions):
            return False
        return not machine.objection(_state_after(machine, actions[:-1]), actions[-1])
    except Exception:
        return False


def _children(value: Any) -> Mapping[Any, Any]:
    return fields_of(value) or (dict(enumerate(value)) if type(value) is tuple else {})


def _with_children(value: Any, children: Mapping[Any, Any]) -> Any:
    if is_record(value):
        return replaced(value, children)
    return type(value)(children if isinstance(value, Mapping) else children.values())


def _parts(value: Any) -> Iterator[Any]:
    yield value
    for child in _children(value).values():
        yield from _parts(child)


def _substituted(value: Any, old: Any, new: Any) -> Any:
    if type(value) is type(old) and value == old:
        return new
    children = {key: _substituted(it, old, new) for key, it in _children(value).items()}
    return _with_children(value, children) if children else value


def _simpler(value: Any, unused: str) -> Iterator[Any]:
    """The boldest first. `unused` is a short text that stands for nothing else."""
    if type(value) is str and len(value) > 1:
        half = len(value) // 2
        yield from (unused, value[:half], value[half:])
    elif type(value) is int and value:
        yield from dict.fromkeys((0, *(value - int(value / by) for by in (1.01, 2, 8, 64, abs(value)))))
    elif value is True:
        yield False
    elif type(value) is frozenset:
        yield from (value - {it} for it in sorted(value, key=show_named))
    elif is_record(value):
        fields = _children(value)
        for name, default in defaults_of(value).items():
            with suppress(Exception):
                yield from [replaced(value, {name: default})] if fields[name] != default else []
    elif children := _children(value):
        keys, half = (
            sorted(children, key=str) if isinstance(value, Mapping) else list(children),
            len(children) // 2,
        )
        for dropped in (keys[half:], keys[:half], *([it] for it in keys[:16])):
            yield _with_children(value, {key: it for key, it in children.items() if key not in dropped})


def _simpler_within(value: Any, unused: str) -> Iterator[Any]:
    """With one change, at any depth."""
    yield from _simpler(value, unused)
    for key, child in (children := _children(value)).items():
        for simpler in _simpler_within(child, unused):
            with suppress(Exception):
                yield _with_children(value, {**children, key: simpler})
