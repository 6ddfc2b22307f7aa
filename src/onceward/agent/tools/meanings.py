"""What a call's arguments mean, apart from how they were written."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from onceward.agent.tools.defaults import NO_FORM, constant_of, json_form
from onceward.agent.tools.shapes import Member, Reading

_OMITTED = ["omitted"]


def meaning(reading: Reading, *, with_defaults: bool = True) -> Any:
    """As JSON, which is equal for calls that mean the same."""
    if reading.parts is None:
        return _scalar(reading)
    found = {key: meaning(part, with_defaults=with_defaults) for key, part in reading.parts.items()}
    kind = reading.shape.kind
    if kind in ("set", "frozenset"):
        return ["set", sorted({json.dumps(it, sort_keys=True) for it in found.values()})]
    if not reading.fields and not reading.omitted and isinstance(reading.given, list):
        return ["array", list(found.values())]
    fields = {it.name: _stated(it, found.pop(key)) for key, it in reading.fields.items()}
    if with_defaults:
        fields |= {it.name: _of_default(it, constant_of(it.shape.schema)) for it in reading.omitted}
    return ["object", fields, found]


def _stated(member: Member, stated: Any) -> Any:
    """A factory's value is never part of a meaning: it may be the time, or a fresh id.

    So to state what a factory always gives counts as omitting it.
    """
    schema = member.shape.schema
    if "default_factory" not in schema or constant_of(schema) is not NO_FORM:
        return stated
    with suppress(Exception):
        made = (schema["default_factory"]() for _ in range(2))
        if all(not isinstance(it, date | time) and _of_default(member, it) == stated for it in made):
            return _OMITTED
    return stated


def _of_default(member: Member, default: object) -> Any:
    form = json_form(member.shape, default)
    return _OMITTED if form is NO_FORM else meaning(member.shape.read(form))


def _scalar(reading: Reading) -> Any:
    """By its value, if its type has a form that loses nothing. Otherwise as it was written."""
    for shape in filter(None, (reading.outer, reading.shape)):
        with suppress(Exception):
            return plain(shape.build(reading.exact))
    return plain(reading.exact)


def plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return plain(value.value)
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | float | Decimal):
        sign, digits, exponent = Decimal(repr(value) if isinstance(value, float) else value).as_tuple()
        written = "".join(map(str, digits))
        kept = written.rstrip("0")  # `normalize` would round.
        return ["number", sign, kept, int(exponent) + len(written) - len(kept)] if kept else ["number"]
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC)
    if isinstance(value, date | time | timedelta | UUID | PurePath):
        return [type(value).__name__, str(value)]
    if isinstance(value, list):
        return ["array", list(map(plain, value))]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return ["object", {}, {key: plain(it) for key, it in value.items()}]
    raise TypeError(type(value).__name__)
