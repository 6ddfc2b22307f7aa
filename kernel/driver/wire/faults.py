"""Why an input was turned down."""

from typing import Literal

from onceward.kernel.driver.wire.scalars import Shape

FaultCode = Literal[
    "malformed_envelope",
    "transaction_conflict",
    "operation_mismatch",
    "invalid_config",
    "duplicate_input_conflict",
    "clock_regression",
    "invalid_lifecycle",
    "unexpected_effect_outcome",
    "checkpoint_required",
    "invalid_authority",
    "unsupported_effect",
    "resource_limit_exceeded",
    "record_corrupted",
    "checkpoint_corrupted",
    "checkpoint_incompatible",
]

MAX_MESSAGE_LENGTH = 600


class Fault(Shape, frozen=True):
    code: FaultCode
    message: str
    retryable: bool = False


def fault(code: FaultCode, message: str) -> Fault:
    """A message may quote the input, which may be huge. Its two ends name the cause and the place."""
    if len(message) > MAX_MESSAGE_LENGTH:
        half = MAX_MESSAGE_LENGTH // 2
        message = f"{message[:half]}…{message[-half:]}"
    return Fault(code, message, retryable=code == "checkpoint_required")
