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

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        there, back = os.pipe(), os.pipe()
        return cls(back[0], there[1]), cls(there[0], back[1])

    def send(self, message: object) -> None:
        """Raises `ConnectionError` if the other end is closed."""
        data = pickle.dumps(message)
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
