"""What every workload does: it follows each attempt, tells the truth about it, and ends an episode."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from attrs import define

from onceward.model.promises.ledger import NEVER, Attempt, Call, Command, Damage, Job, Run, Search, Verdict
from onceward.tooling.simulation import harm
from onceward.tooling.simulation.drawing import Theme
from onceward.tooling.simulation.episode import Episode, Harm
from onceward.tooling.simulation.inside import agents, system, work
from onceward.tooling.simulation.inside.runtime import Raised
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.world import Actor, Caller, Do, Users, World

AUDITOR = "auditor"
_TRIES = 9  # With nothing new, and a pause that doubles. Together they outlast any stall.


@define(eq=False)
class _Followed:
    attempt: Attempt
    caller: Caller
    name: str
    kind: str  # The tool, or the class of effect.
    is_async: bool
    group: object  # Attempts in one group follow each other.


def has_raised(job: Job) -> bool:
    return isinstance(job.result, Raised)


def is_refused(job: Job) -> bool:
    return has_raised(job) and job.result.kind == "Refused"


class Workload(Users, ABC):
    name: ClassVar[str]
    layer: ClassVar[str]
    script_type: ClassVar[type[Episode]]
    themes: ClassVar[Sequence[Theme]]  # A cycle has an episode of each.
    cycles: ClassVar[int]  # In a check.
    draw: Callable[[Random, Values, Theme], Episode]
    is_audited: ClassVar[bool] = True

    def __init__(self, world: World):
        self.world, self.ledger, self.random = world, world.ledger, world.random
        self._followed: list[_Followed] = []
        self._unsure: list[_Followed] = []  # What came of these may not be stored yet.
        self.customers = 0  # Servers stop when none is left.
        world.users = self

    @abstractmethod
    def actors(self) -> Sequence[Actor]: ...

    def tidy_up(self) -> Actor:
        """Once the faults have stopped."""
        yield from ()

    def look_back(self) -> Actor:
        """From a new process, when all else has ended."""
        yield from ()

    def read_everything(self) -> Actor:
        """Returns all that the store says, or None if it is refused. By default, what `audit` finds."""
        return (yield from self.unless_refused([Do(AUDITOR, "audit", None, work.audited)]))

    def play(self) -> None:
        for stage in self._stages():
            for actor in stage:
                self.world.start(actor)
            if not self.world.settle():
                return

    def _stages(self) -> Iterator[Sequence[Actor]]:
        world, episode = self.world, self.world.episode
        yield self.actors()
        world.end_the_faults()
        yield [self.tidy_up()]
        if episode.store != "memory":
            world.stop_everything(power=episode.ends_in_a_power_cut)
        yield [self._examine()]

    def _examine(self) -> Actor:
        world, ledger = self.world, self.ledger
        yield from self.look_back()
        if self.is_audited and not has_raised(job := (yield Do(AUDITOR, "audit", None, work.audited))):
            ledger.audited, disagreement = job.result
            ledger.disagreements += [(job.ended, disagreement)] if disagreement else []
        if world.episode.harms and world.episode.store != "memory" and not world.place.prefix:
            before = yield from self.read_everything()
            world.stop_everything()
            for number, it in enumerate(world.episode.harms):
                copy = shutil.copytree(world.place.folder, world.place.folder.with_suffix(f".{number}"))
                ledger.damages.append(damage := Damage(0, it, it in harm.HARMLESS, before, before))
                yield from self.suffer(it, copy, damage)
                damage.when = len(world.story)

    def suffer(self, what: Harm, copy: Path, damage: Damage) -> Actor:
        self.do_harm(what, copy)
        yield from self.turn_to(copy)
        damage.after = yield from self.read_everything()

    def do_harm(self, what: Harm, copy: Path) -> None:
        harm.do(what, copy, self.random)
        self.world.tell("a copy of the store", f"FAULT {what}")

    def turn_to(self, copy: Path) -> Actor:
        yield Do(AUDITOR, "open the copy", None, system.turn_to, (copy,))

    def unless_refused(self, wishes: Sequence[Do], *unknown: str) -> Actor:
        """What each job returns. It is no refusal of the store to say that something is not in it."""
        found = []
        for wish in wishes:
            if has_raised(job := (yield wish)) and job.result.code not in unknown:
                return None
            found.append(job.result)
        return found

    def statuses(self, *unknown: str) -> Actor:
        """Of each agent's run, unless the store refuses."""
        wishes = [
            Do(AUDITOR, "status", it, agents.operate, ("status", [it.id], {})) for it in self.ledger.runs
        ]
        return (yield from self.unless_refused(wishes, "run-not-found", *unknown))

    def was_alone(self, job: Job) -> bool:
        return self.ledger.jobs[-1] is job and not self.ledger.was_disturbed(job.began)

    def search_for(self, who: str, run: Run) -> Actor:
        """In the index, if nothing moves meanwhile."""
        if self.world.is_quiet:
            job = yield Do(who, "search", None, agents.search, (run.id,))
            if self.was_alone(job) and not has_raised(job):
                self.ledger.searches.append(Search(job, run.id, *job.result))

    def persisting(self, who: str) -> Iterator[float]:
        """The pause before each try. If it runs out, the work is stuck."""
        idle, seen = 0, -1
        while idle < _TRIES:
            idle = idle + 1 if seen == (seen := self.progress()) else 0
            yield 0.04 * 2**idle if idle else 0.0
        self.ledger.stuck.append((len(self.world.story), f"{who} gets no further"))

    def server(
        self, who: str, function: Callable[..., None], arguments: Callable[[], tuple[Any, ...]]
    ) -> Actor:
        """Its program ends when `serve` returns, and a supervisor starts it again."""
        while self.customers:
            job = yield Do(process := self.world.process(who), "serve", None, function, arguments())
            if not has_raised(job) and process in self.world.processes:
                self.confirm(job)
                self.world.kill(process)
            yield 0.1

    def on_is_to_stop(self, caller: Caller) -> bool:
        return not self.customers

    def contradict(self, wish: Do) -> Actor:
        """It has to be refused."""
        job = yield wish._replace(says=(says := f"{wish.says}, against an answer"))
        self.ledger.commands.append(Command(job, says, None, None if has_raised(job) else "a new answer"))

    def is_put_off(self, who: str) -> bool:
        """A person has been asked. If a fault comes now, the work is taken up again before they answer."""
        disturbances = len(self.ledger.disturbances)
        self.world.come_to("asked", self.world.process(who))
        return len(self.ledger.disturbances) > disturbances

    def progress(self) -> int:
        verdicts = sum(len(it.answers) + len(it.rulings) for it in self.ledger.calls)
        return len(self._followed) + len(self.ledger.disturbances) + verdicts

    def follow(
        self, caller: Caller, name: str, kind: str, attempt: Attempt, is_async: bool, group: object = None
    ) -> int:
        self._followed.append(it := _Followed(attempt, caller, name, kind, is_async, group))
        caller.process.last_called = kind
        self._unsure.append(it)
        if caller.process.has_lost_its_locks:
            attempt.cut_off, attempt.may_be_lost = attempt.entered, True
        return len(self._followed) - 1

    def attempt(self, caller: Caller, says: str, key: str, given: Any, cost: Mapping[str, float]) -> Attempt:
        moment = self.world.tell(caller.process.name, says)
        is_own = caller.thread == caller.number
        return Attempt(
            caller.job, moment, key, given, cost, in_the_callers_thread=is_own, clock=self.world.now
        )

    def confirm(self, job: Job, group: object = None) -> None:
        """Its worker has gone on, so it has stored what these came to."""
        self._unsure = [
            it
            for it in self._unsure
            if not (it.attempt.job is job and it.attempt.how and group in (None, it.group))
        ]

    def expose(self, job: Job, thread: int | None = None) -> None:
        """That job's coroutines may be lost if it is interrupted in `thread`, and what is unfinished there.

        With no thread its loop has ended, which cuts only those that are still running.
        """
        for it in (it for it in self._unsure if it.attempt.job is job):
            is_unfinished = it.caller.thread == thread and it.attempt.how in ("", "raised")
            is_awaited = it.is_async and (thread is not None or not it.attempt.how)
            it.attempt.may_be_lost |= is_unfinished or is_awaited

    def cut_off(self, process: Process) -> None:
        for it in self._unsure:
            if it.caller.process is process:
                it.attempt.cut_off = min(it.attempt.cut_off, len(self.world.story))
                it.attempt.may_be_lost = True

    def rested(self, process: Process) -> None:
        self._unsure = [it for it in self._unsure if it.caller.process is not process or not it.attempt.how]

    def on_loop_ended(self, caller: Caller) -> None:
        self.expose(caller.job)

    def on_acted(self, caller: Caller, number: int) -> None:
        self._followed[number].attempt.acted, caller.process.last_called = True, self._followed[number].kind
        self.world.tell(caller.process.name, f"{self._followed[number].name} acts")

    def on_left(self, caller: Caller, number: int, how: Any) -> None:
        it = self._followed[number]
        caller.process.last_called = it.kind
        it.attempt.left, it.attempt.how = self.world.tell(caller.process.name, f"{it.name} ends", how), how

    def truth_about(self, call: Call) -> bool | None:
        """Whether it happened. Nobody can tell while a worker that has lost its locks may yet make it."""
        return True if call.has_acted else None if self.world.has_strays else False

    def probe(self, caller: Caller, call: Call, key: str, given: Any, value: object) -> object:
        call.probed.append(attempt := self.attempt(caller, f"probes {call.name}", key, given, {}))
        attempt.cut_off = attempt.entered if caller.process.has_lost_its_locks else NEVER
        happened = self.truth_about(call)
        if happened is None or self.random.random() < 0.25:
            return self.random.choice((None, "raise"))
        call.rulings.append(Verdict(attempt.entered, happened, seen=value if happened else None))
        return (value,) if happened else False
