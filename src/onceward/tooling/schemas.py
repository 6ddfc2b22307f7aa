"""The frozen JSON Schemas in `specs/schemas/`. `python -m onceward.tooling.schemas` writes the new ones."""

import json
import sys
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


# To change a shape, raise its version. The file of each earlier version stays as it is.
SHAPES: dict[str, tuple[int, object]] = {
    "envelope": (1, Envelope),
    "planned-step": (1, PlannedStep),
    "answer-line": (1, AnswerLine),
    "driver-record": (1, driver.Record),
    "driver-checkpoint": (1, driver.Checkpoint),
    "permit": (1, permits.Permit),
    "receipt": (1, permits.Receipt),
    "authority-record": (1, authority.Record),
    "authority-change": (1, _without_raw(authority.Change)),  # The body of an authority record.
}


def path_of(name: str, folder: Path = FOLDER) -> Path:
    return folder / f"{name}.v{SHAPES[name][0]}.json"


def generate(name: str) -> object:
    """Without docstrings, which may be reworded freely."""
    schema = msgspec.json.schema(SHAPES[name][1])
    for definition in schema["$defs"].values():
        definition.pop("description", None)
    return json.loads(
        msgspec.json.encode({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema})
    )


def write_new(folder: Path = FOLDER) -> None:
    for name in SHAPES:
        if not (path := path_of(name, folder)).exists():
            path.write_text(json.dumps(generate(name), indent=1, sort_keys=True) + "\n", encoding="utf-8")


def changed(folder: Path = FOLDER) -> list[str]:
    """The shapes that no longer match the file of their version."""
    return [name for name in SHAPES if json.loads(path_of(name, folder).read_bytes()) != generate(name)]


if __name__ == "__main__":
    write_new()
    if stale := changed():
        sys.exit(f"Changed without a new version in SHAPES: {', '.join(stale)}")
