"""Compresses a bundle. What its records repeat, such as a tool's result, is then stored once."""

from functools import cache
from pathlib import Path

from zstandard import FRAME_HEADER, ZstdCompressionDict, ZstdCompressor, ZstdDecompressor, ZstdError

from onceward.kernel.log.codec import corrupted, unreadable
from onceward.kernel.sizes import SIZES

# Trained on the bundles of scripted runs and guarded calls. It is part of format 2, and must never change.
_DICTIONARY = Path(__file__).with_name("format-2.zdict")

# Each serves one call at a time, and costs more to make than to use.
_compressors: list[ZstdCompressor] = []
_decompressors: list[ZstdDecompressor] = []


@cache
def dictionary() -> ZstdCompressionDict:
    return ZstdCompressionDict(_DICTIONARY.read_bytes())


def pack(record: bytes) -> bytes:
    if len(record) < SIZES.packed_from:
        return record
    try:
        compressor = _compressors.pop()
    except IndexError:
        compressor = ZstdCompressor(3, dictionary(), write_dict_id=False, write_checksum=True)
    packed = compressor.compress(record)
    _compressors.append(compressor)
    return packed


def unpack(data: bytes, where: str) -> bytes:
    """A record that is not packed comes back as it is."""
    if not data.startswith(FRAME_HEADER):
        return data
    try:
        decompressor = _decompressors.pop()
    except IndexError:
        decompressor = ZstdDecompressor(dictionary())
    try:
        record = decompressor.decompress(data, allow_extra_data=False)
    except (ZstdError, MemoryError, OverflowError) as cause:
        raise corrupted(unreadable(where, cause)) from None
    _decompressors.append(decompressor)
    return record
