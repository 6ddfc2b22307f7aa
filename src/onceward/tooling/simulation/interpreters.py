"""Starts a new interpreter with a fixed hash seed. It is small to fork, and the same for any caller."""

import os
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection

# Imports make little garbage, and nothing is left to tidy up at the end.
_RUN = "import gc, os; gc.disable(); from {} import serve; serve(); os._exit(0)"


def start(module: str, store: str | None, **variables: str) -> tuple["subprocess.Popen[bytes]", Connection]:
    """It calls that module's `serve`, and ends when its connection does."""
    ours, its = Pipe()
    with its:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _RUN.format(module), str(its.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[its.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables,
            process_group=0,  # Ctrl-C is for its caller.
        )
    os.register_at_fork(after_in_child=ours.close)
    ours.send(store)
    return process, ours


def connection_to_the_caller() -> Connection:
    connection: Connection = Connection(int(sys.argv[1]))
    os.register_at_fork(after_in_child=connection.close)
    return connection
