"""Reads JSON against a pydantic core schema: strictly and with no unknown member, at every depth.

Pydantic checks a nested model by that model's own settings, and its strict mode refuses some of what a JSON
Schema allows, such as 900.0. So the shape is checked here, and pydantic then builds the values.
"""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from attrs import Factory, define, evolve, frozen
from pydantic_core import SchemaValidator, ValidationError, core_schema

from onceward.agent.tools.parameters import MISSING, UNKNOWN, Problem

Seen = dict[tuple["Shape", int], "Reading"]

_VALIDATORS = ("function-before", "function-wrap", "function-after")
_INNER = {"json-or-python": "json_schema", "lax-or-strict": "strict_schema", "call": "arguments_schema"}
_INNER |= dict.fromkeys(("default", "model", "dataclass", "custom-error"), "schema")
_TUPLES = ("named-tuple", "arguments")
_RECORDS = ("model-fields", "dataclass-args", "typed-dict", *_TUPLES)
_NO_CONFIG: dict[str, Any] = {}
_JSON = (dict, list, str, int, float, bool, type(None))
_leniently = json.JSONEncoder(default=lambda _: None).encode


@define
class Reading:
    """One JSON value, as its type takes it."""

    shape: "Shape"
    given: Any
    exact: Any  # As given, but with 900 for an integer that was written 900.0.
    problems: list[Problem] = Factory(list)
    parts: dict[Any, "Reading"] | None = None  # By key or index.
    fields: dict[Any, "Member"] = Factory(dict)  # The field that each key or index stands for.
    omitted: list["Member"] = Factory(list)
    outer: "Shape | None" = None  # The same type, with its validators.

    @property
    def omits_any(self) -> bool:
        return bool(self.omitted) or any(it.omits_any for it in (self.parts or {}).values())


@frozen(eq=False)
class Member:
    name: str
    keys: list[str]  # The names under which it may be given.
    shape: "Shape"
    required: bool
    paths: list[str]  # Keys that hold it somewhere inside them.


