"""Looks into a model's values: named tuples, dataclasses and attrs classes, nested freely."""

import dataclasses
from collections.abc import Hashable, Iterator, Mapping
from enum import Enum
from functools import cache
from types import NoneType
from typing import Any, cast

import attrs

ABSENT = "(none)"
_ATOMS = frozenset({str, int, bool, float, bytes, NoneType})


@attrs.frozen
class Difference:
    path: str
    left: str
    right: str


@cache
def field_names(kind: type) -> tuple[str, ...] | None:
    """None unless it is a class of records."""
    if attrs.has(kind):
        return tuple(it.name for it in attrs.fields(kind))
    if dataclasses.is_dataclass(kind):
        return tuple(it.name for it in dataclasses.fields(kind))
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None


def is_record(value: object) -> bool:
    return field_names(type(value)) is not None  # type: ignore[arg-type]


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    names = field_names(type(value))  # type: ignore[arg-type]
    return None if names is None else {name: getattr(value, name) for name in names}


def defaults_of(value: Any) -> Mapping[str, Any]:
    return _defaults(type(value))  # type: ignore[arg-type]


@cache
def _defaults(kind: Any) -> Mapping[str, Any]:
    if attrs.has(kind):
        stated = {it.name: it.default for it in attrs.fields(kind) if it.default is not attrs.NOTHING}
        factories = {name: it for name, it in stated.items() if hasattr(it, "takes_self")}
        made = {name: it.factory() for name, it in factories.items() if not it.takes_self}
        return {name: it for name, it in stated.items() if name not in factories} | made
    if dataclasses.is_dataclass(kind):
        fields, missing = dataclasses.fields(kind), dataclasses.MISSING
        made = {it.name: it.default_factory() for it in fields if it.default_factory is not missing}
        return {it.name: it.default for it in fields if it.default is not missing} | made
    return dict(kind._field_defaults)


def replaced(record: Any, fields: Mapping[str, Any]) -> Any:
    if attrs.has(type(record)):
        return attrs.evolve(record, **fields)
    return record._replace(**fields) if isinstance(record, tuple) else dataclasses.replace(record, **fields)  # type: ignore[attr-defined]


def is_same(left: object, right: object) -> bool:
    """To Python, `Granted(1)` equals `Refused(1)` if they are named tuples, and True equals 1."""
    if type(left) is type(right):
        return left == right
    is_typed = (is_record(left) and is_record(right)) or isinstance(left, bool) or isinstance(right, bool)
    return not is_typed and left == right


def classes_in(value: Any) -> Hashable:
    """What `==` does not see: the class of each tuple in a value, at any depth. None if all are plain."""
    kind: Any = type(value)
    if kind in _ATOMS:
        return None
    if isinstance(value, tuple):
        inner = () if _ATOMS.issuperset(map(type, value)) else tuple(map(classes_in, value))
        return (kind, inner) if any(inner) else None if kind is tuple else (kind,)
    if isinstance(value, frozenset | set):
        if _ATOMS.issuperset(map(type, value)):
            return None
        return frozenset((it, classes) for it in value if (classes := classes_in(it))) or None
    if isinstance(value, list):
        return classes_in(tuple(value))
    pairs = (fields_of(value) or {}).items()
    return frozenset((pair[0], classes) for pair in pairs if (classes := classes_in(pair))) or None


def is_same_throughout(left: object, right: object) -> bool:
    return is_same(left, right) and (left is right or classes_in(left) == classes_in(right))


def kind_of(action: Any) -> Hashable:
    """A record's class, a tuple's first item, or else the action itself."""
    kind: Any = type(action)
    if field_names(kind) is not None:
        return cast(Hashable, kind)
    return action[0] if isinstance(action, tuple) and action else action  # type: ignore[no-any-return]


def differences(left: Any, right: Any, path: str = "") -> Iterator[Difference]:
    if is_same_throughout(left, right):
        return
    if is_record(left) and is_record(right) and type(left) is not type(right):
        yield Difference(path, show_named(left), show_named(right))
        return
    ours, theirs = fields_of(left), fields_of(right)
    if isinstance(left, tuple) and isinstance(right, tuple) and ours is None and len(left) == len(right):
        ours, theirs = dict(enumerate(left)), dict(enumerate(right))
    if ours is None or theirs is None:
        shown = repr if show(left) == show(right) else show  # Such as 2 and "2".
        yield Difference(path, shown(left), shown(right))
        return
    keys = {**ours, **theirs}
    for key in sorted(keys, key=str) if isinstance(left, Mapping) else keys:
        yield from differences(_get(ours, key), _get(theirs, key), f"{path}.{key}" if path else str(key))


def _get(fields: Mapping[Any, Any], key: object) -> Any:
    try:
        return fields[key]
    except KeyError:
        return ABSENT


def show(value: Any) -> str:
    """Short, and the same under any hash seed. Fields at their defaults are left out."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {show(value[key])}" for key in sorted(value, key=str)) + "}"
    if (fields := fields_of(value)) is not None:
        defaults = defaults_of(value)
        shown = (f"{name}: {show(it)}" for name, it in fields.items() if it != defaults.get(name, ABSENT))
        return "(" + ", ".join(shown) + ")"
    if isinstance(value, frozenset | set | tuple | list):
        items = map(show, value)
        return "[" + ", ".join(sorted(items) if isinstance(value, frozenset | set) else items) + "]"
    if isinstance(value, Enum):
        return value.name
    return value if isinstance(value, str) and value and value.isprintable() else repr(value)


def show_named(value: Any) -> str:
    return type(value).__name__ + show(value).removesuffix("()") if is_record(value) else show(value)
