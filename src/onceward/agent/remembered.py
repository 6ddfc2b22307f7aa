"""What a process keeps of the conversations that it has read, so that a turn reads only the one before it."""

import threading
from collections import OrderedDict
from typing import Any

from onceward.kernel.sizes import SIZES


class Remembered:
    """Threads may share it. What was used longest ago is dropped first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, tuple[int, Any]] = OrderedDict()
        self._bytes = 0

    def get(self, name: str) -> Any:
        return self._kept.get(name, (0, None))[1]

    def put(self, name: str, value: object, size: int) -> None:
        with self._lock:
            self._bytes += size - self._kept.pop(name, (0, None))[0]
            self._kept[name] = size, value
            while self._bytes > SIZES.remembered_bytes:
                self._bytes -= self._kept.popitem(last=False)[1][0]