class Shape:
    def __init__(self, schema: Any, config: Any = None, parent: "Shape | None" = None):
        self._definitions: dict[str, Any] = parent._definitions if parent else {}
        self._shapes: dict[tuple[int, int], Shape] = parent._shapes if parent else {}
        while schema["type"] in ("definitions", "definition-ref"):
            self._definitions.update({it["ref"]: it for it in schema.get("definitions", ())})
            schema = schema.get("schema") or self._definitions[schema["schema_ref"]]
        self.schema, self.kind = schema, schema["type"]
        self.config: Any = schema.get("config", config) or _NO_CONFIG

    def child(self, schema: Any) -> "Shape":
        if (key := (id(schema), id(self.config))) not in self._shapes:
            self._shapes[key] = Shape(schema or {"type": "any"}, self.config, self)
        return self._shapes[key]

    def build(self, value: object) -> Any:
        """The Python value for this JSON, after any validators."""
        return self.validator.validate_json(json.dumps(value))

    @cached_property
    def validator(self) -> SchemaValidator:
        return self._compile(self.schema)

    def _compile(self, schema: Any, **config: Any) -> SchemaValidator:
        schema = {key: it for key, it in schema.items() if key != "ref"}
        whole = core_schema.definitions_schema(schema, list(self._definitions.values()))
        return SchemaValidator(whole, self.config | config)

    def read(self, value: Any) -> Reading:
        return self._read(value, {})

    def _read(self, value: Any, seen: Seen) -> Reading:
        schema, kind = self.schema, self.kind
        if type(value) not in _JSON:  # A validator made it.
            return Reading(self, value, value)
        if kind in _INNER:
            return self.child(schema[_INNER[kind]])._read(value, seen)
        if kind in _VALIDATORS or kind == "function-plain":
            return self._read_validated(value, seen)
        if kind == "chain":
            return self.child(schema["steps"][0])._read(value, seen)
        if kind == "nullable":
            return (
                Reading(self, None, None)
                if value is None
                else self.child(schema["schema"])._read(value, seen)
            )
        if kind in ("union", "tagged-union"):
            # Or each choice of a recursive union would read the same parts again, at every depth.
            if (self, id(value)) not in seen:
                seen[self, id(value)] = self._read_union(value, seen)
            return seen[self, id(value)]
        if kind in _RECORDS:
            return self._read_record(value, seen)
        if kind == "dict" or "values_schema" in schema or "keys_schema" in schema:
            if not isinstance(value, dict):
                return self._wrong(value, "Input should be an object")
            each = self.child(schema.get("values_schema"))
            return self._whole(value, {key: each._read(it, seen) for key, it in value.items()})
        if kind in ("list", "set", "frozenset") or "items_schema" in schema:
            if not isinstance(value, list):
                return self._wrong(value, "Input should be a valid array")
            return self._whole(
                value, {at: self._item(at, len(value))._read(it, seen) for at, it in enumerate(value)}
            )
        return Reading(self, value, value) if kind == "any" else self._read_scalar(value)

    def _wrong(self, value: object, problem: str) -> Reading:
        return Reading(self, value, value, [((), problem)])

    def _whole(self, value: Any, parts: dict[Any, Reading]) -> Reading:
        exact = value.copy()
        for key, part in parts.items():
            exact[key] = part.exact
        problems = [((key, *path), text) for key, part in parts.items() for path, text in part.problems]
        return Reading(self, value, exact, problems, parts)

    def _item(self, at: int, length: int) -> "Shape":
        items = self.schema.get("items_schema")
        if not isinstance(items, list):
            return self.child(items)
        repeated = self.schema.get("variadic_item_index")
        if repeated is not None and at > repeated:
            at = max(repeated, len(items) - (length - at))
        return self.child(items[at] if at < len(items) else None)

    @cached_property
    def _strict(self) -> SchemaValidator:
        return self._compile(self.schema, strict=True, allow_inf_nan=False, coerce_numbers_to_str=False)

    def _read_scalar(self, value: Any) -> Reading:
        choices = self.schema.get("expected") or self.schema.get("members") or ()
        equal = [plain for it in choices if (plain := getattr(it, "value", it)) == value]
        alike = [it for it in equal if isinstance(it, bool) == isinstance(value, bool)]
        if equal and not alike:  # Python takes True for 1.
            return self._wrong(value, f"Input should be {json.dumps(equal[0])}, not {json.dumps(value)}")
        exact = value
        if type(value) in (int, float):
            exact = _integer(value) if self.kind == "int" else value
            exact = alike[0] if alike and type(alike[0]) in (int, float) else exact
        try:
            self._strict.validate_json(_leniently(exact))
        except ValidationError as error:
            return Reading(self, value, exact, [(it["loc"], it["msg"]) for it in error.errors()])
        return Reading(self, value, exact)

    def _read_validated(self, value: Any, seen: Seen) -> Reading:
        inner = self.child(self.schema.get("schema"))
        reading = self.child(self.schema.get("json_schema_input_schema") or inner.schema)._read(value, seen)
        if reading.problems and self.kind in ("function-before", "function-wrap"):
            # A validator may take more than the schema says. Then what it makes of that is checked.
            try:
                made = self._alone.validate_json(json.dumps(value))
            except Exception:
                return reading
            return reading if inner._read(made, seen).problems else Reading(self, value, value, outer=self)
        return evolve(reading, outer=self)

    @cached_property
    def _alone(self) -> SchemaValidator:
        return self._compile(self.schema | {"schema": core_schema.any_schema()})

    @cached_property
    def _choices(self) -> dict[Any, Any]:
        choices = self.schema["choices"]
        if isinstance(choices, dict):
            return choices
        return {at: it[0] if isinstance(it, tuple) else it for at, it in enumerate(choices)}

    @cached_property
    def _chooser(self) -> SchemaValidator:
        """Gives the key of the choice that pydantic takes."""

        def marked(key: object, schema: Any) -> Any:
            mark: Callable[[Any], object] = partial(lambda key, _: key, key)
            return core_schema.no_info_after_validator_function(mark, schema)

        if self.kind == "union":
            return self._compile(self.schema | {"choices": [marked(*it) for it in self._choices.items()]})
        tagged = {key: marked(key, core_schema.any_schema()) for key in self._choices}
        return self._compile(self.schema | {"choices": tagged})

    def _read_union(self, value: Any, seen: Seen) -> Reading:
        if self.kind == "tagged-union":
            try:
                key = self._chooser.validate_json(json.dumps(value))
            except ValidationError as error:
                return self._wrong(value, error.errors()[0]["msg"])
            return self.child(self._choices[key])._read(value, seen)
        readings = [self.child(it)._read(value, seen) for it in self._choices.values()]
        # What fits as it was written comes first, so `int | float` takes 2.0 as a float.
        best = min(readings, key=lambda it: (_distance(it), type(it.exact) is not type(value)))
        if best.problems and best.parts is None:
            texts = dict.fromkeys(it.problems[0][1] for it in readings if it.parts is None)
            return self._wrong(value, ", or ".join(texts))
        try:
            chosen: Reading = readings[self._chooser.validate_json(json.dumps(best.exact))]
        except Exception:  # Pydantic will say why, when it builds the value.
            return best
        return best if best.problems else evolve(chosen, exact=best.exact)

    @cached_property
    def members(self) -> list[Member]:
        fields = self.schema.get("fields", self.schema.get("arguments_schema"))
        named = fields.items() if isinstance(fields, dict) else [(it["name"], it) for it in fields]
        return [self._member(name, it) for name, it in named if is_offered(it)]

    def _member(self, name: str, field: Any) -> Member:
        alias = field.get("validation_alias") if self.config.get("validate_by_alias", True) else None
        paths = list(_paths(alias))
        keys = [path[0] for path in paths if len(path) == 1]
        if not paths or self.config.get("validate_by_name"):
            keys.append(name)
        shape = self.child(field["schema"])
        required = shape.kind != "default" and field.get("required", self.schema.get("total", True))
        return Member(name, keys, shape, required, [path[0] for path in paths if len(path) > 1])

    def _read_record(self, value: Any, seen: Seen) -> Reading:
        is_array = self.kind in _TUPLES and isinstance(value, list)
        if not is_array and not isinstance(value, dict):
            return self._wrong(value, "Input should be an object")
        given = dict(enumerate(value)) if is_array else value
        fields, absent, deep = {}, [], set[str]()
        for at, member in enumerate(self.members):
            keys = [key for key in ([at] if is_array else member.keys) if key in given]
            deep.update(member.paths)
            if keys:
                fields[keys[0]] = member
            elif not any(key in given for key in member.paths):
                absent.append(member)
        parts = {}
        for key, it in given.items():
            if key in fields:
                parts[key] = fields[key].shape._read(it, seen)
            elif key in deep or allows_extras(self.schema, self.config):
                parts[key] = self.child(None if key in deep else self.schema.get("extras_schema"))._read(
                    it, seen
                )
            else:
                parts[key] = self._wrong(it, UNKNOWN)
        reading = self._whole(value, parts)
        reading.problems += [(((*it.keys, *it.paths)[0],), MISSING) for it in absent if it.required]
        reading.fields = fields
        reading.omitted = [it for it in absent if it.shape.kind == "default" and it.keys]
        return reading


