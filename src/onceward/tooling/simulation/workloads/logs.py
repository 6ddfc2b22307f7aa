"""Writers and readers use a backend directly, and so fill its logs past every threshold."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from attrs import frozen

from onceward.model.promises.ledger import NEVER, Access, Damage, Job, Owner
from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Harm, Kind, Point
from onceward.tooling.simulation.inside import logs
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised
from onceward.tooling.simulation.world import Actor, Do, World

_METHODS = {
    "append": 12, "append_in_turn": 2, "read": 3, "find": 4, "has_nothing_new": 2, "save_checkpoint": 1,
    "load_checkpoint": 1, "logs": 0.3, "acquire_owner": 1, "release_owner": 0.5, "is_alive": 2,
}  # fmt: skip
_OF_OWNERS = {"append": 1, "acquire_owner": 1, "release_owner": 1.5, "is_alive": 4}
_FAULTS: dict[Kind, int] = {
    "kill": 8, "power-cut": 10, "stall": 3, "disk-error": 5, "disk-full": 5, "tear": 6, "read-files": 3,
    "clean-owners": 3, "next-day": 1, "fork": 4, "reopen": 2, "interrupt": 4,
}  # fmt: skip
_THEMES = (
    Theme(faults=(("power-cut", "written"),), hard_case="LOG-1"),
    Theme(faults=(("tear", "disk"), ("kill", "torn")), features=("damage",), hard_case="LOG-2"),
    Theme(faults=(("clean-owners", "writing"), ("kill", "written")), hard_case="LOG-3"),
    Theme(faults=(("fork", "written"),), features=("sqlite", "damage"), hard_case="LOG-4"),
    Theme(faults=(("disk-error", "sync"), *(("stall", "written"), ("kill", "sync")) * 3), features=("file",)),
    Theme(features=("preempted", "sqlite", "file")),
    Theme(features=("preempted", "memory")),
    Theme(faults=(("clean-owners", "writing"),), features=("throughout", "apart", "calm")),
    Theme(faults=(("tear", "disk"),), features=("throughout", "calm")),
    Theme(faults=(("fork", "ended"),), features=("owners", "calm")),
)
_IN_USE: tuple[Harm, ...] = ("lose-all-in-use", "lose-wal-in-use")
_KEYS = 24


@frozen
class Client:
    process: int
    calls: int
    backend: int = 0  # Which of its process's objects it uses.
    minds_owners: bool = False  # It does little else, and minds those of every process.


@frozen
class LogScript(Episode):
    clients: tuple[Client, ...] = ()
    logs: int = 1
    name: str = ""
    padding: int = 0  # Characters before each name and key, and in each record.
    keys: int = 1  # Of a record, at most.


def _draw_script(random: Random, values: Values, theme: Theme) -> LogScript:
    calls, has_threads = random.choice((25, 40, 55)), "preempted" in theme.features
    clients = [
        Client(1 if has_threads else random.randint(1, 2), calls, int(random.random() < 0.2))
        for _ in range(random.randint(2, 3))
    ]
    if "apart" in theme.features:
        clients = [Client(1, 55), Client(2, 55)]
    if "owners" in theme.features:
        calls, clients = 55, [Client(1, 70, minds_owners=True)]
    writes = calls * len(clients) // 3
    reach: dict[Point, int] = {
        "writing": writes,
        "written": writes,
        "disk": 2 * writes,
        "sync": writes,
        "read": writes // 2,
        "ended": writes,
    }
    setting = draw_setting(random, theme, Chances(_FAULTS, reach, (), 8))
    if setting["harms"] and setting["store"] == "sqlite":
        # Its rows have no checksum of their own. The digests of a subject or a run tell.
        kept = [it for it in setting["harms"] if it not in ("garble-record", "roll-back")]
        setting["harms"] = (*kept, "lose-wal-in-use")
    setting["harms"] += ("lose-all-in-use",) * bool(setting["harms"])
    return LogScript(
        **setting,
        clients=tuple(clients),
        logs=random.choice((1, 1, 2, 3)),
        name=values.name(),
        padding=values.padding(),
        keys=random.choice((1, 3, 8)),
    )


class Logs(Workload):
    name, layer, script_type, themes, cycles = "logs", "authority", LogScript, _THEMES, 2
    draw, is_audited = staticmethod(_draw_script), False

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, LogScript)
        script = self._script = world.episode
        stem = "x" * min(script.padding, 400) + script.name
        self._logs = [f"{stem}/{'lL.'[it % 3]}{it // 3}" for it in range(max(script.logs, 1))]
        self._keys = [f"{stem}{'kK%_'[it % 4]}{it // 4}" for it in range(_KEYS)]
        self._owners: dict[str, tuple[Owner, Process]] = {}
        self._serial = 0

    def actors(self) -> Sequence[Actor]:
        return [self._client(it) for it in self._script.clients]

    def _client(self, client: Client) -> Actor:
        random, lengths = self.random, dict.fromkeys(self._logs, 0)
        methods = _OF_OWNERS if client.minds_owners else _METHODS
        for method in random.choices(list(methods), list(methods.values()), k=client.calls):
            log, who = random.choice(self._logs), f"client {client.process}"
            if method.endswith(("owner", "alive")):
                yield from self._about_an_owner(who, client, method)
                continue
            # It usually knows of the last append that was acknowledged to anyone.
            lengths[log] = max(lengths[log], self._acknowledged(log) * (random.random() < 0.85))
            access = yield from self._access(
                who, client.backend, method, log, self._arguments(method, lengths[log])
            )
            if method.startswith("append") and access.answer is not True:
                read = yield from self._access(who, client.backend, "read", log, (lengths[log], 50))
                lengths[log] += len(read.answer or ()) if read.has_answered else 0

    def _acknowledged(self, log: str) -> int:
        appends = (it for it in reversed(self.ledger.accesses) if it.log == log and it.method == "append")
        return next((it.arguments[0] + 1 for it in appends if it.answer is True), 0)

    def _arguments(self, method: str, length: int) -> tuple[Any, ...]:
        random, self._serial = self.random, self._serial + 1
        data = b"%d" % self._serial + random.choice((b"", b"\0", b"\xff\n")) * self._script.padding
        keys = random.sample(self._keys, random.randint(0, min(self._script.keys, _KEYS)))
        place = random.choice((length, random.randint(0, length)))
        forms = {
            "append": (length + (random.random() < 0.03), data, keys),
            "append_in_turn": (length, data, keys),
            "read": (random.randint(0, length), random.choice((0, 1, 3, 100))),
            "find": (random.choice(self._keys), place),
            "has_nothing_new": (place, keys[:3]),
            "save_checkpoint": (data,),
        }
        return forms.get(method, ())

    def _access(self, who: str, backend: int, method: str, log: str, arguments: tuple[Any, ...]) -> Actor:
        says = f"{method} {self._logs.index(log)}" + "".join(
            f" {it}" for it in arguments if isinstance(it, int)
        )
        job = yield Do(
            who, says, None, logs.call, (backend, method, () if method == "logs" else (log, *arguments))
        )
        answer = job.result.code if has_raised(job) else job.result
        self.ledger.accesses.append(
            Access(job, method.removesuffix("_in_turn"), log, arguments, not has_raised(job), answer)
        )
        return self.ledger.accesses[-1]

    def _about_an_owner(self, who: str, client: Client, method: str) -> Actor:
        here, backend = self.world.process(who), client.backend
        holders = self.world.processes if client.minds_owners else [here]
        known = [name for name, (_, it) in self._owners.items() if method == "is_alive" or it in holders]
        if method == "acquire_owner" or not known:
            job = yield Do(here, "acquire_owner", None, logs.call, (backend, "acquire_owner", ()))
            if not has_raised(job):
                self.ledger.owners.append(owner := Owner())
                self._owners[job.result] = owner, here
                if here not in self.world.processes:
                    self.cut_off(here)
            return
        owner, holder = self._owners[
            name := self.random.choice(known[:3] if client.minds_owners else known[-4:])
        ]
        if method == "release_owner":
            owner.may_be_dead = min(owner.may_be_dead, len(self.world.story))
        job = yield Do(
            holder if method == "release_owner" else who,
            f"{method} {list(self._owners).index(name)}",
            None,
            logs.call,
            (backend, method, (name,)),
        )
        if method == "is_alive":
            owner.asked_after.append(job)
        elif not has_raised(job):
            self._note_the_end(owner)

    def disturb(self, kind: str, process: Process, thread: int) -> None:
        """A reader is the first to come upon what a writer has left."""
        if kind == "kill":
            for log in self._logs:
                self.world.start(self._access("reader", 0, "read", log, (self._acknowledged(log), 50)))

    def cut_off(self, process: Process) -> None:
        for owner in (it for it, holder in self._owners.values() if holder is process):
            self._note_the_end(owner)

    def _note_the_end(self, owner: Owner) -> None:
        owner.may_be_dead = min(owner.may_be_dead, len(self.world.story))
        if not self.world.place.prefix:  # A server notices in its own time.
            owner.is_dead = min(owner.is_dead, len(self.world.story))

    def look_back(self) -> Actor:
        if (found := (yield from self.read_everything())) is None:
            return
        self.ledger.logs = dict.fromkeys(self._logs, ()) | found[0]
        job = Job(None, len(self.world.story), NEVER)
        for (log, key, before), record in found[1].items():
            self.ledger.accesses.append(Access(job, "find", log, (key, before), True, record))

    def suffer(self, what: Harm, copy: Path, damage: Damage) -> Actor:
        """To a store that is in use: a record that it acknowledges afterwards is kept, or it is refused."""
        if what not in _IN_USE:
            return (yield from super().suffer(what, copy, damage))
        log = self._logs[0]
        length = len(self.ledger.logs.get(log, ()))
        yield from self.turn_to(copy)
        yield Do(AUDITOR, "append", None, logs.call, (0, "append", (log, length, b"before", ())))
        self.do_harm(what, copy)
        job = yield Do(AUDITOR, "append", None, logs.call, (0, "append", (log, length + 1, b"after", ())))
        damage.before, damage.after = True, None
        if job.result is True:
            self.world.stop_everything()
            yield from self.turn_to(copy)
            read = yield from self.read_everything()
            damage.after = read and b"after" in read[0].get(log, ())

    def read_everything(self) -> Actor:
        job = yield Do(AUDITOR, "read everything", None, logs.read_everything, (self._keys,))
        return None if has_raised(job) else job.result

    def describe(self, result: object) -> str:
        return f"{len(result)} found" if isinstance(result, list) else str(result) * isinstance(result, bool)
