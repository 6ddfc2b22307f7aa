"""Cuts an episode down, for as long as it still fails."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

from attrs import NOTHING, Factory, evolve, fields, has

Value = TypeVar("Value")
MOST_TRIES = 48  # Each plays a whole episode.
_KEPT = ("seed", "runs")


def shrink(episode: Value, fails: Callable[[Value], bool]) -> Value:
    place = 0
    for _ in range(MOST_TRIES):
        if (simpler := next(islice(_simpler(episode), place, None), None)) is None:
            break
        if fails(simpler):
            episode = simpler
        else:
            place += 1
    return episode


def _simpler(episode: Any) -> Iterator[Any]:
    """Large cuts come first, since the tries run out."""
    for depth in range(3):
        yield from _without_an_item(episode, depth)
        yield from _with_a_default(episode, depth)


def _inside(value: Any, change: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
    for field in fields(type(value)):
        items = getattr(value, field.name)
        for at, item in enumerate(items if isinstance(items, tuple) else ()):
            for changed in change(item) if has(type(item)) else ():
                yield evolve(value, **{field.name: (*items[:at], changed, *items[at + 1 :])})


def _without_an_item(value: Any, depth: int) -> Iterator[Any]:
    """The last first: what comes after a breach can go without moving anything before it."""
    if depth:
        yield from _inside(value, lambda it: _without_an_item(it, depth - 1))
        return
    for field in fields(type(value)):
        items = getattr(value, field.name)
        for at in reversed(range(field.name in _KEPT, len(items)) if isinstance(items, tuple) else ()):
            yield evolve(value, **{field.name: items[:at] + items[at + 1 :]})


def _with_a_default(value: Any, depth: int) -> Iterator[Any]:
    if depth:
        yield from _inside(value, lambda it: _with_a_default(it, depth - 1))
        return
    for field in fields(type(value)):
        default = field.default.factory() if isinstance(field.default, Factory) else field.default  # type: ignore[arg-type]
        if default not in (NOTHING, (), getattr(value, field.name)) and field.name not in _KEPT:
            yield evolve(value, **{field.name: default})