def is_offered(field: Any) -> bool:
    """Whether a model may know of a field, and set it."""
    schema = field["schema"]
    if schema["type"] != "default":
        return bool(field.get("init", True))
    marks = schema["schema"].get("metadata", {}).get("pydantic_js_annotation_functions", ())
    is_hidden = any(type(getattr(it, "__self__", None)).__name__ == "SkipJsonSchema" for it in marks)
    return field.get("init", True) and not is_hidden


def allows_extras(schema: Any, config: Any) -> bool:
    return bool((schema.get("extra_behavior") or config.get("extra_fields_behavior")) == "allow")


def _distance(reading: Reading) -> tuple[int, ...]:
    """Of those that do not fit, the one that the model most likely meant is nearest."""
    return (reading.parts is None, -len(reading.fields), len(reading.problems)) if reading.problems else ()


def _paths(alias: Any) -> Iterator[list[Any]]:
    if isinstance(alias, str):
        yield [alias]
    elif alias:
        yield from alias if isinstance(alias[0], list) else [alias]


def _integer(number: float) -> float:
    """A float of more than 15 digits may no longer be the number that was written."""
    if isinstance(number, int) or not number.is_integer():
        return number
    return int(Decimal(repr(number))) if abs(number) < 2**53 or float(f"{number:.15g}") == number else number
