"""Any value as JSON that is the same whenever the value is, in any process."""

from collections.abc import Mapping, Set
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from hashlib import sha256
from math import isfinite
from types import NoneType
from typing import Any

from onceward.guard.records import Field, fields_of
from onceward.kernel.authority import inputs
from onceward.kernel.digests import canonical
from onceward.kernel.errors import InvalidInput
from onceward.runner.functions import SECRET_NAME
from onceward.runner.lazy import COLLECTIONS, is_lazy
from onceward.stores.urls import without_password

_MAX_DEPTH = inputs.MAX_JSON_DEPTH // 2 - 4  # A record takes two levels, and a payload has a few of its own.


class Form:
    """Of one value. `shown` has no secret in it, and `exact` is for digests and comparisons alone."""

    def __init__(self, where: str, value: object, *, with_defaults: bool = True):
        """Without defaults, a record is the same after a deploy has given it another field."""
        self.has_a_default = False
        self._with_defaults = with_defaults
        self.opaque: type | None = None  # Of a part that is known by its type alone.
        self._where, self._hides, self._has_a_secret = where, False, False
        self.exact = self.shown = self._of(value, 0)
        if self._has_a_secret:
            self._hides = True
            self.shown = self._of(value, 0)

    def _of(self, value: Any, depth: int) -> Any:
        if value is None or type(value) in (bool, int):
            return value
        if isinstance(value, Enum):
            return self._of(value.value, depth)
        if isinstance(value, str):
            return self._text(inputs.storable_text(value))
        if isinstance(value, int | float | Decimal):
            return _number(value)
        if depth > _MAX_DEPTH:
            raise InvalidInput("not-json", f"{self._where} is nested too deep, or contains itself")
        if hasattr(type(value), "get_secret_value"):
            return self._secret(value.get_secret_value(), depth)
        if isinstance(value, Mapping):
            return self._object(value, depth + 1)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):  # Its members' names may mark secrets.
            return list(self._object(value._asdict(), depth + 1).values())
        if isinstance(value, COLLECTIONS):
            items = [self._of(it, depth + 1) for it in value]
            return sorted(items, key=canonical) if isinstance(value, Set) else items
        if (fields := fields_of(value)) is not None:  # `Opened(7)` is not `Closed(7)`.
            return {type(value).__name__: self._record(fields, depth + 1)}
        return self._scalar(value, depth)

    def _text(self, text: str) -> str:
        if "://" in text and " " not in text and (masked := without_password(text)) != text:
            self._has_a_secret = True
            return masked if self._hides else text
        return text

    def _record(self, fields: Mapping[str, Field], depth: int) -> dict[str, Any]:
        usual = [name for name, it in fields.items() if _is_its_default(it)]
        self.has_a_default |= bool(usual)
        kept = {name: it for name, it in fields.items() if self._with_defaults or name not in usual}
        hidden = {name: self._secret(it.value, depth) for name, it in kept.items() if it.is_hidden}
        return self._object({name: it.value for name, it in kept.items() if not it.is_hidden}, depth) | hidden

    def _object(self, parts: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        found = {}
        for key, part in parts.items():
            name = text_of(self._of(key, depth))
            is_secret = not isinstance(part, int | NoneType) and SECRET_NAME.search(name.replace("-", "_"))
            found[name] = self._secret(part, depth) if is_secret else self._of(part, depth)
        return found

    def _secret(self, value: object, depth: int) -> Any:
        self._has_a_secret = True
        return "[secret]" if self._hides else self._of(value, depth + 1)

    def _scalar(self, value: Any, depth: int) -> Any:
        from pydantic_core import PydanticSerializationError, to_jsonable_python

        if isinstance(value, bytes | bytearray | memoryview):
            return f"[{len(value)} bytes with the SHA-256 {sha256(value).hexdigest()}]"
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
        if hasattr(type(value), "tolist"):
            return self._of(value.tolist(), depth + 1)
        try:
            if not is_lazy(value):  # To read it would use it up.
                return self._of(to_jsonable_python(value), depth + 1)
        except PydanticSerializationError:
            pass
        self.opaque = type(value)
        return f"[{type(value).__name__} object]"


def _is_its_default(field: Field) -> bool:
    try:
        return type(field.value) is type(field.default) and bool(field.value == field.default)
    except ValueError:  # Arrays have no plain equality.
        return False


def text_of(form: object) -> str:
    """A queue may turn the id 7 into "7", so those are one."""
    if isinstance(form, str):
        return form
    return canonical(list(map(text_of, form)) if isinstance(form, list) else form).decode()


def _number(value: int | float | Decimal) -> int | float | str:
    """900, 900.0 and Decimal("900.00") are one amount."""
    if isinstance(value, int):
        return int(value)
    exact = value if isinstance(value, Decimal) else Decimal(float.__repr__(value))
    if not exact.is_finite() or not isfinite(near := float(exact)) or (exact and not near):
        return str(exact)
    if exact == int(exact):
        return int(exact)
    return near if Decimal(repr(near)) == exact else f"{exact:f}".rstrip("0")
