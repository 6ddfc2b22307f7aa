"""Checks on what callers pass in. Each raises `InvalidInput` naming the argument at fault."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from math import isfinite
from reprlib import repr as brief
from types import NoneType
from typing import Any, NoReturn

from onceward.kernel.digests import canonical
from onceward.kernel.errors import InvalidInput
from onceward.text import invisible_characters

MAX_ID_LENGTH = 512
MAX_REMARK = 10_000
MAX_JSON_BYTES = 64 * 2**20
MAX_JSON_DEPTH = 100
MAX_NODES = 200_000
MAX_EFFECTS = 10_000

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PLAIN = frozenset({str, int, bool, NoneType})


def reject(where: str, wanted: str, found: object, code: str = "invalid-argument") -> NoReturn:
    """INPUT-1."""
    shown = "a huge integer" if isinstance(found, int) and found.bit_length() > 256 else brief(found)
    raise InvalidInput(code, f"{where} must be {wanted}, not {shown}")


def at_most(where: str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InvalidInput("limit-exceeded", f"{where} has {size:,} {unit}; the limit is {limit:,}")


def identifier(where: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        reject(where, "a non-empty string", value)
    at_most(where, len(value), MAX_ID_LENGTH, "characters")
    if _UNPRINTABLE.search(value):
        reject(where, "free of control characters and lone surrogates", value)
    return str.__str__(value)


def visible_identifier(where: str, value: object) -> str:
    """An id that can be copied from a screen. Only for new ids, since a store may hold others."""
    if isinstance(value, str) and (hidden := next(invisible_characters(value), None)):
        named = f"U+{ord(hidden):04X} {unicodedata.name(hidden, '')}".rstrip()
        reject(where, f"free of invisible and control characters (it has {named})", value)
    text = identifier(where, value)
    if text != text.strip():
        reject(where, "free of spaces at either end (it has U+0020 SPACE)", value)
    return text


def one_of(where: str, value: object, choices: Collection[str]) -> Any:
    if not isinstance(value, str) or value not in choices:
        reject(where, f"one of {', '.join(choices)}", value)
    return str.__str__(value)


def flag(where: str, value: object) -> bool:
    if not isinstance(value, bool):
        reject(where, "True or False", value)
    return value


def seconds(where: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 86_400:
        reject(where, "a number of seconds, up to a day", value)
    return value


def items(where: str, value: object) -> tuple[Any, ...]:
    # A string is a sequence too, and would be taken letter by letter.
    if not isinstance(value, (list, tuple)):
        reject(where, "a list", value)
    return tuple(value)


def texts(where: str, value: object) -> tuple[str, ...]:
    if value == ():
        return ()
    found = items(where, value)
    for text in found:
        if not isinstance(text, str):
            reject(f"each of {where}", "a string", text)
    return tuple(map(storable_text, found))


def remark(where: str, value: object) -> str:
    """What a person says: a name, a reason or a signal."""
    if not isinstance(value, str):
        reject(where, "a string", value)
    at_most(where, len(value), MAX_REMARK, "characters")
    return storable_text(value)


def storable_text(text: str) -> str:
    """File names and exception messages can hold lone surrogates, which JSON cannot."""
    return text.encode(errors="backslashreplace").decode()


def mapping(where: str, value: object, keys: Collection[str] | None = None) -> Mapping[Any, Any]:
    if not isinstance(value, (dict, Mapping)):
        reject(where, "a mapping", value)
    for key in value if keys is not None else ():
        one_of(f"each key of {where}", key, keys or ())
    return value


def encode_json(where: str, value: object) -> bytes:
    """Canonical JSON. The encoder alone would quietly turn NaN into null, and a set into a list (INPUT-1)."""
    if problem := _first_problem(value, MAX_JSON_DEPTH):
        raise InvalidInput("not-json", f"{where}{problem}")
    try:
        encoded = canonical(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput("not-json", f"{where} cannot be stored as JSON: {error}") from None
    at_most(where, len(encoded), MAX_JSON_BYTES, "bytes of JSON")
    return encoded


def _first_problem(value: object, depth: int) -> str | None:
    if isinstance(value, (dict, list, tuple)):
        if not depth:
            return f" is nested more than {MAX_JSON_DEPTH} deep, or contains itself"
        is_dict = isinstance(value, dict)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if is_dict and not isinstance(key, str):
                return f" has the key {brief(key)}; JSON keys are strings"
            if type(item) not in _PLAIN and (problem := _first_problem(item, depth - 1)):
                return problem if problem.startswith(" is nested") else f"[{brief(key)}]{problem}"
    elif isinstance(value, float):
        return None if isfinite(value) else f" is {value}, which JSON cannot hold"
    elif not isinstance(value, (str, int, NoneType)):
        return f" has type {type(value).__name__}, which JSON cannot hold"
    return None
