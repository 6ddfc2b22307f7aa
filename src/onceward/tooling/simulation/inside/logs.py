"""The jobs of a process that calls a backend directly."""

from collections.abc import Sequence
from typing import Any

from onceward.stores.backend import Backend
from onceward.tooling.simulation.inside import system


def _backend(number: int) -> Backend:
    return system.kept(("backend", number), system.open_store)


def call(number: int, method: str, arguments: Sequence[Any]) -> object:
    backend = _backend(number)
    if method == "append_in_turn":
        with backend.turn(arguments[0]):
            return backend.append(*arguments)
    answer = getattr(backend, method, lambda *_: False)(*arguments)
    return list(answer) if isinstance(answer, list | tuple) else answer


def read_everything(keys: Sequence[str]) -> tuple[dict[str, list[bytes]], dict[tuple[str, str, int], object]]:
    """Each log, and what is found in it under each key."""
    backend = _backend(0)
    logs = {it: list(backend.read(it, 0, 10**6) or ()) for it in backend.logs()}
    asked = [(log, key, it) for log in logs for key in keys for it in (len(logs[log]) // 2, len(logs[log]))]
    for log, records in logs.items():
        logs[log] = [(backend.read(log, at, 1) or [b""])[0] for at in range(len(records))]
    return logs, {it: backend.find(*it) for it in asked}
