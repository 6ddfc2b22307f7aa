"""A second interpreter to fork processes from. Those that are started apart do not even hash alike."""

import signal
import socket
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from onceward.tooling.simulation.cores import bring_here
from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.channel import Channel
from onceward.tooling.simulation.inside.warming import warm_up
from onceward.tooling.simulation.interpreters import connection_to_the_caller, interpreter


def fork(ends: tuple[Channel, Channel], place: system.Place, seed: str) -> int:
    connection = interpreter(__name__, 1, place.url if place.prefix else None)
    connection.send((place, seed))
    with _as_a_socket(connection) as carrier:
        socket.send_fds(carrier, [b"."], [it for end in ends for it in end.descriptors])
    bring_here(pid := int(connection.recv()))
    return pid


def _as_a_socket(connection: Connection) -> socket.socket:
    return socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)


def serve() -> None:
    connection = connection_to_the_caller()
    warm_up(connection.recv())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError, OSError):
        while True:
            place, seed = connection.recv()
            with _as_a_socket(connection) as carrier:
                received = socket.recv_fds(carrier, 1, 4)[1]
            with closing(Channel(*received[:2])) as its, closing(Channel(*received[2:])) as spare:
                connection.send(system.fork_into((its, spare), place, seed))
