"""The backend contract between processes. Each docstring is a clause of it."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from onceward.stores.backend import Backend
from onceward.stores.backoff import attempts
from onceward.tooling.conform.contract import PATIENCE, BrokenContractError, Clause, expect
from onceward.tooling.conform.scratch import Corner

SUSPENDED_SECONDS = 1.0
SECONDS_TO_NOTICE = 10


@contextmanager
def _holder(corner: Corner, *, forks: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    """A process that holds an owner, and what it says of itself. The URL is kept off its command line."""
    command = [sys.executable, "-m", "onceward.tooling.conform.holder"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process:
        assert process.stdin and process.stdout
        try:
            process.stdin.write(json.dumps([corner.url, corner.prefix, forks, PATIENCE]).encode() + b"\n")
            process.stdin.flush()
            said = json.loads(process.stdout.readline() or '{"error": "it ended, or hung"}')
            if "error" in said:
                raise BrokenContractError(f"another process could not use the store: {said['error']}")
            yield process.pid, said
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _expect_death(store: Backend, owner: str) -> None:
    alive = all(store.is_alive(owner) for _ in attempts(SECONDS_TO_NOTICE, longest_pause=0.05))
    expect(f"is_alive, {SECONDS_TO_NOTICE} s after SIGKILL,", alive, False)


def suspended_then_killed(corner: Corner) -> None:
    """A suspended process keeps its owner. A killed one loses it, and what it appended stays."""
    store = corner.connect()
    with _holder(corner, forks=False) as (process, said):
        os.kill(process, signal.SIGSTOP)
        time.sleep(SUSPENDED_SECONDS)
        expect("is_alive of a suspended process", store.is_alive(said["owner"]), True)
        os.kill(process, signal.SIGKILL)
        _expect_death(store, said["owner"])
    expect("read of what it appended", store.read("log", 0, 9), [b"parent"])
    expect("append after it", store.append("log", 1, b"next", []), True)


def forked(corner: Corner) -> None:
    """A forked child may go on using the backend. It holds owners of its own, and none of its parent's."""
    store = corner.connect()
    with _holder(corner, forks=True) as (process, said):
        expect("read", store.read("log", 0, 9), [b"parent", b"child", b"parent again"])
        expect("is_alive of the parent", store.is_alive(said["owner"]), True)
        os.kill(process, signal.SIGKILL)
        _expect_death(store, said["owner"])
        expect("is_alive of the child", store.is_alive(said["child"]), True)


CLAUSES: tuple[Clause, ...] = (suspended_then_killed, forked)
