"""A picture in a prompt or in a tool's result."""

import os
import re
from pathlib import Path
from typing import Self

from attrs import Factory, field, frozen

from onceward.kernel.authority import inputs

# The formats that every provider takes.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def common_type(data: bytes) -> str | None:
    """The media type, if these bytes are PNG, JPEG, GIF or WebP."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def _bytes(data: bytes | bytearray | memoryview) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        inputs.reject("an Image's data", "bytes (for a file, use Image.read)", data)
    return bytes(data)


@frozen
class Image:
    """Its bytes are kept in the run's log, so a resumed run sends the very same picture."""

    data: bytes = field(converter=_bytes, repr=lambda data: f"<{len(data)} bytes>")
    media_type: str = field(
        default=Factory(lambda self: common_type(self.data) or "application/octet-stream", takes_self=True)
    )

    @media_type.validator
    def _is_a_name(self, _: object, value: object) -> None:
        inputs.identifier("an Image's media_type", value)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls(Path(path).read_bytes())
