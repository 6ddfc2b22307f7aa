"""The scheduler. It runs one thread of one process at a time, keeps the clock, and brings faults about."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Generator
from random import Random
from typing import Any, NamedTuple

from attrs import define, evolve

from onceward.model.promises.ledger import SECRET, Job, Ledger, Run
from onceward.runner.keeping import PASSING
from onceward.tooling.simulation.disk import Disk
from onceward.tooling.simulation.episode import IN_THE_CHILD, Episode, Fault
from onceward.tooling.simulation.inside import system
from onceward.tooling.simulation.inside.runtime import ASK, PAUSE, Pause, Raised, Resume
from onceward.tooling.simulation.nurseries import Nurseries
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.schedule import Schedule

MOST_STEPS = 40_000
TICK = 0.05  # Seconds by which the clock moves at least, so that a loop that polls takes few steps.
DAY = 86_400
DIED = Raised("Died", "", "its process was killed")


class Do(NamedTuple):
    """An actor yields this to have a process call the product, and is sent the `Job` when that has ended."""

    who: str | Process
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

    @property
    def run(self) -> Run:
        assert self.job.run is not None
        return self.job.run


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
    def __init__(self, episode: Episode, place: system.Place, nurseries: Nurseries):
        self.episode, self.place, self._nurseries = episode, place, nurseries
        self.ledger, self.story = Ledger(), list[Line]()
        self.users = Users()
        self.random = Random(episode.seed)
        self.now, self.steps = 0.0, 0
        self.processes: list[Process] = []
        self.running: dict[int, Running] = {}
        self._by_name: dict[str, Process] = {}
        self._sleeping: list[tuple[float, Actor, Job | None]] = []  # With what each is to be sent.
        self._points_of_faults: set[str] = {it.at for it in episode.faults}
        self._met: Counter[tuple[str, str]] = Counter()
        self._armed: set[int] = set()  # Faults that follow one which has come about.
        self._held_back: dict[str, list[tuple[Do, Actor]]] = {}  # For a process that is being forked.
        self._born: Counter[str] = Counter()
        self._schedule = Schedule[tuple[Process, int]](self.random)
        self._stride = self.random.choice((4, 20, 80))  # Minor points that may pass unheard.
        if episode.is_preempted:
            self._stride = 3 if episode.store == "memory" else 3 * self._stride
        self._disk = Disk(place.folder) if episode.store == "file" and not place.prefix else None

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
                self._resume(*self._schedule.choose(ready))
            elif alarms := [it[0] for it in self._sleeping] + [
                alarm for it in self.processes for alarm in it.alarms(self.now)
            ]:
                self._wait_until(max(min(alarms), self.now + TICK))
            elif self.running:
                return self._give_up("waits for ever")
            else:
                return True
        return self._give_up("never ends")

    def come_to(self, point: str, process: Process, thread: int = 0) -> None:
        if point not in self._points_of_faults:
            return
        places = {(point, ""), (point, process.last_called)}
        for place in places:
            self._met[place] += 1
        faults, armed, has_come = self.episode.faults, set(self._armed), False
        for number, it in enumerate(faults):
            is_due = it.nth == self._met[it.at, it.of] or number in armed or (has_come and not it.nth)
            if has_come := is_due and (it.at, it.of) in places and process in self.processes:
                self._armed.discard(number)
                self._armed.update(
                    at for at, next_one in enumerate(faults) if at == number + 1 and not next_one.nth
                )
                self._bring_about(it, process, thread)

    def end_the_faults(self) -> None:
        self._points_of_faults.clear()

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

    @property
    def is_quiet(self) -> bool:
        return not self.running and all(it.is_idle for it in self.processes)

    def run_in(self, process: Process) -> Run | None:
        return next(
            (it.job.run for it in self.running.values() if it.process is process and it.job.run), None
        )

    def retire(self, name: str) -> Process | None:
        """If that process can end by itself now, it is given no more jobs."""
        process = self._by_name.get(name)
        if process is None or any(it.process is process for it in self.running.values()):
            return None
        self._forget(process)
        return process

    def _wait_until(self, then: float) -> None:
        if self.place.prefix:  # A server takes real time to notice that a process has died.
            time.sleep(min((then - self.now) / 20, 0.5))
        self.now = then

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
        else:
            self._submit(wish, actor)

    def _submit(self, wish: Do, actor: Actor) -> None:
        if isinstance(wish.who, str) and wish.who in self._held_back:
            self._held_back[wish.who].append((wish, actor))
            return
        process = self.process(wish.who) if isinstance(wish.who, str) else wish.who
        number = len(self.ledger.jobs) + 1
        self.ledger.jobs.append(job := Job(wish.run, self.tell(process.name, f"calls {wish.says}")))
        self.running[number] = Running(job, process, actor, wish.says)
        process.unstarted[number] = number, wish.function, wish.arguments

    def process(self, name: str) -> Process:
        name = "process" if self.episode.store == "memory" and not self.place.prefix else name
        if name not in self._by_name:
            self._born[name] += 1
            called = name if self._born[name] == 1 else f"{name} ({self._born[name]})"
            is_a_stranger = self.episode.has_strangers and name.endswith("1") == (self._born[name] % 2 == 0)
            seed = f"{self.episode.seed}/{called}"
            process = Process.start(
                called, lambda it: self._nurseries.fork(it, self.place, seed, is_a_stranger)
            )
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
            process.connection.send(tuple(Resume(thread, self.now, faults, skip, work)))
            for kind, what, number, arguments in iter(process.connection.recv, None):
                if kind == PAUSE:
                    break
                answer = self._answer(process, thread, number, what, arguments)
                if kind == ASK:
                    process.connection.send(answer)
        except (EOFError, ConnectionError):
            self.ledger.errors.append(
                (self.tell(process.name, "dies"), f"{process.name} died, or never paused")
            )
            self.kill(process)
            return
        process.last = message = Pause(*arguments)
        process.stopped_at[thread] = message.point
        self._schedule.note((process, thread), message.point)
        self.come_to(message.point, process, thread)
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
            case "relies_on":
                if self._disk and not self.ledger.damages and not self._disk.holds(*arguments):
                    self.ledger.unsynced.append(
                        (moment, f"{process.name} relied on a record that is not synced")
                    )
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
            return bool(self.ledger.damages or (may_pass and self.ledger.disturbances))
        return error.kind in ("Refused", DIED.kind) or (
            error.kind == "KeyboardInterrupt" and running.is_interrupted
        )

    def _bring_about(self, fault: Fault, process: Process, thread: int) -> None:
        kind = fault.do
        if kind == "fork" and (not process.spare or self._held_back):
            return
        if kind == "interrupt" and thread not in self.running:  # A signal comes to a program's own thread.
            waiting = [it for it in self.running if process.stopped_at.get(it) == "waiting"]
            if not waiting:
                return
            process.held[thread], thread, fault = self.now + fault.ms / 1000, waiting[0], evolve(fault, ms=0)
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
        self._held_back[name] = []
        try:
            if (yield Do(parent, "fork", None, system.fork)).result is True:
                child = Process(f"child of {parent.name}", spare.recv(), spare)
                spare.recv()  # Its own end of the job.
                child.last = Pause(*spare.recv()[-1])
                self.processes.append(child)
                self._by_name[name] = child
            else:
                spare.close()
        except (EOFError, ConnectionError):
            self.ledger.errors.append((len(self.story), f"a child of {parent.name} died as it was forked"))
        for it in self._held_back.pop(name):
            self._submit(*it)


def _reopen(name: str) -> Actor:
    yield Do(name, "close", None, system.close_everything)
