"""A function's result as JSON, and back as the type that the function declares."""

from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Raw, json
from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from onceward.kernel.authority import inputs
from onceward.kernel.authority.state import NULL
from onceward.runner.lazy import COLLECTIONS, members

_CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings")
_PROBLEMS_SHOWN = 3


class Results:
    def __init__(self, declared: Any = Any):
        # In a list, since a model at the top may be given no config.
        try:
            self._adapter: TypeAdapter[list[Any]] = TypeAdapter(list[declared], config=_CONFIG)
        except PydanticUserError:  # No value of this class has JSON, and `encode` will say so.
            self._adapter = TypeAdapter(list[Any], config=_CONFIG)

    def encode(self, value: object) -> Raw:
        """Raises `ValueError` unless all of it would come back. That error quotes none of it."""
        if value is None:
            return NULL
        problem = "would not come back whole"
        try:
            data = self._adapter.dump_json([value], by_alias=True, round_trip=True, warnings=False)[1:-1]
            if len(data) > inputs.MAX_JSON_BYTES:
                problem = f"has more than {inputs.MAX_JSON_BYTES:,} bytes of JSON"
            elif _keeps_all_of(value, self._validated(data)):
                return Raw(data)
        except ValidationError as error:
            problem = f"is not of the declared type ({_problems(error)})"
        except Exception:  # A serializer is the user's code, and may raise anything.
            problem = "has a part that JSON cannot hold"
        raise ValueError(f"this {type(value).__name__} {problem}")

    def decode(self, stored: Raw) -> Any:
        """Raises `ValueError`. None is what is left of a call that was ruled to have happened."""
        if stored == NULL:
            return None
        try:
            return self._validated(bytes(stored))
        except ValidationError as error:
            with suppress(ValidationError, DecodeError):  # After `--result`, JSON is text.
                return self._validated(bytes(json.decode(json.decode(stored, type=str), type=Raw)))
            raise ValueError(_problems(error)) from None

    def _validated(self, data: bytes) -> Any:
        return self._adapter.validate_json(b"[%b]" % data, by_alias=True, by_name=True)[0]


def _keeps_all_of(value: Any, restored: Any) -> bool:
    """A part with no declared type comes back as plain JSON. That passes, unless something is lost."""
    with suppress(Exception):  # Arrays, for one, have no plain equality.
        if restored == value:
            return True
    if hasattr(type(value), "get_secret_value") or isinstance(value, bytes):
        return False
    if not isinstance(value, list | tuple) and (parts := members(value)) is not None:
        found = members(restored) or {}
        if isinstance(value, dict) and not isinstance(restored, dict):  # The declared class has taken it in.
            return all(_keeps_all_of(parts[it], found[it]) for it in parts.keys() & found.keys())
        return len(found) == len(parts) and all(map(_keeps_all_of, parts.values(), found.values()))
    if isinstance(value, COLLECTIONS):
        return len(restored) == len(value) and all(map(_keeps_all_of, value, restored))
    return restored is not None and (type(restored) is not type(value) or value != value)


def _problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, it['loc'][1:])) or 'it'}: {it['type']}"
        for it in error.errors()[:_PROBLEMS_SHOWN]
    )
