"""The fields of a pydantic model, a dataclass or an attrs class, as their class declares them."""

import dataclasses
from typing import Any, NamedTuple

import attrs

from onceward.runner.lazy import members

NO_DEFAULT = object()


class Field(NamedTuple):
    value: Any
    is_hidden: bool = False  # It is kept out of the record's text or its JSON.
    default: Any = NO_DEFAULT  # Never a factory's, which may be the time or a fresh id.


def fields_of(record: Any) -> dict[str, Field] | None:
    kind = type(record)
    of_pydantic = getattr(kind, "__pydantic_fields__", {})
    hidden = {name for name, it in of_pydantic.items() if it.exclude or not it.repr}
    if hasattr(kind, "__pydantic_fields__") and not dataclasses.is_dataclass(kind):
        declared = {name: (name in hidden, it.default) for name, it in of_pydantic.items()}
        return {name: Field(it, *declared.get(name, ())) for name, it in record}
    if dataclasses.is_dataclass(kind):
        declared = {
            it.name: (it.name in hidden or not it.repr, it.default) for it in dataclasses.fields(kind)
        }
    elif attrs.has(kind):
        declared = {it.name: (not it.repr, it.default) for it in attrs.fields(kind)}
    else:
        return None if (parts := members(record)) is None else {name: Field(parts[name]) for name in parts}
    return {name: Field(getattr(record, name), *it) for name, it in declared.items() if hasattr(record, name)}
