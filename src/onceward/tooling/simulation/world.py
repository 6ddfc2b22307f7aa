"""The scheduler. It runs one thread of one process at a time, keeps the clock, and brings faults about."""

import shutil
from collections import Counter
from collections.abc import Callable, Generator
from random import Random
from typing import Any, NamedTuple

from attrs import define

from onceward.model.promises.ledger import SECRET, Job, Ledger, Run
from onceward.runner.keeping import PASSING
from onceward.tooling.simulation.disk import Disk
from onceward.tooling.simulation.episode import IN_THE_CHILD, Episode, Fault
from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.runtime import Pause, Raised, Resume
from onceward.tooling.simulation.processes import Process

MOST_STEPS = 40_000
TICK = 0.05  # Seconds by which the clock moves at least, so that a loop that polls takes few steps.
DAY = 86_400
DIED = Raised("Died", "", "its process was killed")


class Do(NamedTuple):
    """An actor yields this to have a process call the product, and is sent the `Job` when that has ended."""

    who: str
    says: str
    run: Run | None
    function: Callable[..., object]
    arguments: tuple[Any, ...] = ()


Actor = Generator[Do | float, Any, Any]  # A number is a pause, in seconds.


class Line(NamedTuple):
    who: str
    did: str
    answer: str = ""


@define
class Running:
    job: Job
    process: Process
    actor: Actor
    says: str
    is_interrupted: bool = False


class Caller(NamedTuple):
    """Where a message from inside comes from."""

    process: Process
    thread: int
    number: int  # Of the job, which is also that of its own thread.
    job: Job


class Users:
    """The people and programs around the product. `on_NAME` answers what a process asks as NAME."""

    def disturb(self, kind: str, process: Process, thread: int) -> None:
        """A fault is about to be brought about."""

    def cut_off(self, process: Process) -> None:
        """It is about to die, or to lose its locks."""

    def rested(self, process: Process) -> None:
        """It has nothing left to do."""

    def describe(self, result: object) -> str:
        return ""


