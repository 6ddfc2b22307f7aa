"""Where a server's loop runs: as a program's whole work, or beside a web app's."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import wait
from contextlib import asynccontextmanager, contextmanager

from onceward.agent.loops import background_loop
from onceward.agent.serving.server import POLL_SECONDS, Server


def until_stopped(server: Server, stop: threading.Event | None) -> None:
    """On the loop that `run` uses, since a client that a tool keeps is bound to one."""
    with _signals_stop(server):
        done = asyncio.run_coroutine_threadsafe(server.work(), background_loop())
        try:
            while stop and not (done.done() or stop.wait(POLL_SECONDS)):
                pass
            if stop:
                server.stop()
            wait([done])
        except BaseException:
            done.cancel()
            raise
        done.result()


@contextmanager
def _signals_stop(server: Server) -> Iterator[None]:
    process = os.getpid()

    def handle(number: int, frame: object) -> None:
        if os.getpid() == process:
            server.stop(in_a_hurry=server.is_stopping)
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
