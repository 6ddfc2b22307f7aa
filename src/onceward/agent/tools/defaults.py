"""Writes out the defaults that a call left out, where stating one means the same as omitting it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from attrs import frozen
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from onceward.agent.tools.shapes import Member, Reading, Shape
from onceward.kernel.authority import inputs
from onceward.runner.lazy import holds_lazy, members

NO_FORM: Any = object()
_NUMBERS = (int, float, Decimal)


@frozen(eq=False)
class Constant:
    """A parameter's default. As a factory it is the very object, which pydantic would otherwise copy."""

    value: Any

    def __call__(self) -> Any:
        return self.value


class Secret(Constant):
    """One that the model is not told of, and that is never stored."""


def constant_of(schema: Any) -> Any:
    """The default of a `default` schema, or `NO_FORM` if a factory makes it."""
    factory = schema.get("default_factory")
    return factory.value if type(factory) is Constant else schema.get("default", NO_FORM)


def json_form(shape: Shape, default: Any, *, validated: bool = True) -> Any:
    """The JSON that `shape` reads as `default`, or `NO_FORM`. A secret has none, since it is masked."""
    inner = shape.child(shape.schema["schema"])
    is_validated_anyway = shape.schema.get("validate_default", shape.config.get("validate_default"))
    bare = inner
    while bare.kind.startswith("function-") and "schema" in bare.schema:
        bare = bare.child(bare.schema["schema"])
    if default is NO_FORM or holds_lazy(default):
        return NO_FORM
    for by_alias in (True, False):
        with suppress(Exception):
            form = to_jsonable_python(default, by_alias=by_alias)
            inputs.encode_json("a default", form)
            if (reading := bare.read(form)).problems:
                continue
            if is_validated_anyway and _same(form, default):
                return form
            if not _is_read_as(bare, reading.exact, default):
                continue
            if validated and bare is not inner and not is_validated_anyway:
                with suppress(Exception):  # A validator that needs other fields is tried with the whole call.
                    if not _is_read_as(inner, reading.exact, default):
                        continue
            return form
    return NO_FORM


def _is_read_as(shape: Shape, form: object, default: object) -> bool:
    built = shape.build(form)
    # `()` is the usual default of a sequence, which is a list whenever it is given.
    is_sequence = type(default) is tuple and type(built) is list and shape.read(form).parts is not None
    return _same(tuple(built) if is_sequence else built, default)


def omitted_forms(reading: Reading) -> Iterator[tuple[Member, Any]]:
    """Each omitted field, and its default as JSON or `NO_FORM`."""
    made: dict[Member, Any] = {}
    for member in reading.omitted:
        schema = member.shape.schema
        try:
            if "default_factory" not in schema or isinstance(schema["default_factory"], Secret):
                made[member] = constant_of(schema)
            elif schema.get("default_factory_takes_data"):
                made[member] = schema["default_factory"](_data_before(member, reading, made))
            else:
                made[member] = schema["default_factory"]()
        except Exception:
            made[member] = NO_FORM
        yield member, json_form(member.shape, made[member])


def _data_before(member: Member, reading: Reading, made: dict[Member, Any]) -> dict[str, Any]:
    fields = reading.shape.members
    given = {it: reading.exact[key] for key, it in reading.fields.items()}
    earlier = [it for it in fields[: fields.index(member)] if it in given or it in made]
    return {it.name: it.shape.build(given[it]) if it in given else made[it] for it in earlier}


def with_defaults(reading: Reading, build: Callable[[Any], object], built: object) -> Any:
    """`build` makes values of a whole call's JSON, and `built` is what it made of this one."""
    forms: dict[int, dict[Member, Any]] = {}
    _gather(reading, forms)
    fields = list(dict.fromkeys(member for found in forms.values() for member in found))

    def changes_nothing(chosen: list[Member]) -> bool:
        """A model's own validator may tell a field that was omitted from one that was stated."""
        try:
            trial = build(_written(reading, forms, chosen))
            return _same(built, trial) or _same(built, trial, build(reading.given))
        except ValueError:
            return False

    if fields and not changes_nothing(fields):
        candidates, fields = fields, []
        for member in candidates:
            if changes_nothing([*fields, member]):
                fields.append(member)
    return _written(reading, forms, fields)


def _gather(reading: Reading, forms: dict[int, dict[Member, Any]]) -> None:
    forms[id(reading)] = {member: form for member, form in omitted_forms(reading) if form is not NO_FORM}
    for part in (reading.parts or {}).values():
        if part.parts is not None:
            _gather(part, forms)


def _written(reading: Reading, forms: dict[int, dict[Member, Any]], chosen: list[Member]) -> Any:
    if reading.parts is None:
        return reading.given
    parts = {key: _written(part, forms, chosen) for key, part in reading.parts.items()}
    stated = {member: form for member, form in forms[id(reading)].items() if member in chosen}
    if isinstance(reading.given, dict):
        return parts | {member.keys[0]: form for member, form in stated.items()}
    items = list(parts.values())
    for member in reading.omitted:  # A named tuple can have no gaps.
        if member not in stated:
            break
        items.append(stated[member])
    return items


def mark_unset(filled: Any, written: Any) -> None:
    """Have each model in `filled` count as set only those fields that it has set in `written`."""
    if filled is written or type(filled) is not type(written):
        return
    if isinstance(filled, BaseModel):
        filled.model_fields_set.intersection_update(written.model_fields_set)
    mine, theirs = _parts(filled) or {}, _parts(written) or {}
    for key in mine.keys() & theirs.keys():
        mark_unset(mine[key], theirs[key])


def _same(one: Any, other: Any, again: Any = NO_FORM) -> bool:
    """Equal, and of equal types throughout. With `again`, parts that differ each time anyway are let pass."""
    if one is other:
        return True
    if type(one) is not type(other) and not (type(one) in _NUMBERS and type(other) in _NUMBERS):
        return type(one) is tuple and type(other) is list and again is not NO_FORM and _same([*one], other)
    mine, theirs = _parts(one), _parts(other)
    if mine is not None and theirs is not None and mine.keys() == theirs.keys():
        repeated = _parts(again) or {}
        return all(_same(it, theirs[key], repeated.get(key, NO_FORM)) for key, it in mine.items())
    with suppress(Exception):
        if one == other:
            return True
    return again is not NO_FORM and not _same(one, again)


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return dict(iter(value)) if isinstance(value, BaseModel) else members(value)
