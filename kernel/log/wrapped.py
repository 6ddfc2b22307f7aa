"""The envelope of subjects and runs: the body, and beside it its digest, its time and its writer."""

from hashlib import sha256

import msgspec
from msgspec import Raw, Struct

from onceward.kernel.digests import canonical
from onceward.kernel.log.codec import SHORT, WHOLE, Body, Complaint, corrupted, mismatch, unreadable


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    body: Raw
    digest: bytes  # Of the body alone: what follows is telemetry.
    at_ms: int = 0
    owner: str = ""


_decode = msgspec.json.Decoder(Record).decode


def seal(body: object, at_ms: int = 0, owner: str = "", digest_size: int = WHOLE) -> tuple[Record, bytes]:
    """The time and the owner stay outside the digest (TELEMETRY-1)."""
    encoded = canonical(body)
    record = Record(Raw(encoded), sha256(encoded).digest()[:digest_size], at_ms, owner)
    return record, canonical(record)


def unseal(data: bytes, shape: type[Body], where: str, error: Complaint = corrupted) -> tuple[Record, Body]:
    try:
        record = _decode(data)
        if record.digest not in (digest := sha256(record.body).digest(), digest[:SHORT]):
            raise error(mismatch(where))
        return record, msgspec.json.decode(record.body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as cause:
        raise error(unreadable(where, cause)) from None
