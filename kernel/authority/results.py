"""What a run returns."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from onceward.kernel.authority import permits
from onceward.kernel.authority.permits import Permit, Receipt
from onceward.kernel.authority.records import Commit, Outcome
from onceward.kernel.authority.state import Entry, Refusal


class NotStored(Struct, frozen=True):
    """Stands for the value of an effect that ran, but returned something that JSON cannot hold."""

    reason: str


class Result(Struct, frozen=True):
    outcome: Outcome
    revision: str | None  # None only if the permit was too bad to name a subject.
    operation_permit_id: str | None = None
    operation_receipt: Receipt | None = None  # Present exactly when the permit has been spent.
    values: dict[str, Any] = {}
    code: str | None = None
    detail: str | None = None
    dimension: str | None = None
    budget_code: str | None = None


def value_of(entry: Entry) -> Any:
    return msgspec.json.decode(entry.value) if entry.stored else NotStored(str(entry.error))


def blocked(why: Refusal, revision: str | None, permit: Permit | None) -> Result:
    permit_id = permit.permit_id if permit else None
    return Result(
        "blocked", revision, permit_id, None, {}, why.code, why.detail, why.dimension, why.budget_code
    )


def committed(subject_id: str, commit: Commit, revision: str, entries: Mapping[str, Entry]) -> Result:
    """Made from what the log holds, so that a replay gives an equal result (PERMIT-4)."""
    values = {effect_id: value_of(entries[effect_id]) for effect_id in commit.completed}
    receipt, why = permits.receipt(subject_id, commit, revision), commit.failure
    reasons = (why.code, why.detail, why.dimension, why.budget_code) if why else ()
    return Result(commit.outcome, revision, commit.permit_id, receipt, values, *reasons)
