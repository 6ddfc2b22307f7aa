"""What the scheduler and a simulated process say to each other goes by two pipes.

An episode has thousands of exchanges, and each costs twice as much on a `multiprocessing` connection.
"""

import os
import pickle
from typing import Any


class Channel:
    def __init__(self, inward: int, outward: int):
        self.descriptors = inward, outward
        self._in, self._out = os.fdopen(inward, "rb"), os.fdopen(outward, "wb", buffering=0)
        self._unsent = b""

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        there, back = os.pipe(), os.pipe()
        return cls(back[0], there[1]), cls(there[0], back[1])

    def send_later(self, message: object) -> None:
        """With the next that is sent, which spares a switch to the other process and back."""
        self._unsent += pickle.dumps(message)

    def send(self, message: object) -> None:
        """Raises `ConnectionError` if the other end is closed."""
        data, self._unsent = self._unsent + pickle.dumps(message), b""
        while data:
            data = data[self._out.write(data) :]

    def recv(self) -> Any:
        """Raises `EOFError` if the other end is closed."""
        try:
            return pickle.load(self._in)
        except pickle.UnpicklingError:  # Half of a message.
            raise EOFError from None

    def close(self) -> None:
        self._in.close()
        self._out.close()
