"""Finds out whether `==` is enough to tell a model's states apart, far more cheaply than by their classes.

To Python, two named tuples of different classes may be equal. That can confuse two values only if, at the
same place in both, they hold tuples of different classes. So it is enough to see one class at each place.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from operator import attrgetter, methodcaller
from typing import Any

from onceward.spec.values import field_names

Reader = Callable[[Iterable[Any]], Iterable[Any]]  # Values of one class -> what they hold at some place.


class Layout:
    """One place in the values that have been seen, and the places within it."""

    def __init__(self) -> None:
        self._kind: type | None = None  # Of the tuples here.
        self._has_tuples = False  # Here or within.
        self._within: defaultdict[str, Layout] = defaultdict(Layout)

    def tells_apart(self, new: Sequence[Any], again: Sequence[Any]) -> bool:
        """Whether `==` is still enough. Each of `again` equals a value that is new, now or earlier."""
        try:
            return self._admits(new, are_new=True) and self._admits(again, are_new=False)
        except RecursionError:
            return False

    def _admits(self, values: Sequence[Any], *, are_new: bool) -> bool:
        """One that is not new has tuples only where its equal has, so the other places are passed over."""
        kinds = set(map(type, values))
        for kind in kinds:
            if issubclass(kind, tuple):
                if self._kind not in (None, kind):
                    return False
                self._kind, self._has_tuples = kind, True
            for name, read in _places_in(kind).items():
                place = self._within[name]
                if are_new or place._has_tuples:
                    alike = values if len(kinds) == 1 else (it for it in values if type(it) is kind)
                    if not place._admits(list(read(alike)), are_new=are_new):
                        return False
                    self._has_tuples |= place._has_tuples
        return True


@cache
def _places_in(kind: type) -> Mapping[str, Reader]:
    """All the items of a collection are at one place."""
    if issubclass(kind, Mapping):
        return {"(keys)": chain.from_iterable, "(values)": _values_in}
    if (names := field_names(kind)) is not None:  # type: ignore[arg-type]
        return {name: partial(map, attrgetter(name)) for name in names}
    return {"(items)": chain.from_iterable} if issubclass(kind, tuple | list | frozenset | set) else {}


def _values_in(mappings: Iterable[Any]) -> Iterable[Any]:
    return chain.from_iterable(map(methodcaller("values"), mappings))
