"""Turns a forked process into a simulated one. The product is not touched, only what it calls."""

import decimal
import gc
import logging
import os
import random
import signal
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

from onceward.agent.runnable import Runnable
from onceward.kernel.sizes import SIZES
from onceward.stores import urls
from onceward.stores.backend import Backend
from onceward.tooling.conform.scratch import Scratch
from onceward.tooling.simulation.inside import concurrency, storage
from onceward.tooling.simulation.inside.channel import Channel
from onceward.tooling.simulation.inside.runtime import RUNTIME

Value = TypeVar("Value")
MEMORY = "memory://"
LOCK_TIMEOUT, PATIENCE = 0.3, 0.15  # Seconds.
CPU_SECONDS = 20  # After that it is in an endless loop, and the system ends it.
_PRODUCT = tuple(f"onceward.{it}" for it in ("kernel", "stores", "runner", "agent", "guard"))
_PREEMPTED = tuple(str(Path(urls.__file__).parent.with_name(it)) for it in ("stores", "runner"))
_open_backend = urls.open_backend


class Place(NamedTuple):
    """Where an episode's store is."""

    url: str
    folder: Path
    sizes: dict[str, int]
    is_preempted: bool
    prefix: str = ""  # Of its logs, in a store that the user named.


class Program:
    """What the jobs of one process share."""

    place: Place
    spare: Channel | None = None  # For a child that it forks.
    objects: dict[object, Any] = {}
    owners: list[Callable[[], None]] = []  # Each releases one.
    random = random.Random()


def prepare_to_fork(is_remote: bool) -> None:
    """What is the same for every simulated process is done once, by their parent."""
    decimal.DefaultContext.prec = 2  # A program may set any, and no amount may depend on it.
    gc.disable()  # When it ran would depend on what the parent had done before.
    logging.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for owner, name, stand_in in _replacements(is_remote):
        setattr(owner, name, stand_in)
    RUNTIME.on_fault |= {"lose-locks": _lose_locks, "read-files": _read_files}


def become(connection: Channel, spare: Channel, place: Place, seed: str) -> NoReturn:
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    Program.place, Program.spare = place, spare
    Program.random.seed(seed)
    os.chdir(place.folder.parent)
    for name, size in place.sizes.items():
        setattr(SIZES, name, size)
    RUNTIME.preempted_in = _PREEMPTED if place.is_preempted else ()
    RUNTIME.serve(connection)


def _replacements(is_remote: bool) -> Sequence[tuple[object, str, object]]:
    """Also under each name by which the product has imported it, and for each lock that it has made."""
    stand_ins = [*concurrency.STAND_INS, (urls, "open_backend", _open)]
    if not is_remote:
        draw = Program.random.randbytes
        stand_ins += [*storage.STAND_INS, (os, "urandom", draw), (random, "_urandom", draw)]
    by_identity = {id(getattr(owner, name)): it for owner, name, it in stand_ins if name != "__hash__"}
    for module_name, module in list(sys.modules.items()):
        has_locks = module_name.startswith((*_PRODUCT, "concurrent.futures.thread"))
        if has_locks or module_name in ("threading", "queue"):
            for name, value in vars(module).items():
                if id(value) in by_identity:
                    stand_ins.append((module, name, by_identity[id(value)]))
                elif isinstance(value, concurrency.LOCK_TYPES) and has_locks:
                    stand_ins.append((module, name, concurrency.Lock(value, is_a_modules=True)))
    return stand_ins


def _open(url: str, create: bool = True, lock_timeout: float = urls.LOCK_TIMEOUT) -> Backend:
    prefix = Program.place.prefix
    with RUNTIME.unscheduled() if prefix else nullcontext():
        backend = _open_backend(url, create, lock_timeout)
    if url == MEMORY:
        backend = Program.objects.setdefault(url, backend)
    inner = Scratch(backend, prefix) if prefix else backend
    return cast(Backend, storage.Watched(inner, Program.owners, is_remote=bool(prefix)))


def agent_options() -> dict[str, Any]:
    """Those that put an `Agent` on the episode's store."""
    return {"store": Program.place.url, "lock_timeout": LOCK_TIMEOUT, "patience": PATIENCE}


def open_store() -> Backend:
    return _open(Program.place.url, lock_timeout=LOCK_TIMEOUT)


def fork() -> bool:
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
    return True


def join_the_threads() -> None:
    """A job. As the interpreter does when a program ends."""
    for thread in RUNTIME.started():
        if not thread.daemon:
            thread.join()


def kept(name: object, make: Callable[[], Value]) -> Value:
    """One for the process, however many threads ask for it."""
    if name not in Program.objects:
        Program.objects.setdefault(name, make())
    return cast(Value, Program.objects[name])


def close_everything() -> None:
    """A job. Others that are under way keep their objects."""
    for name in [it for it in Program.objects if it != MEMORY]:
        if found := Program.objects.pop(name, None):
            found.close()


def turn_to(copy: Path) -> None:
    """A job."""
    close_everything()
    place = Program.place
    Program.place = place._replace(
        url=place.url.replace(f"/{place.folder.name}/", f"/{copy.name}/"), folder=copy
    )


def _lose_locks() -> None:
    while Program.owners:
        Program.owners.pop()()


def _read_files() -> None:
    """As a tool does that searches its working folder."""
    for path in Program.place.folder.rglob("*"):
        if path.is_file():
            path.read_bytes()


def serve_runs(agent: Runnable, **options: Any) -> None:
    """Until the world says to stop."""

    def wait(seconds: float) -> bool:
        time.sleep(seconds)
        return bool(RUNTIME.ask("is_to_stop"))

    stop: Any = SimpleNamespace(wait=wait)  # It stands for an `Event`.
    agent.serve(stop=stop, concurrency=2, **options)
