"""From a key, or a position, to offsets in the log, without reading the log.

An index is a few segments: files that never change, each a hash table with a checksum per bucket.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from onceward.kernel.sizes import SIZES
from onceward.stores import disk

Term = str | int  # A key, or a position.

PREFIX = "index-"
_HASH_SIZE, _ENTRY_SIZE = 8, 16  # An entry is a term's hash, then an offset.
_SLOT = struct.Struct(">QII")  # A bucket's place, size and checksum.


class IndexLostError(Exception):
    """A segment is damaged, or gone."""


class Segment(NamedTuple):
    name: str
    entries: int

    @property
    def buckets(self) -> int:
        return self.entries // 16 + 1

    def bucket_of(self, entry: bytes) -> int:
        return int.from_bytes(entry[:_HASH_SIZE]) % self.buckets

    def checksum(self, number: int, bucket: bytes) -> int:
        return crc32(bucket, crc32(f"{self.name}/{number}".encode()))


def _hash(term: Term) -> bytes:
    data = b"k" + term.encode() if isinstance(term, str) else b"p%d" % term
    return blake2b(data, digest_size=_HASH_SIZE).digest()


def _buckets(folder: Path, segment: Segment, numbers: Iterable[int]) -> Iterator[bytes]:
    try:
        with disk.opened(f"{folder}/{segment.name}") as descriptor:
            for number in numbers:
                start, size, checksum = _SLOT.unpack(
                    disk.read_at(descriptor, _SLOT.size, number * _SLOT.size)
                )
                if max(start, size) > segment.entries * _ENTRY_SIZE + segment.buckets * _SLOT.size:
                    raise IndexLostError(segment.name)
                bucket = disk.read_at(descriptor, size, start)
                if segment.checksum(number, bucket) != checksum:
                    raise IndexLostError(segment.name)
                yield bucket
    except (FileNotFoundError, struct.error):
        raise IndexLostError(segment.name) from None


def _entries(bucket: bytes) -> list[bytes]:
    return [bucket[at : at + _ENTRY_SIZE] for at in range(0, len(bucket), _ENTRY_SIZE)]


def offsets(folder: Path, segments: Sequence[Segment], term: Term) -> Iterator[int]:
    """Latest first. Hashes can collide, so the caller checks each frame."""
    wanted = _hash(term)
    for segment in reversed(segments):
        (bucket,) = _buckets(folder, segment, [segment.bucket_of(wanted)])
        if wanted in bucket:
            found = [int.from_bytes(it[_HASH_SIZE:]) for it in _entries(bucket) if it.startswith(wanted)]
            yield from sorted(found, reverse=True)


def extend(
    folder: Path, segments: Sequence[Segment], terms: Iterable[tuple[Term, Sequence[int]]], end: int
) -> tuple[Segment, ...]:
    """Durably add a segment that reaches offset `end`. It takes in earlier ones that are not far larger."""
    kept = list(segments)
    entries = [_hash(term) + offset.to_bytes(8) for term, found in terms for offset in found]
    while kept and kept[-1].entries <= min(4 * len(entries), SIZES.entries_to_merge - len(entries)):
        merged = kept.pop()
        entries += _entries(b"".join(_buckets(folder, merged, range(merged.buckets))))
    segment = Segment(f"{PREFIX}{end}-{len(entries)}", len(entries))
    disk.replace(folder / segment.name, _encode(segment, entries))
    return (*kept, segment)


def _encode(segment: Segment, entries: list[bytes]) -> bytes:
    buckets = [bytearray() for _ in range(segment.buckets)]
    for entry in entries:
        buckets[segment.bucket_of(entry)] += entry
    slots, start = bytearray(), len(buckets) * _SLOT.size
    for number, bucket in enumerate(buckets):
        slots += _SLOT.pack(start, len(bucket), segment.checksum(number, bytes(bucket)))
        start += len(bucket)
    return b"".join((slots, *buckets))


def remove_all_but(folder: Path, segments: Sequence[Segment]) -> None:
    for path in set(folder.glob(f"{PREFIX}*")) - {folder / segment.name for segment in segments}:
        path.unlink()
