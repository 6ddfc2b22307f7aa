"""The interpreter that plays episodes."""

import gc
from collections.abc import Collection
from contextlib import suppress

from onceward.tooling.simulation import playing
from onceward.tooling.simulation.cores import staying_on_this_core
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.interpreters import connection_to_the_caller, interpreter
from onceward.tooling.simulation.nurseries import Nurseries
from onceward.tooling.simulation.playing import Verdict


def judge(workload: str, episode: Episode, only: Collection[str] = (), store: str | None = None) -> Verdict:
    connection = interpreter(__name__, 0, store).connection
    connection.send((workload, episode, only))
    verdict: Verdict = connection.recv()
    return verdict


def serve() -> None:
    connection = connection_to_the_caller()
    nurseries = Nurseries(connection.recv())
    gc.freeze()
    gc.enable()
    with suppress(EOFError, OSError):
        while True:
            workload, episode, only = connection.recv()
            with staying_on_this_core():
                verdict = playing.judge(workload, episode, only, nurseries)
            connection.send(verdict)
