"""A function's result as JSON, and back as the type that the function declares."""

from collections.abc import Generator, Iterable, Iterator, Set
from contextlib import suppress
from functools import cached_property
from types import GenericAlias, UnionType
from typing import Any, Union, get_args, get_origin

from msgspec import DecodeError, Raw, json
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from onceward.guard.records import fields_of
from onceward.kernel.authority import inputs
from onceward.kernel.authority.state import NULL
from onceward.runner.lazy import COLLECTIONS, holds_lazy

_CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings")
_JSON = (str, int, float, bool, list, dict)
_MEMBER = "onceward.member"  # Names the member of a union, where the JSON alone would be taken for another.
_PROBLEMS_SHOWN = 3


class Results:
    def __init__(self, declared: Any = Any):
        if get_origin(declared) in (Iterable, Iterator, Generator):  # By now it has been run into a list.
            declared = GenericAlias(list, get_args(declared)[:1] or Any)
        self._declared = declared
        # In a list, since a model at the top may be given no config.
        try:
            self._adapter: TypeAdapter[list[Any]] = TypeAdapter(list[declared], config=_CONFIG)
        except PydanticUserError:  # No value of this class has JSON, and `encode` will say so.
            self._adapter = TypeAdapter(list[Any], config=_CONFIG)

    def encode(self, value: object) -> Raw:
        """Raises `ValueError` unless all of it would come back. That error quotes none of it."""
        try:
            return NULL if value is None else Raw(self._whole(value))
        except ValueError:
            if (member := self._members.get(name := type(value).__name__)) is None:
                raise
            return Raw(json.encode({_MEMBER: {name: member.encode(value)}}))

    def decode(self, stored: Raw) -> Any:
        """Raises `ValueError`. None is what is left of a call that was ruled to have happened."""
        if (data := bytes(stored)) == b"null":
            return None
        if data.startswith(f'{{"{_MEMBER}"'.encode()) and self._members:
            ((name, inner),) = json.decode(data, type=dict[str, dict[str, Raw]])[_MEMBER].items()
            return self._members.get(name, self).decode(inner)
        try:
            return self._validated(data)
        except ValidationError as error:
            problems = _problems(error)
        try:  # After `--result`, JSON is text.
            return self._validated(bytes(json.decode(json.decode(data, type=str), type=Raw)))
        except ValidationError as error:
            raise ValueError(_problems(error)) from None
        except DecodeError:
            raise ValueError(problems) from None

    @cached_property
    def _members(self) -> dict[str, "Results"]:
        is_a_union = get_origin(self._declared) in (Union, UnionType)
        return {
            it.__name__: Results(it) for it in get_args(self._declared) if is_a_union and isinstance(it, type)
        }

    @cached_property
    def _has_undeclared_parts(self) -> bool:
        return "'type': 'any'" in repr(self._adapter.core_schema)

    def _whole(self, value: object) -> bytes:
        problem = "has a part that JSON cannot hold"
        try:
            if not holds_lazy(value):  # To encode a file would use it up.
                declared = self._as_declared(value)
                data = self._adapter.dump_json([declared], round_trip=True, warnings=False)[1:-1]
                if len(data) > inputs.MAX_JSON_BYTES:
                    problem = f"has more than {inputs.MAX_JSON_BYTES:,} bytes of JSON"
                elif self._is_kept(declared, self._validated(data)):
                    return data
                else:
                    problem = "would not come back whole"
        except ValidationError as error:
            problem = f"is not of the declared type ({_problems(error)})"
        except Exception:  # A serializer is the user's code, and may raise anything.
            pass
        raise ValueError(f"this {type(value).__name__} {problem}")

    def _as_declared(self, value: object) -> object:
        """A dict may stand for a model, and a text for a `Decimal`."""
        if type(value) not in _JSON:
            return value
        try:
            checked = self._adapter.validate_python([value], strict=True, by_alias=True, by_name=True)[0]
        except ValidationError:
            return self._adapter.validate_python([value], by_alias=True, by_name=True)[0]
        return value if type(checked) is type(value) else checked

    def _validated(self, data: bytes) -> Any:
        return self._adapter.validate_json(b"[%b]" % data, by_alias=True, by_name=True)[0]

    def _is_kept(self, value: Any, restored: Any) -> bool:
        """A part with no declared type comes back as plain JSON. Any other must come back as it was."""
        is_alike = type(restored) is type(value)
        with suppress(Exception):  # Arrays, for one, have no plain equality.
            if is_alike and restored == value and repr(restored) == repr(value):
                return True
        if not is_alike and not (type(restored) in _JSON and self._has_undeclared_parts):
            return type(value) in (int, float) and type(restored) in (int, float) and restored == value
        if isinstance(value, COLLECTIONS) and not (is_alike and isinstance(value, Set)):
            return len(restored) == len(value) and all(map(self._is_kept, value, restored))
        if (fields := fields_of(value)) is not None:
            found = fields_of(restored) or {}
            pairs = [
                (it.value, other.value) for it, other in zip(fields.values(), found.values(), strict=False)
            ]
            if fields.keys() == found.keys():
                pairs = [(it.value, found[name].value) for name, it in fields.items()]
            private = [getattr(it, "__pydantic_private__", None) or {} for it in (value, restored)]
            return (
                len(found) == len(fields)
                and private[0] == private[1]
                and all(self._is_kept(*it) for it in pairs)
            )
        if is_alike:
            return bool(restored == value or value != value)
        return not (hasattr(type(value), "get_secret_value") or isinstance(value, bytes))


def _problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, it['loc'][1:])) or 'it'}: {it['type']}"
        for it in error.errors()[:_PROBLEMS_SHOWN]
    )
