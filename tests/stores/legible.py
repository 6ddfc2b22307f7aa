"""What a store holds, in a form in which a search can find a text. Bundles are compressed."""

import re
from contextlib import suppress

from zstandard import FRAME_HEADER, ZstdDecompressor, ZstdError

from onceward.stores import packing


def legible(data):
    """These bytes, and then what each compressed record among them holds."""
    found, decompressor = [data], ZstdDecompressor(packing.dictionary())
    for frame in re.finditer(re.escape(FRAME_HEADER), data):
        with suppress(ZstdError):
            found.append(decompressor.decompressobj().decompress(memoryview(data)[frame.start() :]))
    return b"".join(found)


def records_of(backend, log):
    return b"".join(packing.unpack(it, log) for it in backend.read(log, 0, 10**6))


def all_records(backend):
    return b"".join(records_of(backend, log) for log in backend.logs())
