"""The published schemas describe today's shapes, and today's shapes extend the released ones."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal

import jsonschema
import msgspec
import pytest
from msgspec import Meta, defstruct

from driver.hosts import RandomHost
from driver.wire_support import submit
from onceward.kernel.driver import KernelTransaction
from onceward.tooling import schemas

RELEASED = sorted((schemas.FOLDER / "released").glob("*.json"))
assert RELEASED


def structure(schema: dict, definitions: dict | None = None) -> dict:
    """The schema with each reference replaced by its type, so that no class's name is left."""
    definitions = definitions or schema["$defs"]
    if "$ref" in schema:
        schema = definitions[schema["$ref"].removeprefix("#/$defs/")] | schema
    result = {}
    for keyword, value in schema.items():
        if keyword == "properties":
            result[keyword] = {name: structure(field, definitions) for name, field in value.items()}
        elif keyword == "prefixItems":
            result[keyword] = {str(at): structure(field, definitions) for at, field in enumerate(value)}
        elif keyword == "anyOf":
            variants = [structure(variant, definitions) for variant in value]
            result[keyword] = {tag_of(variant, schema): variant for variant in variants}
            assert len(result[keyword]) == len(variants)
        elif keyword in ("items", "additionalProperties") and isinstance(value, dict):
            result[keyword] = structure(value, definitions)
        elif keyword in ("enum", "required"):
            result[keyword] = set(value)
        elif keyword not in ("$defs", "$ref", "title", "discriminator"):
            result[keyword] = value
    return result


def tag_of(variant: dict, union: dict) -> str:
    """What tells a variant from the others of its union."""
    if "discriminator" in union and "properties" in variant:
        (tag,) = variant["properties"][union["discriminator"]["propertyName"]]["enum"]
        return tag
    return variant.get("type", "value")


def breaks(old: dict, new: dict, path: str = "$") -> Iterator[str]:
    """Each difference between two structures, other than a new optional field or a new variant."""
    for keyword in sorted(old.keys() | new.keys()):
        was, now = old.get(keyword), new.get(keyword)
        if keyword not in old or keyword not in new:
            kept = False
        elif keyword in ("properties", "prefixItems", "anyOf"):
            for name in was:
                if name in now:
                    yield from breaks(was[name], now[name], f"{path}.{name}")
                else:
                    yield f"{path}.{name} is gone"
            continue
        elif keyword in ("items", "additionalProperties") and type(was) is type(now) is dict:
            yield from breaks(was, now, f"{path}[]")
            continue
        elif keyword == "enum" or (keyword == "maxItems" and "prefixItems" in old):
            kept = was <= now
        elif keyword == "default":
            kept = known_part(was, old) == known_part(now, old)
        else:
            kept = was == now
        if not kept:
            yield f"{path}: {keyword} was {was!r:.80} and is {now!r:.80}"


def known_part(value: object, shape: dict) -> object:
    """A default that is written in full gains each new field of its type."""
    if not (isinstance(value, dict) and "properties" in shape):
        return value
    return {name: known_part(value.get(name), field) for name, field in shape["properties"].items()}


@pytest.mark.parametrize("name", schemas.SHAPES)
def test_the_published_schema_describes_todays_shape(name):
    published = structure(json.loads(schemas.path_of(name).read_bytes()))
    today = structure(schemas.schema_of(schemas.SHAPES[name][1]))
    assert [*breaks(published, today), *breaks(today, published)] == [], (
        "run `python -m onceward.tooling.schemas`"
    )


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_a_released_format_is_only_extended(released):
    old, new = (
        structure(json.loads(path.read_bytes())) for path in (released, schemas.FOLDER / released.name)
    )
    assert list(breaks(old, new)) == [], "restore this file, and raise the version in tooling/schemas.py"


def test_the_layout_loses_nothing():
    for _, shape in schemas.SHAPES.values():
        schema = schemas.schema_of(shape)
        assert json.loads(schemas.layout(schema)) == schema


def order(*, prefix="", item=(("sku", str),), tags=("card", "cash"), limits=(("tries", int, 1),), row=()):
    """A small format with each kind of nesting that the kernel's have."""
    card, *others = (defstruct(f"{prefix}{tag}", item, tag=tag, tag_field="kind") for tag in tags)
    for other in others:
        card |= other
    settings = defstruct(f"{prefix}Limits", limits, frozen=True)
    line = defstruct(f"{prefix}Row", [("count", int), *row], array_like=True, forbid_unknown_fields=True)
    fields = [("paid", tuple[card, ...]), ("rows", dict[str, line | None]), ("limits", settings, settings())]
    return structure(schemas.schema_of(defstruct(f"{prefix}Order", fields)))


def test_renaming_a_class_changes_nothing():
    assert order(prefix="Renamed") == order()


EXTENSIONS = {
    "an optional field": {"item": [("sku", str), ("note", str, "")]},
    "an optional field of a default": {"limits": [("tries", int, 1), ("seconds", int, 5)]},
    "an optional last position": {"row": [("price", int, 0)]},
    "a variant": {"tags": ["cheque", "card", "cash"]},
}
BREAKS = {
    "a removed field": {"item": []},
    "a renamed field": {"item": [("code", str)]},
    "a retyped field": {"item": [("sku", int)]},
    "a narrowed field": {"item": [("sku", Annotated[str, Meta(max_length=3)])]},
    "a new required field": {"item": [("sku", str), ("note", str)]},
    "a new required position": {"row": [("price", int)]},
    "a changed default": {"limits": [("tries", int, 2)]},
    "a renamed variant": {"tags": ["card", "coins"]},
}


@pytest.mark.parametrize("change", EXTENSIONS)
def test_an_extension_passes_and_taking_it_back_does_not(change):
    extended = order(**EXTENSIONS[change])
    assert not list(breaks(order(), extended))
    assert list(breaks(extended, order()))


@pytest.mark.parametrize("change", BREAKS)
def test_any_other_change_is_a_break(change):
    assert list(breaks(order(), order(**BREAKS[change])))


def test_a_choice_may_be_added_but_no_field_may_become_required():
    few, more = (order(item=[("size", choices)]) for choices in (Literal["s", "m"], Literal["s", "m", "l"]))
    assert not list(breaks(few, more)) and list(breaks(more, few))
    assert list(breaks(order(item=[("sku", str, "")]), order()))


def test_what_the_driver_reads_and_writes_is_valid_under_the_published_schemas():
    envelopes, lines, stored = (
        jsonschema.Draft202012Validator(msgspec.json.decode(schemas.path_of(name).read_bytes()))
        for name in ("envelope", "answer-line", "driver-record")
    )
    for seed in range(8):
        host, transaction, records = RandomHost(seed), KernelTransaction(), []
        for _ in range(15):
            envelope = msgspec.json.decode(msgspec.json.encode(host.next_envelope()))
            line = submit(transaction, envelope, records)
            host.observe(envelope, line)
            lines.validate(line)
            if line["status"] != "rejected":
                envelopes.validate(envelope)
        for record in records:
            stored.validate(msgspec.json.decode(record))
