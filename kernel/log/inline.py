"""The driver's envelope: the digest is the body's last field, and covers its bytes with that field empty."""

import msgspec
from msgspec import Struct

from onceward.kernel.digests import canonical, sha256_text
from onceward.kernel.log.codec import SHORT, WHOLE, Body, Complaint, mismatch, unreadable

_CLOSE = b'"}'
_NAME = len("sha256:")


class Sealed(Struct, frozen=True, gc=False):
    digest: str
    data: bytes


def seal(body: object, digest_size: int = WHOLE) -> tuple[Sealed, bytes]:
    """The last field of `body` is an empty string."""
    unsealed = canonical(body)
    digest = sha256_text(unsealed)[: _NAME + 2 * digest_size]
    data = unsealed.removesuffix(_CLOSE) + digest.encode() + _CLOSE
    return Sealed(digest, data), data


def size_of(digest: str) -> int:
    return (len(digest) - _NAME) // 2


def unseal(data: bytes, shape: type[Body], where: str, error: Complaint) -> tuple[Sealed, Body]:
    start = data.rfind(b'"', 0, -len(_CLOSE)) + 1
    digest = sha256_text(data[:start] + _CLOSE)[: len(data) - start - len(_CLOSE)]
    if size_of(digest) not in (WHOLE, SHORT) or data[start:] != digest.encode() + _CLOSE:
        raise error(mismatch(where))
    try:
        return Sealed(digest, data), msgspec.json.decode(data, type=shape)
    except msgspec.MsgspecError as cause:
        raise error(unreadable(where, cause)) from None
