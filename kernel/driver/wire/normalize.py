"""From whatever a host sent to one checked envelope, or to a fault that names the field."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache

import msgspec
from msgspec import Struct

from onceward.kernel.digests import canonical
from onceward.kernel.driver.wire.envelope import Envelope
from onceward.kernel.driver.wire.faults import Fault, fault
from onceward.kernel.driver.wire.scalars import ID_PATTERN, MAX_ID_BYTES, U64_PATTERN, Id

MAX_ENVELOPE_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
MAX_ENTRIES = 65_536

_decode_envelope = msgspec.json.Decoder(Envelope).decode
_decode_json = msgspec.json.Decoder().decode
_TOKEN = re.compile(rb'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|[\[\]{}]')
_PATTERN_MEANINGS = {
    f"`str` matching regex {ID_PATTERN!r}": "an id that is not empty and has no control characters",
    f"`str` matching regex {U64_PATTERN!r}": "a decimal string below 2^64 without leading zeros",
}


class NormalizedInput(Struct, frozen=True):
    """Made by `normalize`. Envelopes that differ only in key order or stated defaults come out the same."""

    envelope: Envelope
    size: int


RawInput = bytes | str | Mapping[str, object] | Envelope


def normalize(raw: RawInput) -> NormalizedInput | Fault:
    try:
        envelope = _decode(_as_json(raw))
    except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
        return fault("malformed_envelope", explain(error))
    return NormalizedInput(envelope, len(canonical(envelope)))


def explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "The envelope is not valid UTF-8"
    message = str(error)
    for pattern, meaning in _PATTERN_MEANINGS.items():
        message = message.replace(pattern, meaning)
    return message


def _as_json(raw: RawInput) -> bytes:
    if isinstance(raw, bytes):
        return raw
    # msgspec would write NaN as null. This writes it as it is, and decoding then refuses it.
    return (raw if isinstance(raw, str) else json.dumps(msgspec.to_builtins(raw))).encode()


def _decode(data: bytes) -> Envelope:
    """The costlier checks run only where a count of bytes cannot rule their fault out."""
    if len(data) > MAX_ENVELOPE_BYTES:
        raise ValueError(f"The envelope is longer than {MAX_ENVELOPE_BYTES} bytes - at `$`")
    if data.count(b"{") + data.count(b"[") > MAX_DEPTH:
        _check_depth(data)
    envelope = _decode_envelope(data)
    plain = _decode_json(data)
    if data.count(b",") >= MAX_ENTRIES:
        _check_entries(plain, "$")
    if msgspec.json.encode(plain).count(b":") != data.count(b":") or b"\\u003" in data:
        json.loads(data, object_pairs_hook=_check_unique_fields)
    if not data.isascii() or b"\\u" in data:
        _check_id_bytes(envelope, "$")
    return envelope


def _check_depth(data: bytes) -> None:
    """Works on the text, because a parser gives up on very deep input without saying where."""
    path: list[bytes] = []
    field = b""
    for token in _TOKEN.finditer(data):
        if token[2]:
            field = b"." + token[1]
        elif token[0] in b"[{":
            path.append(field)
            field = b""
            if len(path) > MAX_DEPTH:
                place = b"".join(path).decode(errors="replace")
                raise ValueError(f"Nested deeper than {MAX_DEPTH} levels - at `${place}`")
        elif token[0] in b"]}":
            del path[-1:]
            field = b""


def _check_entries(value: object, path: str) -> None:
    if not isinstance(value, dict | list):
        return
    if len(value) > MAX_ENTRIES:
        raise ValueError(f"More than {MAX_ENTRIES} entries - at `{path}`")
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        _check_entries(member, f"{path}.{key}" if isinstance(key, str) else f"{path}[{key}]")


def _check_unique_fields(pairs: list[tuple[str, object]]) -> None:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"Object repeats the field `{name}`")


@cache
def _id_fields(shape: type[Struct]) -> frozenset[str]:
    id_types = (Id, Id | None, tuple[Id, ...])
    return frozenset(field.name for field in msgspec.structs.fields(shape) if field.type in id_types)


def _check_id_bytes(value: object, path: str, is_id: bool = False) -> None:
    """The types bound an id in characters; the limit is in UTF-8 bytes."""
    if isinstance(value, Struct):
        ids = _id_fields(type(value))
        for name in value.__struct_fields__:
            _check_id_bytes(getattr(value, name), f"{path}.{name}", name in ids)
    elif isinstance(value, tuple):
        for index, member in enumerate(value):
            _check_id_bytes(member, f"{path}[{index}]", is_id)
    elif is_id and isinstance(value, str) and len(value.encode()) > MAX_ID_BYTES:
        raise ValueError(f"An id is longer than {MAX_ID_BYTES} bytes - at `{path}`")
