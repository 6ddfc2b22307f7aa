"""A simulated process, as the scheduler holds it."""

import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from onceward.tooling.simulation.inside.channel import Channel
from onceward.tooling.simulation.inside.runtime import Pause

Work = tuple[int, Callable[..., object], tuple[Any, ...]]


class Process:
    def __init__(self, name: str, pid: int, connection: Channel, spare: Channel | None = None):
        self.name, self.pid, self.connection = name, pid, connection
        self.spare = spare  # On which a child that it forks will speak.
        self.last = Pause(0, "", [], {})
        self.unstarted: dict[int, Work] = {}
        self.stopped_at: dict[int, str] = {}
        self.held: dict[int, float] = {}  # Threads that stand still, and until when.
        self.faults: dict[int, list[str]] = {}  # That each thread is to act out when it goes on.
        self.has_lost_its_locks = False
        self.last_called = ""  # The tool, or the class of effect, that it was last heard from in.
        self._watch = os.pidfd_open(pid) if hasattr(os, "pidfd_open") else None

    @classmethod
    def start(cls, name: str, fork: Callable[[tuple[Channel, Channel]], int]) -> "Process":
        (ours, its), (our_spare, its_spare) = Channel.pair(), Channel.pair()
        pid = fork((its, its_spare))
        its.close()
        its_spare.close()
        ours.recv()
        return cls(name, pid, ours, our_spare)

    def runnable(self, now: float) -> list[int]:
        if not (self.last.asleep or self.faults or self.unstarted or self.held):
            return self.last.runnable
        awake = [thread for thread, until in self.last.asleep.items() if until <= now]
        interrupted = [thread for thread, faults in self.faults.items() if "interrupt" in faults]
        found = dict.fromkeys((*self.last.runnable, *awake, *interrupted, *self.unstarted))
        return [it for it in found if self.held.get(it, 0) <= now]

    def alarms(self, now: float) -> list[float]:
        return [it for it in (*self.last.asleep.values(), *self.held.values()) if it > now]

    @property
    def is_idle(self) -> bool:
        return not (self.last.runnable or self.last.asleep or self.unstarted or self.faults)

    def kill(self) -> None:
        """Returns once the system has released its locks."""
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        if self._watch is not None:
            select.select([self._watch], [], [])
            os.close(self._watch)
        else:
            with suppress(ProcessLookupError):
                while True:
                    os.kill(self.pid, 0)
                    time.sleep(0.001)
        for it in filter(None, (self.connection, self.spare)):
            it.close()
