"""The model has codes and no words. The kernel's wording is free, but it must say what it knows."""

import pickle
import re

from onceward.adapters.authority.translate import REASON, ExecutorRaisedError
from onceward.kernel.authority.state import NULL, Entry
from onceward.kernel.errors import Refused, StoreError

_A_GAP = re.compile(r"(?<!not )(?<!or )None")  # Where something should have been put in.
_MUST_SAY = {
    "irreversible-ambiguous": ExecutorRaisedError.__name__,
    "execution-usage-required": "usage",
    "BUDGET_EXHAUSTED": "node '",
    "AUTHORITY_BUDGET_EXHAUSTED": "the subject",
}
_sound_errors: set[tuple[object, ...]] = set()


def check_error(error: Refused | StoreError) -> None:
    """It may be printed, or cross to another process."""
    if (seen := (type(error), *vars(error).values())) in _sound_errors:
        return
    check_explained(
        error.code, error.detail, getattr(error, "dimension", None), getattr(error, "budget_code", None)
    )
    copy = pickle.loads(pickle.dumps(error))
    if str(error) != f"{error.code}: {error.detail}" or (copy.args, vars(copy)) != (
        tuple(vars(error).values()),
        vars(error),
    ):
        raise AssertionError(f"{error!r} is not the same once it is printed or pickled")
    _sound_errors.add(seen)


def check_explained(
    code: str | None, detail: str | None, dimension: str | None, budget_code: str | None
) -> None:
    if code is None:
        return
    words = [" ", _MUST_SAY.get(code, "")]
    if dimension and dimension != "allowed_paths":
        words += [dimension, _MUST_SAY.get(budget_code or "", "") * ("reserved" not in str(detail))]
    if not isinstance(detail, str) or _A_GAP.search(detail) or not all(it in detail for it in words):
        raise AssertionError(f"{code} is explained by {detail!r}")


def check_reason(status: str, error: str | None) -> None:
    if status == "failed" and error != REASON:
        raise AssertionError(f"a failed effect shows {error!r}, and not its reason")


def check_entry(entry: Entry) -> None:
    """A finished effect keeps neither its payload, which the record of its start has, nor an old error."""
    check_reason(entry.status, entry.error)
    if entry.status == "completed" and (entry.payload != NULL or entry.stored != (entry.error is None)):
        raise AssertionError(f"a completed effect still has its payload, or an error: {entry}")
