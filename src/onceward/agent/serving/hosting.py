"""Where a server's loop runs: as a program's whole work, or beside a web app's."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import wait
from contextlib import asynccontextmanager, contextmanager
from itertools import count

from onceward.agent.loops import background_loop
from onceward.agent.serving.server import POLL_SECONDS, Server


def until_stopped(server: Server, stop: threading.Event | None) -> None:
    """On the loop that `run` uses, since a client that a tool keeps is bound to one."""
    with _signals_stop(server):
        done = asyncio.run_coroutine_threadsafe(server.work(), background_loop())
        try:
            while not done.done():  # In short waits: a signal that another thread takes wakes nobody.
                if stop is None or server.is_stopping:
                    wait([done], POLL_SECONDS)
                elif stop.wait(POLL_SECONDS):
                    server.stop()
        except BaseException:
            done.cancel()
            raise
        done.result()


@contextmanager
def _signals_stop(server: Server) -> Iterator[None]:
    process, earlier_signals = os.getpid(), count()  # One handler can interrupt another.

    def handle(number: int, frame: object) -> None:
        if os.getpid() == process:
            server.stop(in_a_hurry=bool(next(earlier_signals)))
        else:  # A child that a tool forked.
            signal.signal(number, before[number])
            signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    before = {int(it): signal.getsignal(it) for it in (signal.SIGTERM, signal.SIGINT) if is_main}
    try:
        for number in before:
            signal.signal(number, handle)
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@asynccontextmanager
async def beside(server: Server) -> AsyncIterator[None]:
    task = asyncio.create_task(server.work())
    try:
        yield
    finally:
        server.stop()
        await task
