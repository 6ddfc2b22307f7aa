"""`python -m onceward.tooling.schemas` writes `specs/schemas/` from the kernel's types."""

import json
from functools import cache, reduce
from operator import or_
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec

import onceward
from onceward.kernel.authority import permits
from onceward.kernel.authority import records as authority
from onceward.kernel.driver import Envelope, PlannedStep
from onceward.kernel.driver import records as driver
from onceward.kernel.driver.wire.answers import AnswerLine
from onceward.kernel.log import wrapped

FOLDER = (Path(onceward.__file__).parent / "specs" / "schemas").resolve()


@cache
def _without_raw(shape: Any) -> Any:
    """The same shape with `Any` for `Raw`, whose default msgspec cannot put in a schema."""
    if (origin := get_origin(shape)) in (tuple, dict, UnionType):
        members = tuple(map(_without_raw, get_args(shape)))
        return reduce(or_, members) if origin is UnionType else origin[members]
    if not (isinstance(shape, type) and issubclass(shape, msgspec.Struct)):
        return shape
    fields: list[Any] = []
    for field in msgspec.structs.fields(shape):
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if field.type is msgspec.Raw:
            fields.append((field.encode_name, Any, default if field.required else json.loads(bytes(default))))
        else:
            fields.append((field.encode_name, _without_raw(field.type), default))
    options = ("frozen", "array_like", "forbid_unknown_fields", "tag", "tag_field")
    config = {option: getattr(shape.__struct_config__, option) for option in options}
    return msgspec.defstruct(shape.__name__, fields, **config)


# A new optional field or variant keeps a shape's version. Any other change raises it.
SHAPES: dict[str, tuple[int, object]] = {
    "envelope": (1, Envelope),
    "planned-step": (1, PlannedStep),
    "answer-line": (1, AnswerLine),
    "driver-record": (2, driver.Record),
    "driver-checkpoint": (1, driver.Checkpoint),
    "permit": (1, permits.Permit),
    "receipt": (1, permits.Receipt),
    "authority-record": (1, wrapped.Record),
    "authority-change": (2, _without_raw(authority.Change)),  # The body of an authority record.
}


def path_of(name: str) -> Path:
    return FOLDER / f"{name}.v{SHAPES[name][0]}.json"


def schema_of(shape: object) -> dict[str, Any]:
    """Whole in itself, so that any validator takes it. Without docstrings, which are no part of a format."""
    schema = msgspec.json.schema(shape)
    for definition in schema["$defs"].values():
        definition.pop("description", None)
    plain: dict[str, Any] = json.loads(msgspec.json.encode(schema))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **plain}


def layout(schema: dict[str, Any]) -> str:
    """JSON with a line for each field, so that a diff shows just the fields that changed."""

    def members(lines: list[str], indent: str) -> str:
        return "{" + ",".join(f"\n{indent}{line}" for line in lines) + "}"

    def entries(table: dict[str, Any], but: str = "") -> list[str]:
        return [f'"{key}": {json.dumps(table[key], sort_keys=True)}' for key in sorted(table) if key != but]

    def definition(body: dict[str, Any]) -> str:
        parts = entries(body, but="properties")
        if "properties" in body:
            parts.append(f'"properties": {members(entries(body["properties"]), "   ")}')
        return "{" + ", ".join(parts) + "}"

    types = [f'"{name}": {definition(body)}' for name, body in sorted(schema["$defs"].items())]
    return members([*entries(schema, but="$defs"), f'"$defs": {members(types, "  ")}'], " ") + "\n"


if __name__ == "__main__":
    for name, (_, shape) in SHAPES.items():
        path_of(name).write_text(layout(schema_of(shape)), encoding="utf-8")
