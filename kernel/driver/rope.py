"""An immutable sequence whose edits copy one short run of items and share the rest."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Generic, TypeVar

from onceward.kernel.sizes import SIZES

Item = TypeVar("Item")


class Rope(Generic[Item]):
    __slots__ = ("runs",)

    def __init__(self, runs: tuple[tuple[Item, ...], ...] = ()):
        self.runs = runs

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self.runs)

    def __bool__(self) -> bool:
        return bool(self.runs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rope) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Rope({list(self)})"

    def extended(self, items: Sequence[Item]) -> "Rope[Item]":
        if not items:
            return self
        last = self.runs[-1] if self.runs else ()
        return self.with_run(max(len(self.runs) - 1, 0), (*last, *items))

    def with_run(self, index: int, items: tuple[Item, ...]) -> "Rope[Item]":
        """Replace one run. A long one is cut into halves of the limit, which leaves each room to grow."""
        runs: tuple[tuple[Item, ...], ...] = (items,) if items else ()
        if len(items) > SIZES.rope_run:
            half = SIZES.rope_run // 2
            runs = tuple(items[start : start + half] for start in range(0, len(items), half))
        edited = list(self.runs)
        edited[index : index + 1] = runs
        return Rope(tuple(edited))


Pair = tuple[int, int]


def _locate(rope: Rope[Pair], item: Pair) -> tuple[int, tuple[Pair, ...], int]:
    index = max(min(bisect_left(rope.runs, item, key=itemgetter(-1)), len(rope.runs) - 1), 0)
    run = rope.runs[index] if rope else ()
    return index, run, bisect_left(run, item)


def sorted_with(rope: Rope[Pair], item: Pair) -> Rope[Pair]:
    index, run, place = _locate(rope, item)
    return rope.with_run(index, (*run[:place], item, *run[place:]))


def sorted_without(rope: Rope[Pair], item: Pair) -> Rope[Pair]:
    index, run, place = _locate(rope, item)
    return rope.with_run(index, run[:place] + run[place + 1 :])
