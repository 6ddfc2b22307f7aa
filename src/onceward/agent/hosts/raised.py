"""Tells an exception that a user's function raised from one that is meant for the worker."""

import signal
from asyncio import CancelledError
from traceback import walk_tb


def is_an_interruption(error: BaseException) -> bool:
    """Whether the worker must stop. A function's own exit does not stop it, or each resume would too."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_an_interruption, error.exceptions))
    if isinstance(error, SystemExit):
        handlers = {getattr(signal.getsignal(it), "__code__", None) for it in signal.valid_signals()}
        return any(frame.f_code in handlers for frame, _ in walk_tb(error.__traceback__))
    return not isinstance(error, Exception | CancelledError)
