"""Starts a new interpreter with a fixed hash seed. It is small to fork, and the same for any caller."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NamedTuple

# Imports make little garbage, and nothing is left to tidy up at the end.
_RUN = "import gc, os; gc.disable(); from {} import serve; serve(); os._exit(0)"


class Interpreter(NamedTuple):
    pid: int
    connection: Connection


def interpreter(module: str, hash_seed: int, store: str | None) -> Interpreter:
    """One for this process, which calls that module's `serve`. It ends when its connection does."""
    return _start(os.getpid(), module, hash_seed, store)[0]


@cache
def _start(caller: int, module: str, hash_seed: int, store: str | None) -> tuple[Interpreter, object]:
    ours, its = Pipe()
    environment = {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": os.pathsep.join(sys.path)}
    with its:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _RUN.format(module), str(its.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[its.fileno()],
            env=os.environ | environment | {"TMPDIR": tempfile.gettempdir()},
            process_group=0,  # Ctrl-C is for its caller.
        )
    os.register_at_fork(after_in_child=ours.close)
    ours.send(store)
    return Interpreter(process.pid, ours), process


def connection_to_the_caller() -> Connection:
    connection: Connection = Connection(int(sys.argv[1]))
    os.register_at_fork(after_in_child=connection.close)
    return connection
