"""Permits and receipts. A permit is signed, so issuing one needs no write."""

import hmac
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from onceward.kernel.authority import rulings
from onceward.kernel.authority.records import Commit
from onceward.kernel.authority.requests import Operation
from onceward.kernel.authority.state import Refusal, Subject
from onceward.kernel.digests import canonical
from onceward.kernel.errors import InvalidInput

FORGED = Refusal("permit-not-runtime-issued", "this permit was not issued on this store, or has been changed")
MISSING = Refusal("auto-mint-disabled", "running an operation needs a permit from `issue_permit`")


class Permit(Struct, frozen=True, forbid_unknown_fields=True):
    """The right to commit one operation on one revision of one subject."""

    schema_version: int
    kind: str
    permit_id: str
    domain: str
    operation: str
    subject_id: str
    expected_revision: str
    arguments_digest: str
    scope_digest: str
    policy_digest: str
    budget_ref: str
    single_use: bool
    signature: str

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, data: str | bytes | Mapping[str, object]) -> Self:
        """From `to_json`, or from that text once parsed."""
        try:
            if isinstance(data, str | bytes):
                return msgspec.json.decode(data, type=cls)
            return msgspec.convert(data, cls)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InvalidInput(FORGED.code, f"this is not a permit: {error}") from None


class Receipt(Struct, frozen=True, forbid_unknown_fields=True):
    """Says that an operation was committed. It attests to nothing else."""

    schema_version: int
    kind: str
    receipt_id: str
    permit_id: str
    subject_id: str
    operation: str
    revision: str
    outcome: str


def mint(key: bytes, subject: Subject, operation: Operation, nonce: str) -> Permit:
    terms = _terms(subject, operation, nonce)
    return Permit(*terms, _signature(key, terms))


def for_use_at_once(subject: Subject, operation: Operation) -> Permit:
    """It passes through nobody's hands, so it needs no signature. Only one is spent on each revision."""
    return Permit(*_terms(subject, operation, ""), "")


def _terms(
    subject: Subject, operation: Operation, nonce: str
) -> tuple[int, str, str, str, str, str, str, str, str, str, str, bool]:
    charter, head = subject.charter, subject.head
    permit_id = f"{head.commits:010d}-{nonce}"  # Ids in commit order keep a store's index cheap to extend.
    return (
        1,
        "operation-permit/v1",
        rulings.naming_its_run(permit_id, subject, operation.request),
        "lifecycle",
        operation.name,
        charter.id,
        head.revision,
        operation.arguments_digest,
        operation.scope_digest,
        charter.policy,
        f"{charter.id}:{operation.request.node}",
        True,
    )


def _signature(key: bytes, fields: tuple[object, ...]) -> str:
    signer = _signer(key).copy()
    signer.update(canonical(fields))
    return signer.hexdigest()


@lru_cache(16)
def _signer(key: bytes) -> hmac.HMAC:
    """Setting a key up costs more than signing with it."""
    return hmac.new(key, digestmod="sha256")


def is_authentic(key: bytes, permit: Permit) -> bool:
    """PERMIT-2."""
    try:
        return hmac.compare_digest(_signature(key, astuple(permit)[:-1]), permit.signature)
    except (TypeError, ValueError):  # A Struct's fields are not checked when it is made.
        return False


def is_bound(permit: Permit, subject: Subject, operation: Operation) -> bool:
    """PERMIT-3."""
    granted = permit.operation, permit.arguments_digest, permit.scope_digest, permit.policy_digest
    return granted == (
        operation.name,
        operation.arguments_digest,
        operation.scope_digest,
        subject.charter.policy,
    )


def credentials_refusal(*, present: bool, authentic: bool) -> Refusal | None:
    """Comes before the store is read, since only an authentic permit can be believed about its subject."""
    if not present:
        return MISSING
    return None if authentic else FORGED


Admission = Literal["admit", "replay", "permit-mismatch", "stale-revision"]


def admission(*, bound: bool, consumed: bool, current: bool) -> Admission:
    """PERMIT-1, PERMIT-3, PERMIT-4."""
    if not bound:
        return "permit-mismatch"
    if consumed:
        return "replay"
    return "admit" if current else "stale-revision"


def receipt(subject_id: str, commit: Commit, revision: str) -> Receipt:
    permit_id = commit.permit_id
    kind, receipt_id = "operation-receipt/v1", f"receipt-{permit_id}"
    return Receipt(1, kind, receipt_id, permit_id, subject_id, commit.operation, revision, commit.outcome)
