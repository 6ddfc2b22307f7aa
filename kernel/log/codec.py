"""What it takes to seal a record. Stored logs use two envelopes, `wrapped` and `inline`."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from onceward.kernel.errors import StoreError

Digest = bytes | str
Body = TypeVar("Body")
# Bytes of a digest. A record in a bundle is sealed by the bundle's own, and needs only to be told apart.
WHOLE, SHORT = 32, 6
Complaint = Callable[[str], Exception]  # Makes the error for what is wrong with a record.


class Seal(Protocol):
    @property
    def digest(self) -> Digest: ...


SealT = TypeVar("SealT", bound=Seal, covariant=True)


class Codec(Protocol[SealT]):
    """A digest covers the stored bytes, so checking it never means encoding an old value in today's way."""

    def seal(self, body: object) -> tuple[SealT, bytes]: ...

    def unseal(self, data: bytes, shape: type[Body], where: str, error: Complaint) -> tuple[SealT, Body]:
        """`where` names the record in the error."""


def corrupted(detail: str) -> Exception:
    return StoreError("record-corrupted", detail)


def mismatch(where: str) -> str:
    return f"{where} does not match its digest"


def unreadable(where: str, cause: Exception) -> str:
    return f"{where} cannot be read: {cause}"