class World:
    def __init__(self, episode: Episode, place: system.Place):
        self.episode, self.place = episode, place
        self.ledger, self.story = Ledger(), list[Line]()
        self.users = Users()
        self.random = Random(episode.seed)
        self.now, self.steps = 0.0, 0
        self.faults = list(episode.faults)
        self.processes: list[Process] = []
        self.running: dict[int, Running] = {}
        self._by_name: dict[str, Process] = {}
        self._sleeping: list[tuple[float, Actor, Job | None]] = []  # With what each is to be sent.
        self._met: Counter[tuple[str, str]] = Counter()
        self._born: Counter[str] = Counter()
        self._current: tuple[Process, int] | None = None
        self._patience, self._stride = self.random.choice((0.5, 0.8, 0.95)), self.random.choice((4, 20, 80))
        has_a_cut = episode.ends_in_a_power_cut or any(it.do == "power-cut" for it in episode.faults)
        self._disk = (
            Disk(place.folder) if has_a_cut and episode.store == "file" and not place.prefix else None
        )

    def tell(self, who: str, did: str, answer: str = "") -> int:
        """Returns the moment."""
        self.story.append(Line(who, did, answer))
        return len(self.story)

    def start(self, actor: Actor) -> None:
        self._go_on(actor, None)

    def settle(self) -> bool:
        """Runs until nothing moves. Says whether every actor has come to its end."""
        while self.steps < MOST_STEPS:
            self.steps += 1
            if due := [it for it in self._sleeping if it[0] <= self.now]:
                self._sleeping.remove(due[0])
                self._go_on(*due[0][1:])
            elif ready := [(it, thread) for it in self.processes for thread in it.runnable(self.now)]:
                if self._current not in ready or self.random.random() > self._patience:
                    self._current = self.random.choice(ready)
                assert self._current is not None
                self._resume(*self._current)
            elif alarms := [it[0] for it in self._sleeping] + [
                alarm for it in self.processes for alarm in it.alarms(self.now)
            ]:
                self.now = max(min(alarms), self.now + TICK)
            elif self.running:
                return self._give_up("waits for ever")
            else:
                return True
        return self._give_up("never ends")

    def kill(self, process: Process) -> None:
        self.users.cut_off(process)
        self._forget(process)
        self.processes.remove(process)
        process.kill()
        for number in [number for number, it in self.running.items() if it.process is process]:
            self._finish(number, DIED)

    def stop_everything(self, *, power: bool = False) -> None:
        for process in list(self.processes):
            self.kill(process)
        if power and (disk := self._disk):
            folder, left = self.place.folder, self.place.folder.with_suffix(".left")
            chance = self.random.choice((0, 0, 0.5))
            disk.leave(disk.synced, disk.look(), lambda: self.random.random() < chance, left)
            disk.close()
            shutil.rmtree(folder)
            self._disk = Disk(left.rename(folder))

    def close(self) -> None:
        while self.processes:
            self.processes.pop().kill()
        if self._disk:
            self._disk.close()

    @property
    def has_strays(self) -> bool:
        return any(it.has_lost_its_locks for it in self.processes)

    def _give_up(self, why: str) -> bool:
        who = next((f"{it.process.name}, in `{it.says}`," for it in self.running.values()), "a thread")
        self.ledger.stuck.append((len(self.story), f"{who} {why}"))
        return False

    def _go_on(self, actor: Actor, sent: object) -> None:
        try:
            wish = actor.send(sent)
        except StopIteration:
            return
        if not isinstance(wish, Do):
            self._sleeping.append((self.now + wish, actor, None))
            return
        process, number = self.process(wish.who), len(self.ledger.jobs) + 1
        self.ledger.jobs.append(job := Job(wish.run, self.tell(process.name, f"calls {wish.says}")))
        self.running[number] = Running(job, process, actor, wish.says)
        process.unstarted[number] = number, wish.function, wish.arguments

    def process(self, name: str) -> Process:
        name = "process" if self.episode.store == "memory" and not self.place.prefix else name
        if name not in self._by_name:
            self._born[name] += 1
            called = name if self._born[name] == 1 else f"{name} ({self._born[name]})"
            process = Process.start(called, self.place, f"{self.episode.seed}/{called}", self.processes)
            self.processes.append(process)
            self._by_name[name] = process
        return self._by_name[name]

    def _forget(self, process: Process) -> None:
        """Whoever asks for it by name gets a new one."""
        self._by_name = {name: it for name, it in self._by_name.items() if it is not process}

    def _resume(self, process: Process, thread: int) -> None:
        skip = self.random.randint(0, self._stride)
        work, faults = process.unstarted.pop(thread, None), process.faults.pop(thread, [])
        try:
            process.connection.send(Resume(thread, self.now, faults, skip, work))
            while not isinstance(message := process.connection.recv(), Pause):
                what, number, arguments = message
                process.connection.send(self._answer(process, thread, number, what, arguments))
        except (EOFError, ConnectionError):
            self.ledger.errors.append(
                (self.tell(process.name, "dies"), f"{process.name} died, or never paused")
            )
            self.kill(process)
            return
        process.last = message
        places = {(message.point, ""), (message.point, process.last_called)}
        self._met.update(places)
        for it in self.faults:
            if (it.at, it.of) in places and it.nth == self._met[it.at, it.of] and process in self.processes:
                self._bring_about(it, process, thread)
        is_done = process.is_idle and not any(it.process is process for it in self.running.values())
        if is_done and process in self.processes:
            self.users.rested(process)
            if process.has_lost_its_locks:
                self.kill(process)

    def _answer(self, process: Process, thread: int, number: int, what: str, arguments: Any) -> object:
        moment = len(self.story)
        match what:
            case "finished":
                self._finish(number, *arguments)
            case "synced":
                if self._disk:
                    self._disk.sync(*arguments)
            case "committed_without_a_sync":
                self.ledger.unsynced.append((moment, "SQLite was told not to sync a commit"))
            case "stored_a_secret":
                self.ledger.leaks.append((moment, "a secret was written to the store"))
            case "thread_failed":
                self.ledger.errors.append((moment, f"a thread of {process.name} ended in {arguments[0]}"))
            case _:
                if not number:
                    self.ledger.errors.append((moment, "a function was called without its caller's context"))
                caller = Caller(process, thread, number, self.ledger.jobs[number - 1])
                return getattr(self.users, f"on_{what}")(caller, *arguments)
        return None

    def _finish(self, number: int, result: object) -> None:
        it = self.running.pop(number)
        told = (
            f"{result.kind} {result.code}".strip()
            if isinstance(result, Raised)
            else self.users.describe(result)
        )
        it.job.result, it.job.ended = result, self.tell(it.process.name, f"ends {it.says}", told)
        if isinstance(result, Raised) and not self._has_a_cause(result, it):
            self.ledger.errors.append((it.job.ended, f"`{it.says}` raised {result.text}"))
        if SECRET in repr(result) and it.says.startswith("status"):
            self.ledger.leaks.append((it.job.ended, "a secret was shown to an operator"))
        self._sleeping.append((self.now, it.actor, it.job))

    def _has_a_cause(self, error: Raised, running: Running) -> bool:
        if error.kind == "StoreError":
            may_pass = error.code in (*PASSING, "store-closed", "store-not-found")
            return self.ledger.damage is not None or (may_pass and bool(self.ledger.disturbances))
        return error.kind in ("Refused", DIED.kind) or (
            error.kind == "KeyboardInterrupt" and running.is_interrupted
        )

    def _bring_about(self, fault: Fault, process: Process, thread: int) -> None:
        kind = fault.do
        if (kind == "interrupt" and thread not in self.running) or (kind == "fork" and not process.spare):
            return  # A signal comes to a program's own thread.
        self.ledger.disturbances.append((self.tell(process.name, f"FAULT {kind}, at {fault.at}"), kind))
        process.held[thread] = max(self.now + fault.ms / 1000, process.held.get(thread, 0))
        self.users.disturb(kind, process, thread)
        if kind in IN_THE_CHILD:
            process.faults.setdefault(thread, []).append(kind)
        match kind:
            case "interrupt":
                self.running[thread].is_interrupted = True
            case "lose-locks":
                self.users.cut_off(process)
                process.has_lost_its_locks = True
                self._forget(process)
            case "kill":
                self.kill(process)
            case "power-cut" | "deploy":
                self.stop_everything(power=kind == "power-cut")
            case "next-day":
                self.now += DAY
            case "clean-owners":
                for folder in sorted(self.place.folder.rglob("*owners")):
                    shutil.rmtree(folder)
            case "fork" | "reopen":
                for name in [name for name, it in self._by_name.items() if it is process]:
                    self.start(self._fork(name, process) if kind == "fork" else _reopen(name))

    def _fork(self, name: str, parent: Process) -> Actor:
        """The child takes its parent's place, with the objects that it inherits."""
        spare, parent.spare = parent.spare, None
        assert spare is not None
        try:
            if (yield Do(name, "fork", None, system.fork)).result is True:
                child = Process(f"child of {parent.name}", spare.recv(), spare)
                spare.recv()  # Its own end of the job.
                spare.send(None)
                child.last = spare.recv()
                self.processes.append(child)
                self._by_name[name] = child
                return
        except (EOFError, ConnectionError):
            self.ledger.errors.append((len(self.story), f"a child of {parent.name} died as it was forked"))
        spare.close()


def _reopen(name: str) -> Actor:
    yield Do(name, "close", None, system.close_everything)
