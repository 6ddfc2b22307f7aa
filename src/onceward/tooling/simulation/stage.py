"""The process that plays episodes, and forks the simulated ones.

It is a new interpreter with a fixed hash seed, so it is small to fork, and the same whatever its caller has
done.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from onceward.tooling.simulation import playing
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.playing import Verdict


class _Stage:
    def __init__(self, store: str | None):
        self.connection, its = Pipe()
        environment = {
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": os.pathsep.join(sys.path),
            "TMPDIR": tempfile.gettempdir(),
        }
        with its:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(its.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[its.fileno()],
                env=os.environ | environment,
                process_group=0,  # Ctrl-C is for its caller. It ends when its connection does.
            )
        self.connection.send(store)


@cache
def _stage(caller: int, store: str | None) -> _Stage:
    return _Stage(store)


def judge(workload: str, episode: Episode, only: Collection[str] = (), store: str | None = None) -> Verdict:
    connection = _stage(os.getpid(), store).connection
    connection.send((workload, episode, only))
    verdict: Verdict = connection.recv()
    return verdict


def _serve(connection: Connection) -> None:
    playing.warm_up(store := connection.recv())
    os.register_at_fork(after_in_child=connection.close)
    with suppress(EOFError, OSError):
        while True:
            workload, episode, only = connection.recv()
            connection.send(playing.judge(workload, episode, only, store))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
