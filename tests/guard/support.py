import os
import signal
from pathlib import Path

import pytest

from onceward import Guard, Refused


def refusal(function, *arguments, **named):
    with pytest.raises(Refused) as raised:
        function(*arguments, **named)
    return raised.value


def scripted(paid, *mishaps):
    """It raises each of these, in turn, and then succeeds."""
    left = list(mishaps)

    def refund(order: str, cents: int = 900) -> str:
        paid.append((order, cents))
        if left:
            raise left.pop(0)
        return f"{cents} for {order}"

    return refund


def pay_and_die(url, bank):
    @Guard(url).once(key=lambda order: order)
    def refund(order: str, cents: int = 900) -> str:
        Path(bank).write_text("paid")
        os.kill(os.getpid(), signal.SIGKILL)

    refund("7")
