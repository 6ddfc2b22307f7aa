"""The interpreter that plays episodes."""

import gc
import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from onceward.spec import memory_disk
from onceward.tooling.simulation import interpreters, playing
from onceward.tooling.simulation.cores import staying_on_this_core
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.nurseries import Nurseries
from onceward.tooling.simulation.playing import Verdict

SECONDS_TO_GIVE_UP = 600


class Stage:
    def __init__(self, store: str | None, package_in: Path | None = None):
        """With `package_in`, it runs the copy of the package that is in that folder."""
        self._scratch = memory_disk.temporary_folder()
        path = os.pathsep.join([str(package_in), *sys.path] if package_in else sys.path)
        self._process, self._connection = interpreters.start(
            __name__, store, PYTHONHASHSEED="0", PYTHONPATH=path, TMPDIR=self._scratch.name
        )

    def judge(self, workload: str, episode: Episode, only: Collection[str] = ()) -> Verdict:
        """Raises `EOFError` or `OSError` if the interpreter has ended, or is stuck."""
        self._connection.send((workload, episode, only))
        if not self._connection.poll(SECONDS_TO_GIVE_UP):
            raise TimeoutError("an episode never ended")
        verdict: Verdict = self._connection.recv()
        return verdict

    def close(self) -> None:
        self._connection.close()
        with suppress(ProcessLookupError, PermissionError):  # Its group has ended.
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._scratch.cleanup()


def judge(workload: str, episode: Episode, only: Collection[str] = (), store: str | None = None) -> Verdict:
    """On a stage that this process keeps."""
    return _kept(os.getpid(), store).judge(workload, episode, only)


@cache
def _kept(caller: int, store: str | None) -> Stage:
    return Stage(store)


def serve() -> None:
    connection = interpreters.connection_to_the_caller()
    nurseries = Nurseries(connection.recv())
    gc.freeze()
    gc.enable()
    with suppress(EOFError, OSError):
        while True:
            workload, episode, only = connection.recv()
            with staying_on_this_core():
                verdict = playing.judge(workload, episode, only, nurseries)
            connection.send(verdict)
