"""Where two states differ, field by field."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

ABSENT = "(none)"


@attrs.frozen
class Difference:
    path: str
    left: str
    right: str


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    return attrs.asdict(value, recurse=False) if attrs.has(type(value)) else None


def defaults_of(value: Any) -> Mapping[str, Any]:
    if attrs.has(type(value)):
        return {field.name: field.default for field in attrs.fields(type(value))}
    return dict(value._field_defaults)


def differences(left: Any, right: Any, path: str = "") -> Iterator[Difference]:
    if left == right:
        return
    ours, theirs = fields_of(left), fields_of(right)
    if isinstance(left, tuple) and isinstance(right, tuple) and ours is None and len(left) == len(right):
        ours, theirs = dict(enumerate(left)), dict(enumerate(right))
    if ours is None or theirs is None:
        yield Difference(path, show(left), show(right))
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
    if isinstance(value, frozenset | tuple):
        items = map(show, value)
        return "[" + ", ".join(sorted(items) if isinstance(value, frozenset) else items) + "]"
    return value if isinstance(value, str) and value and value.isprintable() else repr(value)
