"""A tool's parameters as a given JSON Schema. Calls are checked here, whatever is behind the tool."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from jsonschema_specifications import REGISTRY
from referencing import Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from onceward.agent.tools import docstrings
from onceward.agent.tools.meanings import plain
from onceward.agent.tools.parameters import UNKNOWN, Misfit, Parameters, Problem, decoded, not_finite
from onceward.agent.tools.signatures import injected_names
from onceward.kernel.authority import inputs
from onceward.runner.functions import SECRET_NAME

_MAX_MESSAGE = 300  # Characters. The library's messages quote the value.
_FOR_OTHERS = ("additionalProperties", "unevaluatedProperties")
_REFERENCES = ("$ref", "$dynamicRef")


class _Part(NamedTuple):
    """One of the schemas that describe a value."""

    schema: Mapping[str, Any]
    resolver: Any
    is_sure: bool = True  # It is in no branch, such as one of `anyOf`.


class Schema(Parameters):
    def __init__(self, name: str, function: Callable[..., Any], schema: Mapping[str, Any]):
        super().__init__(name, function)
        inputs.encode_json(f"the parameters of {name}", inputs.mapping("parameters", schema))
        self.schema = {"type": "object", **deepcopy(dict(schema))}
        self.injected = [it for it in injected_names(name, function) if it not in self._bound]
        self.description = docstrings.docstring_of(self._chain)
        kind = validator_for(self.schema, default=Draft202012Validator)
        self._dialect = specification_with(kind.ID_OF(kind.META_SCHEMA), default=DRAFT202012)
        self._check_form(kind, self.schema)
        if self.schema["type"] != "object":
            self._refuse('its parameters must be of the type "object"')
        self._hide_what_is_bound()
        # This registry holds the drafts' own schemas, and retrieves nothing. The library's default would.
        self._validator = kind(self.schema, registry=REGISTRY)
        root = self._dialect.create_resource(self.schema)
        resolver = REGISTRY.resolver_with_root(root)
        self._check_references(root, resolver, set())
        self._root = self._applying(_Part(self.schema, resolver))
        self.names = list(dict.fromkeys(key for it in self._root for key in _named(it.schema)))
        self.defaults = self._defaults(self._root)
        if taken := [it for it in self.names if it in self.injected or it in self._bound]:
            self._refuse(f"`{taken[0]}` is in its schema, but is not the model's to give")

    def _hide_what_is_bound(self) -> None:
        for name in self._bound:
            self.schema.get("properties", {}).pop(name, None)
            if name in self.schema.get("required", ()):
                self.schema["required"].remove(name)

    def _check_form(self, kind: Any, schema: object) -> None:
        try:
            kind.check_schema(schema)
        except SchemaError as error:
            self._refuse(f"its parameters are no JSON Schema: {error.json_path}: {error.message}")

    def _check_references(self, resource: Resource[Any], resolver: Any, seen: set[int]) -> None:
        """Also in what they lead to, which may lie where nothing else says that it is a schema."""
        seen.add(id(schema := resource.contents))
        for it in resource.subresources():
            self._check_references(it, resolver.in_subresource(it), seen)
        for reference in _references(schema) if isinstance(schema, dict) else ():
            try:
                found = resolver.lookup(reference)
            except Unresolvable:
                self._refuse(f"{reference!r} is not in its schema, and a reference is never fetched")
            if id(found.contents) not in seen:
                self._check_form(type(self._validator), found.contents)
                self._check_references(self._dialect.create_resource(found.contents), found.resolver, seen)

    def parse(self, arguments: object, written: object = None) -> dict[str, Any]:
        value = decoded(arguments)
        try:
            problems = list(not_finite(value)) or list(map(_problem, self._validator.iter_errors(value)))
            if not problems:
                problems = [((it,), UNKNOWN) for it in value if it in self.injected or it in self._bound]
                value = self._exact(value, self._root, (), problems)
        except Exception as error:  # Such as a schema that is nothing but a reference to itself.
            raise ValueError(f"checking them raised {type(error).__name__}.") from error
        if problems:
            raise Misfit(list(dict.fromkeys(problems)), self.names)
        return dict(value)

    def with_defaults(self, arguments: object) -> dict[str, Any]:
        """Only the tool's own. Inside an argument, a field that is stated may be one that is overwritten."""
        filled = self.parse(arguments)
        for key, default in self.defaults.items():
            trial = {**filled, key: deepcopy(default)}
            if key not in filled and not SECRET_NAME.search(key) and self._validator.is_valid(trial):
                filled = trial
        return filled

    def meanings(self, arguments: object) -> list[object]:
        value = self.parse(arguments)
        return [plain(self._filled(value, self._root)), plain(value)]

    def _exact(self, value: Any, parts: list[_Part], path: tuple[Any, ...], problems: list[Problem]) -> Any:
        """With 900 for an integer that was written 900.0. A member that no part allows is a problem."""
        if isinstance(value, float) and value.is_integer():
            return int(value) if any("integer" in _types(it.schema) for it in parts) else value
        if isinstance(value, dict) and _is_closed(parts, is_the_root=not path):
            problems += [((*path, key), UNKNOWN) for key in value if not _is_known(parts, key)]
        return _mapped(
            value, lambda key, it: self._exact(it, self._below(parts, key), (*path, key), problems)
        )

    def _filled(self, value: Any, parts: list[_Part]) -> Any:
        filled = _mapped(value, lambda key, it: self._filled(it, self._below(parts, key)))
        return self._defaults(parts) | filled if isinstance(value, dict) else filled

    def _defaults(self, parts: list[_Part]) -> dict[str, Any]:
        described = [it for it in parts if "properties" in it.schema]
        sure = [it._replace(is_sure=True) for it in described if it.is_sure or len(described) == 1]
        return {
            key: it.schema["default"]
            for part in sure
            for key in part.schema["properties"]
            for it in reversed(self._below([part], key))
            if it.is_sure and "default" in it.schema
        }

    def _below(self, parts: list[_Part], key: str | int) -> list[_Part]:
        """Those that describe one member, or one item."""
        return [
            it
            for part in parts
            for schema in (
                _of_item(part.schema, key) if isinstance(key, int) else _of_member(part.schema, key)
            )
            for it in self._applying(part._replace(schema=schema))
        ]

    def _applying(self, part: _Part, within: tuple[int, ...] = ()) -> list[_Part]:
        """A part, and all that it brings to bear on the same value."""
        schema = part.schema
        if not isinstance(schema, dict) or id(schema) in within:
            return []
        part = part._replace(resolver=part.resolver.in_subresource(self._dialect.create_resource(schema)))
        found = map(part.resolver.lookup, _references(schema))
        more = [part._replace(schema=it.contents, resolver=it.resolver) for it in found]
        more += [part._replace(schema=it) for it in schema.get("allOf", ())]
        more += [part._replace(schema=it, is_sure=False) for it in _branches(schema)]
        inner = map(partial(self._applying, within=(*within, id(schema))), more)
        return [part, *(it for each in inner for it in each)]


