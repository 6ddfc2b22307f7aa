"""Compares and carries over values whose classes come from two revisions of the same code."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum
from operator import attrgetter
from types import FunctionType
from typing import Any

from onceward.spec.plain import to_plain
from onceward.spec.values import (
    ABSENT,
    Difference,
    defaults_of,
    differences,
    field_names,
    fields_of,
    is_record,
    show,
    show_named,
)

_SAME_AT_ANY_REVISION = (str, int, float, bytes, type(None))


def form(value: Any, whole: bool = True) -> Hashable:
    """With classes by name, and fields in no order. Unless `whole`, those at their defaults are left out."""
    kind: type = type(value)
    if kind in _SAME_AT_ANY_REVISION:
        return value  # type: ignore[no-any-return]
    if (names := field_names(kind)) is not None:
        if not whole:
            defaults = defaults_of(value)
            names = tuple(it for it in names if it not in defaults or getattr(value, it) != defaults[it])
        return kind.__name__, frozenset([(it, form(getattr(value, it), whole)) for it in names])
    if isinstance(value, Enum):
        return value.value if isinstance(value, str) else value.name
    if isinstance(value, tuple | list):
        return Sequence, *[form(it, whole) for it in value]
    if isinstance(value, Mapping):
        return Mapping, frozenset([(form(key), form(value[key], whole)) for key in value])
    if isinstance(value, frozenset | set):
        return frozenset([form(it, whole) for it in value])
    return kind.__name__, show(value)


def differences_between(then: Any, now: Any) -> list[Difference]:
    """A field that only one of them has is no difference while it is at its default."""
    if form(then) == form(now):
        return []
    found = list(differences(*(_with_tuples(to_plain(it, whole=True)) for it in (then, now))))
    if form(then, whole=False) == form(now, whole=False):
        return [it for it in found if ABSENT not in (it.left, it.right)]
    return found or [Difference("", show_named(then), show_named(now))]


def _with_tuples(plain: Any) -> Any:
    """`differences` looks inside a tuple, and takes a list as a whole."""
    if isinstance(plain, dict):
        return {name: _with_tuples(it) for name, it in plain.items()}
    return tuple(map(_with_tuples, plain)) if isinstance(plain, list) else plain


def paired(then: Sequence[Any], now: Sequence[Any]) -> tuple[list[tuple[int, int]], list[int], list[int]]:
    """By position: the actions that both have, those that only `then` has, and those that only `now` has."""
    both, lost, gained = list[tuple[int, int]](), list(range(len(then))), list(range(len(now)))
    for whole in (True, False):
        olds, news = (
            {form(each[at], whole): at for at in left} for each, left in ((then, lost), (now, gained))
        )
        both += [(olds[it], at) for it, at in news.items() if it in olds]
        lost, gained = ([at for it, at in a.items() if it not in b] for a, b in ((olds, news), (news, olds)))
    return both, lost, gained


def transplanted(value: Any) -> Any:
    """Built again from the classes that now go by the same names. Raises if they cannot hold all of it."""
    if isinstance(value, type | FunctionType):
        return attrgetter(value.__qualname__)(sys.modules[value.__module__])
    if type(value) in (*_SAME_AT_ANY_REVISION, bool):
        return value
    kind = transplanted(type(value))
    if isinstance(value, Enum):
        return kind[value.name]
    if is_record(value):
        fields, defaults, known = fields_of(value) or {}, defaults_of(value), field_names(kind) or ()
        stated = {
            name: it for name, it in fields.items() if name in known or it != defaults.get(name, ABSENT)
        }
        return kind(**{name: transplanted(it) for name, it in stated.items()})
    if isinstance(value, Mapping):
        return kind({transplanted(key): transplanted(value[key]) for key in value})
    return kind(map(transplanted, value)) if isinstance(value, tuple | list | frozenset) else value
