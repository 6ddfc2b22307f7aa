"""The threads of one simulated process. They are real, but only the one that the scheduler picks runs."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from functools import partial
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from attrs import Factory, define

from onceward.spec.mismatch import explain
from onceward.stores.errors import Erased
from onceward.tooling.simulation.inside.channel import Channel

# Points that come so often that the scheduler hears of only a sample.
MINOR_POINTS = ("lock", "read", "line")
ASK, TELL, PAUSE = range(3)  # The kinds of message to the scheduler.
JOB: ContextVar[int] = ContextVar("job", default=0)


class Pause(NamedTuple):
    """To the scheduler: `thread` has come to `point`, and these are the process's threads."""

    thread: int
    point: str
    runnable: list[int]
    asleep: dict[int, float]  # Until when.


class Resume(NamedTuple):
    """From the scheduler. With `work`, the thread is a new one."""

    thread: int
    now: float
    faults: list[str]
    skip: int  # Minor points to pass without asking.
    work: tuple[int, Callable[..., object], tuple[Any, ...]] | None


class Raised(NamedTuple):
    """An exception that came out of a job."""

    kind: str
    code: str
    text: str


@define
class _Thread:
    number: int
    public: threading.Thread
    gate: _thread.LockType = Factory(_thread.allocate_lock)
    ready: Callable[[], object] | None = None
    until: float | None = None
    faults: list[str] = Factory(list)
    unscheduled: int = 0
    modules_locks: int = 0  # The handlers of `fork` take those for real, so their holder is not stopped.


class Runtime:
    def __init__(self) -> None:
        self.now = 0.0
        self.on_fault: dict[str, Callable[[], object]] = {}  # For those that befall the whole process.
        self.preempted_in: tuple[str, ...] = ()  # Folders of code in which each line is a point.
        self._threads: dict[int, _Thread] = {}
        self._local = threading.local()
        self._skip = self._made = self._process = 0
        self._has_forked = False

    def serve(self, connection: Channel) -> NoReturn:
        """Until the process is killed."""
        self._connection, self._process = connection, os.getpid()
        os.register_at_fork(before=partial(setattr, self, "_has_forked", True))
        self._hand_over(0, "born")
        while True:
            signal.pause()

    def go_on_alone(self, connection: Channel) -> None:
        """In a forked child, where only this thread is left."""
        self._connection.close()
        self._process = os.getpid()
        self._connection, self._threads = connection, {self._local.thread.number: self._local.thread}

    @property
    def current(self) -> _Thread | None:
        """None in a thread that the system schedules, as it does those inside a database's client."""
        thread: _Thread | None = getattr(self._local, "thread", None)
        if thread is None or thread.unscheduled or (self._has_forked and self._process != os.getpid()):
            return None
        return thread

    @contextmanager
    def unscheduled(self) -> Iterator[None]:
        self._local.thread.unscheduled += 1
        try:
            yield
        finally:
            self._local.thread.unscheduled -= 1

    def ask(self, what: str, *arguments: object) -> Any:
        """Of the outside world."""
        return self._exchange((ASK, what, JOB.get(), arguments))

    def tell(self, what: str, *arguments: object) -> None:
        """The outside world, which hears of it before any other thread runs."""
        self._connection.send_later((TELL, what, JOB.get(), arguments))

    def pause(self, point: str, ready: Callable[[], object] | None = None, until: float | None = None) -> str:
        """Let others run, until `ready()` or the time `until` if given. Returns the fault to act out."""
        if (me := self.current) is None:
            return ""
        if point in MINOR_POINTS and (self._skip or me.modules_locks):
            self._skip = max(self._skip - 1, 0)
            return ""
        me.ready, me.until = ready, until
        if self._hand_over(me.number, point) is not me:
            me.gate.acquire()
        faults, me.ready, me.until, me.faults = me.faults, None, None, []
        for fault in faults:
            if fault in self.on_fault:
                self.on_fault[fault]()
        if "interrupt" in faults:
            raise KeyboardInterrupt
        return next((it for it in faults if it not in self.on_fault), "")

    def spawn(self, public: threading.Thread, number: int = 0) -> _Thread:
        """Jobs have the scheduler's numbers, and the threads that they start negative ones."""
        self._made += 1
        thread = self._threads[number or -self._made] = _Thread(number or -self._made, public)
        thread.gate.acquire()
        _thread.start_new_thread(self._live, (thread,))
        return thread

    def is_running(self, public: threading.Thread) -> bool:
        return any(it.public is public for it in self._threads.values())

    def started(self) -> list[threading.Thread]:
        """By jobs."""
        return [it.public for it in self._threads.values() if it.number < 0]

    def _trace(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            self.pause("line")
        return self._trace if frame.f_code.co_filename.startswith(self.preempted_in) else None

    def _live(self, thread: _Thread) -> None:
        thread.gate.acquire()
        self._local.thread = thread
        if self.preempted_in:
            sys.settrace(self._trace)
        try:
            Context().run(thread.public.run)
        except BaseException as error:
            self.tell("thread_failed", explain(error))
        sys.settrace(None)
        del self._threads[thread.number]
        self._hand_over(thread.number, "ended")

    def _do(self, job: int, function: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        JOB.set(job)
        try:
            result = function(*arguments)
        except BaseException as error:
            kind = "Refused" if isinstance(error, Erased) else type(error).__name__
            result = Raised(kind, str(getattr(error, "code", "")), explain(error))
        self.tell("finished", result)

    def _hand_over(self, number: int, point: str) -> _Thread:
        runnable, asleep = [], {}
        for it in self._threads.values():
            if it.ready is None or it.ready():
                runnable.append(it.number)
            elif it.until is not None:
                asleep[it.number] = it.until
        # Plain tuples cross, since a class takes long to pickle.
        resume = Resume(*self._exchange((PAUSE, "", 0, (number, point, runnable, asleep))))
        self.now, self._skip = resume.now, resume.skip
        if resume.work:
            self.spawn(threading.Thread(target=self._do, args=resume.work, daemon=True), resume.thread)
        chosen = self._threads[resume.thread]
        chosen.faults = resume.faults
        if chosen.number != number:
            chosen.gate.release()
        return chosen

    def _exchange(self, message: object) -> Any:
        try:
            self._connection.send(message)
            return self._connection.recv()
        except (EOFError, OSError):  # The scheduler is gone.
            os._exit(0)


RUNTIME = Runtime()