def _references(schema: Mapping[str, Any]) -> list[str]:
    return [schema[it] for it in _REFERENCES if isinstance(schema.get(it), str)]


def _branches(schema: Mapping[str, Any]) -> Iterator[Any]:
    yield from (*schema.get("anyOf", ()), *schema.get("oneOf", ()))
    yield from map(schema.get, ("if", "then", "else"))
    yield from (*schema.get("dependentSchemas", {}).values(), *schema.get("dependencies", {}).values())


def _of_member(schema: Mapping[str, Any], key: str) -> list[Any]:
    found = [it for pattern, it in schema.get("patternProperties", {}).items() if re.search(pattern, key)]
    found += [schema["properties"][key]] if key in schema.get("properties", ()) else []
    return found or [schema[it] for it in _FOR_OTHERS if schema.get(it, False) is not False]


def _of_item(schema: Mapping[str, Any], index: int) -> list[Any]:
    first, rest = schema.get("prefixItems", []), schema.get("items")
    if isinstance(rest, list):  # Before the draft of 2020.
        first, rest = rest, schema.get("additionalItems")
    return [first[index] if index < len(first) else rest]


def _named(schema: Mapping[str, Any]) -> list[str]:
    return [*schema.get("properties", ()), *schema.get("required", ())]


def _types(schema: Mapping[str, Any]) -> list[str]:
    stated = schema.get("type", [])
    return [stated] if isinstance(stated, str) else list(stated)


def _is_closed(parts: list[_Part], *, is_the_root: bool) -> bool:
    """JSON Schema allows any other member, but one that is misspelt and ignored makes it another call.

    Only an object that lists no members is taken to be free in form.
    """
    listing = [it for it in parts if it.schema.get("properties")]
    free = [it for it in parts if "object" in _types(it.schema) and it not in listing and not it.is_sure]
    return is_the_root or (bool(listing) and (not free or any(it.is_sure for it in listing)))


def _is_known(parts: list[_Part], key: str) -> bool:
    return any(key in _named(it.schema) or _of_member(it.schema, key) for it in parts)


def _mapped(value: Any, change: Callable[[Any, Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: change(key, it) for key, it in value.items()}
    return [change(at, it) for at, it in enumerate(value)] if isinstance(value, list) else value


def _problem(error: Any) -> Problem:
    error = best_match([error])
    if len(text := error.message) > _MAX_MESSAGE:
        text = f"Input does not meet {error.validator}: {json.dumps(error.validator_value)[:_MAX_MESSAGE]}"
    return tuple(error.absolute_path), text
