"""Turns a forked process into a simulated one. The product is not touched, only what it calls."""

import gc
import logging
import os
import random
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, cast

from onceward.stores import urls
from onceward.stores.backend import Backend
from onceward.tooling.conform.scratch import Scratch
from onceward.tooling.simulation.inside import concurrency, storage
from onceward.tooling.simulation.inside.runtime import RUNTIME

CPU_SECONDS = 20  # After that it is in an endless loop, and the system ends it.
_PRODUCT = tuple(f"onceward.{it}" for it in ("kernel", "stores", "runner", "agent", "guard"))
_open_backend = urls.open_backend


class Place(NamedTuple):
    """Where an episode's store is."""

    url: str
    folder: Path
    prefix: str = ""  # Of its logs, in a store that the user named.


class Program:
    """What the jobs of one process share."""

    place: Place
    spare: Connection | None = None  # For a child that it forks.
    objects: dict[object, Any] = {}
    owners: list[Callable[[], None]] = []  # Each releases one.
    random = random.Random()


def become(connection: Connection, spare: Connection, place: Place, seed: str) -> NoReturn:
    gc.disable()  # When it ran would depend on what the parent had done before.
    logging.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    Program.place, Program.spare = place, spare
    Program.random.seed(seed)
    for owner, name, stand_in in replacements(bool(place.prefix)):
        setattr(owner, name, stand_in)
    RUNTIME.on_fault |= {"lose-locks": _lose_locks, "read-files": _read_files}
    RUNTIME.serve(connection)


@cache
def replacements(is_remote: bool) -> Sequence[tuple[object, str, object]]:
    """Also under each name by which the product has imported it, and for each lock that it has made."""
    stand_ins = [*concurrency.STAND_INS, (urls, "open_backend", _open)]
    if not is_remote:
        draw = Program.random.randbytes
        stand_ins += [*storage.STAND_INS, (os, "urandom", draw), (random, "_urandom", draw)]
    by_identity = {id(getattr(owner, name)): it for owner, name, it in stand_ins}
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(_PRODUCT) or module_name in ("threading", "queue"):
            for name, value in vars(module).items():
                if id(value) in by_identity:
                    stand_ins.append((module, name, by_identity[id(value)]))
                elif isinstance(value, concurrency.LOCK_TYPES) and module_name.startswith(_PRODUCT):
                    stand_ins.append((module, name, concurrency.Lock(value)))
    return stand_ins


def _open(url: str, create: bool = True, lock_timeout: float = urls.LOCK_TIMEOUT) -> Backend:
    prefix = Program.place.prefix
    with RUNTIME.unscheduled() if prefix else nullcontext():
        backend = _open_backend(url, create, lock_timeout)
    if url == "memory://":
        backend = Program.objects.setdefault(url, backend)
    inner = Scratch(backend, prefix) if prefix else backend
    return cast(Backend, storage.Watched(inner, Program.owners, is_remote=bool(prefix)))


def open_store() -> Backend:
    return _open(Program.place.url)


def fork() -> None:
    """A job. The child tells the scheduler of itself, and goes on with the objects that it inherits."""
    spare, Program.spare = Program.spare, None
    assert spare is not None
    seed = Program.random.random()
    if os.fork():
        spare.close()
    else:
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        Program.random.seed(seed)
        Program.owners.clear()
        RUNTIME.go_on_alone(spare)
        spare.send(os.getpid())


def _lose_locks() -> None:
    while Program.owners:
        Program.owners.pop()()


def _read_files() -> None:
    """As a tool does that searches its working folder."""
    for path in Program.place.folder.rglob("*"):
        if path.is_file():
            path.read_bytes()
