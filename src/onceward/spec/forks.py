"""Runs a generator in a copy of this process, so that nothing but what it yields has to be pickled."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

Item = TypeVar("Item")
CAN_FORK = sys.platform == "linux"


@contextmanager
def forked(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    """The copy runs ahead of its reader. If it cannot be started, fails or dies, the items end early."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    arguments = items, reader, writer, os.getpid(), signal.getitimer(signal.ITIMER_PROF)[0]
    process = multiprocessing.get_context("fork").Process(target=_send, args=arguments)
    with reader:
        with writer, suppress(OSError):
            process.start()
        try:
            yield _received(reader)
        finally:
            if process.pid:
                process.kill()
                process.join()


def _send(items: Iterable[Any], reader: Connection, writer: Connection, parent: int, stall: float) -> None:
    """If the parent is timing a stall, each item gets as long as it had left, and then the copy dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, stall)
    reader.close()
    with suppress(Exception), ThreadPoolExecutor(1) as sender:
        for item in items:
            if os.getppid() != parent:
                os._exit(1)
            sender.submit(writer.send, item)
            signal.setitimer(signal.ITIMER_PROF, stall)


def _received(reader: Connection) -> Iterator[Any]:
    with suppress(EOFError, OSError):  # The latter, if it died in the middle of an item.
        while True:
            yield reader.recv()
