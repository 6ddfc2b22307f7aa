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
    """The copy runs ahead of its reader. If it fails or dies, the items end early."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=_send, args=(items, reader, writer, os.getpid())
    )
    with reader:
        with writer:
            process.start()
        try:
            yield _received(reader)
        finally:
            process.kill()
            process.join()


def _send(items: Iterable[Any], reader: Connection, writer: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    reader.close()
    with suppress(Exception), ThreadPoolExecutor(1) as sender:
        for item in items:
            if os.getppid() != parent:
                os._exit(1)
            sender.submit(writer.send, item)


def _received(reader: Connection) -> Iterator[Any]:
    with suppress(EOFError):
        while True:
            yield reader.recv()
