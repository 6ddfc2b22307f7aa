"""The driver's envelope: the digest is the body's last field, and covers its bytes with that field empty."""

import msgspec
from msgspec import Struct

from onceward.kernel.digests import canonical, sha256_text
from onceward.kernel.log.codec import Body, Complaint, mismatch, unreadable

_CLOSE = b'"}'
_DIGEST_START = -len(sha256_text(b"")) - len(_CLOSE)


class Sealed(Struct, frozen=True, gc=False):
    digest: str
    data: bytes


def seal(body: object) -> tuple[Sealed, bytes]:
    """The last field of `body` is an empty string."""
    unsealed = canonical(body)
    digest = sha256_text(unsealed)
    data = unsealed.removesuffix(_CLOSE) + digest.encode() + _CLOSE
    return Sealed(digest, data), data


def unseal(data: bytes, shape: type[Body], where: str, error: Complaint) -> tuple[Sealed, Body]:
    digest = sha256_text(data[:_DIGEST_START] + _CLOSE)
    if data[_DIGEST_START:] != digest.encode() + _CLOSE:
        raise error(mismatch(where))
    try:
        return Sealed(digest, data), msgspec.json.decode(data, type=shape)
    except msgspec.MsgspecError as cause:
        raise error(unreadable(where, cause)) from None
