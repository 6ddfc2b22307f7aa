"""The errors that every backend reports in the same words."""

import errno

from onceward.kernel.errors import Refused, StoreError

DAMAGE = ("record-corrupted", "store-corrupted", "authority-head-not-found", "record_corrupted")
_OS_CODES = {
    errno.ENOSPC: "store-full",
    errno.EDQUOT: "store-full",
    errno.EFBIG: "store-full",
    errno.EROFS: "store-read-only",
    errno.EACCES: "store-read-only",
    errno.EPERM: "store-read-only",
}


class Erased(Refused):
    """A log has been erased, and its name can never be used again."""

    def __init__(self, log: str):
        super().__init__("erased", f"{log!r} has been erased, and its id cannot be used again")
        self.args = (log,)  # For `pickle`.


def is_of_os(error: BaseException) -> bool:
    """The `TimeoutError` of a signal handler is an `OSError` too, but has no number."""
    return isinstance(error, OSError) and error.errno is not None


def raise_if_interruption(error: BaseException) -> None:
    if isinstance(error, OSError) and not is_of_os(error):
        raise error


def of_os(error: OSError, doing: str) -> StoreError:
    raise_if_interruption(error)
    return StoreError(
        _OS_CODES.get(error.errno or 0, "store-unavailable"), f"cannot {doing}: {error.strerror}"
    )


def busy(what: object, seconds: float) -> StoreError:
    return StoreError("store-busy", f"{what} stayed locked for {seconds:g} s")


def not_found(where: object) -> StoreError:
    return StoreError("store-not-found", f"there is no store at {where}")


def replaced(where: object) -> StoreError:
    return StoreError(
        "store-not-found", f"{where} was deleted, moved or replaced while this process was using it"
    )


def in_mid_write(where: object) -> StoreError:
    return StoreError("store-busy", f"this thread was interrupted in the middle of a write to {where}")


def foreign(where: object) -> StoreError:
    return StoreError("store-foreign", f"{where} holds something that is not an onceward store")


def lost_key(where: object) -> StoreError:
    return StoreError("store-corrupted", f"{where} has lost its permit key")


def lost_records(log: str, where: object) -> StoreError:
    return StoreError("authority-head-not-found", f"{log!r} has lost its last records from {where}")


def missing_record(log: str, where: object) -> StoreError:
    return StoreError("record-corrupted", f"a record of {log!r} is missing from {where}")


def unknown_write(log: str, cause: object) -> StoreError:
    return StoreError(
        "write-unknown",
        f"a write to {log!r} may or may not have been kept ({cause}); it is safe to run the same call again",
    )


def check_format(where: object, found: int, supported: int) -> None:
    if not 1 <= found <= supported:
        raise StoreError("store-too-new", f"{where} has format {found}; upgrade onceward to open it")
