"""The two interpreters that simulated processes are forked from.

After a fork, each page that the parent writes to costs it a fault. So the scheduler does not fork, and these
do nothing else. One is a copy of the scheduler's interpreter. The other, the strangers', is started apart,
and does not even hash alike, or have the same time zone.
"""

import os
import signal
import socket
import traceback
from contextlib import closing, suppress
from functools import cached_property
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from subprocess import Popen
from typing import NoReturn

from onceward.tooling.simulation import interpreters
from onceward.tooling.simulation.cores import bring_here
from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.channel import Channel
from onceward.tooling.simulation.inside.warming import warm_up


class Nurseries:
    def __init__(self, store: str | None):
        """To be made before anything is opened that a simulated process should not inherit."""
        self.store = store
        ours, its = Pipe()
        if not (pid := os.fork()):
            ours.close()
            _serve(its, store)
        its.close()
        self._kin = pid, ours

    def fork(self, ends: tuple[Channel, Channel], place: system.Place, seed: str, is_a_stranger: bool) -> int:
        pid, connection = (self._other[0].pid, self._other[1]) if is_a_stranger else self._kin
        bring_here(pid)
        connection.send((place, seed))
        with _as_a_socket(connection) as carrier:
            socket.send_fds(carrier, [b"."], [it for end in ends for it in end.descriptors])
        return int(connection.recv())

    @cached_property
    def _other(self) -> tuple["Popen[bytes]", Connection]:
        return interpreters.start(__name__, self.store, PYTHONHASHSEED="1", TZ="EAST-13")


def serve() -> None:
    connection = interpreters.connection_to_the_caller()
    _serve(connection, connection.recv())


def _serve(connection: Connection, store: str | None) -> NoReturn:
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, system.CPU_SECONDS)
        warm_up(store)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        system.prepare_to_fork(is_remote=bool(store))
        with suppress(EOFError, OSError):
            while True:
                place, seed = connection.recv()
                with _as_a_socket(connection) as carrier:
                    received = socket.recv_fds(carrier, 1, 4)[1]
                with closing(Channel(*received[:2])) as its, closing(Channel(*received[2:])) as spare:
                    if not (pid := os.fork()):
                        connection.close()
                        system.become(its, spare, place, seed)
                connection.send(pid)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _as_a_socket(connection: Connection) -> socket.socket:
    return socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
