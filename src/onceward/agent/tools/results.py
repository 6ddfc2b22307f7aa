"""What a tool returned, as text for the model."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

from onceward.agent.images import Image
from onceward.kernel.authority.inputs import storable_text
from onceward.runner.lazy import COLLECTIONS, is_lazy, members

MAX_DEPTH = 200
IMAGE_MARK = "[image: "
_ADDRESS = re.compile(r"<([^<>]*(?:<\w+>[^<>]*)*) at 0x[0-9a-fA-F]+>")


def result_text(value: object) -> str:
    """What the model is shown of a finished result. It never raises: by now the tool has run."""
    from pydantic_core import to_json

    try:
        if isinstance(value, str):
            return storable_text(value)
        if isinstance(value, Image):
            return str(_plain(value, ()))
        return to_json(_plain(value, ()), inf_nan_mode="constants").decode()
    except Exception:
        return f"[The tool ran, but its {type(value).__name__} result could not be encoded.]"


def _plain(value: Any, within: tuple[int, ...]) -> Any:
    """As JSON's own types. A part that cannot be read costs that part alone."""
    if value is None or type(value) in (int, float, bool):
        return value
    if type(value) is str:
        return storable_text(value)
    if id(value) in within or len(within) > MAX_DEPTH:
        return f"[{type(value).__name__} that is nested too deep, or holds itself]"
    try:
        return _converted(value, (*within, id(value)))
    except Exception:
        return f"[{type(value).__name__} that could not be encoded]"


def _converted(value: Any, within: tuple[int, ...]) -> Any:
    from pydantic_core import to_jsonable_python

    kind: Any = type(value)
    if kind is dict:
        return _object(value.items(), within)
    if kind is list or kind is tuple:
        return [_plain(it, within) for it in value]
    if isinstance(value, BaseException) or is_lazy(value):
        return _named(value)  # An exception's text may hold a secret.
    if isinstance(value, Image):
        return f"{IMAGE_MARK}{value.media_type}]"
    if isinstance(value, Enum):
        return _plain(value.value, within)
    if isinstance(value, str):
        return storable_text(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if serializer := getattr(kind, "__pydantic_serializer__", None):
        options = {"by_alias": True, "warnings": False, "fallback": lambda it: _plain(it, within)}
        with suppress(Exception):
            return _plain(serializer.to_python(value, mode="json", **options), within)
        return _plain(serializer.to_python(value, **options), within)
    if (named := members(value)) is not None:
        return _object(named.items(), within)
    if isinstance(value, Sequence) and hasattr(kind, "keys"):  # Such as `sqlite3.Row`.
        return _object(zip(kind.keys(value), value, strict=True), within)
    if isinstance(value, COLLECTIONS):
        return [_plain(it, within) for it in value]
    if hasattr(kind, "tolist"):  # The text of a long array leaves most of it out.
        return _plain(value.tolist(), within)
    with suppress(Exception):
        return _plain(to_jsonable_python(value, inf_nan_mode="constants"), within)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        return [_plain(it, within) for it in value] if isinstance(value, Iterable) else _named(value)
    return storable_text(_ADDRESS.sub(r"[\1]", str(value)))


def _object(pairs: Iterable[tuple[Any, Any]], within: tuple[int, ...]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        name = stem = _key(_plain(key, within))
        count = len(found)
        while name in found:  # A join can give two columns one name.
            count += 1
            name = f"{stem} ({count})"
        found[name] = _plain(value, within)
    return found


def _key(plain: object) -> str:
    return ",".join(map(_key, plain)) if isinstance(plain, list) else result_text(plain)


def _named(value: object) -> str:
    """Not its attributes: an object with no text of its own may be a client that holds a key."""
    return f"[{type(value).__name__} object]"
