"""How a record lies in a log file: a header with a checksum of its own, the keys, then the record."""

import struct
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec

from onceward.stores import disk

MAGIC = b"\xf5ow\n"
# Magic, position, size of the keys, size of the record, checksum of those two.
_FIELDS = struct.Struct(">4sIIQI")
HEADER_SIZE = _FIELDS.size + 4


class Frame(NamedTuple):
    position: int
    keys: Sequence[str]
    record: bytes
    end: int  # Where the next frame starts.


def encode(position: int, keys: Sequence[str], record: bytes) -> bytes:
    names = msgspec.json.encode(list(keys))
    fields = _FIELDS.pack(MAGIC, position, len(names), len(record), crc32(record, crc32(names)))
    return b"".join((fields, crc32(fields).to_bytes(4), names, record))


def _header(data: bytes) -> tuple[int, ...] | None:
    fields = data[: _FIELDS.size]
    if not data.startswith(MAGIC) or data[_FIELDS.size :] != crc32(fields).to_bytes(4):
        return None
    return _FIELDS.unpack(fields)[1:]


def read(descriptor: int, offset: int) -> Frame | None:
    """None unless a whole, undamaged frame starts here."""
    if (header := _header(disk.read_at(descriptor, HEADER_SIZE, offset))) is None:
        return None
    position, keys_size, record_size, checksum = header
    body = disk.read_at(descriptor, keys_size + record_size, offset + HEADER_SIZE)
    if len(body) != keys_size + record_size or crc32(body) != checksum:
        return None
    keys = msgspec.json.decode(body[:keys_size])
    return Frame(position, keys, body[keys_size:], offset + HEADER_SIZE + len(body))


def is_torn(rest: bytes, position: int) -> bool:
    """Whether these bytes can be an unfinished write of this record. They cannot if a later one follows."""
    at = rest.find(MAGIC)
    while at >= 0:
        if (header := _header(rest[at : at + HEADER_SIZE])) and header[0] > position:
            return False
        at = rest.find(MAGIC, at + 1)
    return True
