"""A second interpreter to fork processes from. Those that are started apart do not even hash alike."""

import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle

from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.warming import warm_up
from onceward.tooling.simulation.interpreters import connection_to_the_caller, interpreter


def fork(ends: tuple[Connection, Connection], place: system.Place, seed: str) -> int:
    connection = interpreter(__name__, 1, place.url if place.prefix else None)
    connection.send((place, seed))
    for it in ends:
        send_handle(connection, it.fileno(), 0)
    return int(connection.recv())


def _serve() -> None:
    connection = connection_to_the_caller()
    warm_up(connection.recv())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError, OSError):
        while True:
            place, seed = connection.recv()
            with Connection(recv_handle(connection)) as its, Connection(recv_handle(connection)) as spare:
                connection.send(system.fork_into((its, spare), place, seed))


if __name__ == "__main__":
    _serve()
