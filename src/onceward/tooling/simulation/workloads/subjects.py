"""Callers of `Kernel` race for the same effects, from threads and processes."""

import json
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, get_args

from attrs import frozen

from onceward.kernel.authority.results import Result
from onceward.kernel.authority.state import EffectClass
from onceward.model.promises.ledger import Call, Command, Job, Look, Order, Run, Use, Verdict
from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import subjects
from onceward.tooling.simulation.inside.subjects import LAZY, Seen
from onceward.tooling.simulation.inside.work import Conduct, Part
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised, is_refused
from onceward.tooling.simulation.world import Actor, Caller, Do, World

NODES = ("a", "b")
_UNLIMITED = dict.fromkeys(("turns", "commands"))
_STATES = {"started": "running", "planned": "not-started"}


@frozen
class EffectScript:
    id: str
    effect_class: EffectClass = "irreversible"
    payload: str = "null"  # As JSON. So is `value`.
    value: str = "null"
    attempts: tuple[Conduct, ...] = ()
    compensations: tuple[Conduct, ...] = ()
    reserve: int = 0
    is_lazy: bool = False


@frozen
class Batch:
    effects: tuple[EffectScript, ...]
    subject: int = 0
    node: int = 0
    together: bool = False


@frozen
class SubjectScript(Episode):
    """Each caller performs every batch, starting from a different one."""

    batches: tuple[Batch, ...] = ()
    callers: tuple[int, ...] = ()  # The process of each.
    name: str = ""
    padding: int = 0  # Characters before each id and payload.
    tokens: int = 0  # The limit, if any.


_FAULTS: dict[Kind, int] = {
    "kill": 10, "power-cut": 4, "stall": 4, "look": 2, "store-busy": 6, "write-unknown": 6, "disk-error": 2,
    "disk-full": 2, "tear": 2, "lose-locks": 4, "read-files": 2, "clean-owners": 2, "next-day": 1, "fork": 5,
    "reopen": 3, "cancel": 2, "interrupt": 6,
}  # fmt: skip
_FAILURES: tuple[tuple[Conduct, ...], ...] = (
    *(("refuse",), ("refuse", "refuse"), ("raise",), ("act-and-raise",), ("report-nothing",)),
    ("raise", "act-and-raise"),
)
_THEMES = (
    Theme(("irreversible",), (("kill", "acted"),), (), "ONCE-1"),
    Theme(("probeable", "idempotent-keyed"), (("kill", "calling"), ("kill", "acted")), ("trouble",)),
    Theme(("compensatable",), (), ("trouble",), "EXEC-3"),
    Theme(("irreversible",), (("store-busy", "writing"),), (), "DOUBT-1"),
    Theme(("irreversible", "pure"), (("write-unknown", "written"),)),
    Theme(("irreversible", "idempotent-keyed"), (("interrupt", "waiting"), ("look", "acted")), ("together",)),
    Theme(("irreversible", "probeable"), (("lose-locks", "calling"), ("look", "acted"))),
    Theme(("irreversible",), (("fork", "calling"), ("kill", "acted"))),
    Theme(("irreversible", "idempotent-keyed"), (("fork", "written"),), ("threads",)),
    Theme(("irreversible",), (("cancel", "calling"), ("kill", "acted")), (), "DOUBT-2"),
    Theme(("irreversible",), (("cancel", "acted"),), (), "STOP-1"),
    Theme(("irreversible",), (), ("tokens",), "COST-2"),
    Theme(("irreversible", "probeable"), (("reopen", "calling"), ("look", "acted")), ("threads",)),
)


class Subjects(Workload):
    name, layer, script_type, themes, cycles = "subjects", "authority", SubjectScript, _THEMES, 2

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, SubjectScript)
        script = self._script = world.episode
        self._pad, limits = "x" * script.padding, {"tokens": script.tokens} if script.tokens else {}
        numbers = sorted({it.subject for it in script.batches})
        self._runs = {
            it: Run(f"{self._pad[:400]}{script.name}{'sSz'[it % 3]}{it // 3}", limits) for it in numbers
        }
        self.ledger.runs += self._runs.values()
        self._calls: dict[tuple[Run, str], Call] = {}
        self._scripts: dict[Call, EffectScript] = {}
        self._work = [(self._runs[it.subject], self._arguments(it)) for it in script.batches if it.effects]
        self._made: set[Run] = set()
        self._deciding: set[Run] = set()
        self._interrupted: set[Job] = set()

    @classmethod
    def draw(cls, random: Random, values: Values, theme: Theme) -> SubjectScript:
        def has(feature: str, chance: float) -> bool:
            return feature in theme.features or random.random() < chance

        classes: list[Any] = [*theme.among * 2, random.choice(get_args(EffectClass))]
        trouble, stem, count = (
            0.6 if has("trouble", 0.15) else 0.1,
            values.name(),
            random.choice((1, 1, 2, 3)),
        )
        made = [0] * count

        def effect(subject: int) -> EffectScript:
            made[subject] += 1
            return EffectScript(
                f"{stem}{'eE'[made[subject] % 2]}{made[subject] // 2}",
                random.choice(classes),
                values.json(),
                values.json(),
                random.choice(_FAILURES) if random.random() < trouble else (),
                ("raise",) if random.random() < 0.1 else (),
                random.choice((0, 0, 0, 150)),
                random.random() < 0.1,
            )

        batches = [
            Batch(
                tuple(effect(it) for _ in range(random.randint(1, 4))),
                it,
                random.randrange(2),
                has("together", 0.35),
            )
            for it in random.choices(range(count), k=random.randint(2, 4))
        ]
        writes = sum(made) + len(batches) + 3 * count
        reach: dict[Point, int] = {
            "calling": sum(made),
            "acted": sum(made),
            "writing": writes,
            "written": writes,
        }
        reach |= {"disk": 4 * writes, "read": 2 * writes, "waiting": writes}
        calls = [effect.effect_class for it in batches for effect in it.effects]
        return SubjectScript(
            **draw_setting(random, theme, Chances(_FAULTS, reach, calls, 5)),
            batches=tuple(batches),
            callers=(1, 1, 2) if has("threads", 0.1) else random.choice(((1,), (1, 1), (1, 2), (1, 2))),
            name=stem,
            padding=values.padding(),
            tokens=random.randint(100, 400) * has("tokens", 0.1),
        )

    def _arguments(self, batch: Batch) -> dict[str, Any]:
        run, effects = self._runs[batch.subject], []
        for it in batch.effects:
            effect_id, payload = self._pad[:400] + it.id, [self._pad, json.loads(it.payload)]
            if (run, effect_id) not in self._calls:
                value = [len(self._calls), json.loads(it.value)]
                call = Call(f"effect #{len(self._calls) + 1}", run, 0, "", it.effect_class, payload, value)
                call.result, call.id, call.reserve = [value] if it.is_lazy else value, effect_id, it.reserve
                self._calls[run, effect_id], self._scripts[call] = call, it
                run.calls.append(call)
                effects.append(
                    {"id": effect_id, "kind": LAZY if it.is_lazy else "work", "payload": payload}
                    | {
                        "effect_class": it.effect_class,
                        "reserve": {"tokens": it.reserve} if it.reserve else None,
                    }
                )
        return {"node": NODES[batch.node % 2], "effects": effects, "together": batch.together}

    def actors(self) -> Sequence[Actor]:
        return [self._caller(f"caller {it}", at) for at, it in enumerate(self._script.callers)]

    def _caller(self, who: str, first: int) -> Actor:
        first *= self.random.random() < 0.6
        for run, arguments in self._work[first:] + self._work[:first]:
            for pause in self.persisting(who) if arguments["effects"] else ():
                yield pause
                if (yield from self._create(who, run)) and (yield from self._try(who, run, arguments)):
                    break

    def progress(self) -> int:
        return super().progress() + len({it.permit for it in self.ledger.uses if it.receipt})

    def _create(self, who: str, run: Run) -> Actor:
        if run not in self._made:
            nodes, limits = dict.fromkeys(NODES, _UNLIMITED), {"effect_attempts": None, **run.limits}
            if not has_raised((yield Do(who, "create", run, subjects.create, (run.id, nodes, limits)))):
                self._made.add(run)
        return run in self._made

    def _try(self, who: str, run: Run, arguments: Mapping[str, Any]) -> Actor:
        """Says whether it is over, one way or the other."""
        job, permit = yield from self._operate(who, run, "perform", arguments)
        if isinstance(job.result, Result) and job.result.operation_receipt and not job.result.code:
            yield from self._misuse(who, run, permit, arguments)
            return True
        if (seen := (yield from self._look(who, run))) is None:
            return False
        if job.result.code == "budget-exhausted":
            run.looks[-1].code = job.result.code
        node = seen.nodes[name := arguments["node"]]
        if node.phase == "interrupted":
            yield from self._decide(who, run)
        elif node.phase in ("pending", "failed") and "ambiguous_effect" not in node.causes:
            verb = "start" if node.phase == "pending" else "replan"
            job, _ = yield from self._operate(who, run, verb, {"node": name})
        return bool(seen.ending) or job.result.code == "budget-exhausted" or "ambiguous_effect" in node.causes

    def _operate(self, who: str, run: Run, name: str, arguments: Mapping[str, Any]) -> Actor:
        job = yield Do(who, f"issue_permit for {name}", run, subjects.issue, (run.id, name, arguments))
        if has_raised(job):
            return job, None
        permit = job.result
        if name == "perform" and self.random.random() < 0.15:  # A queue delivers it twice.
            self.world.start(self._use(self._anyone(), run, permit, name, arguments))
        job = yield from self._use(who, run, permit, name, arguments)
        if has_raised(job) and self.random.random() < 0.5:
            job = yield from self._use(who, run, permit, name, arguments)
        return job, permit

    def _anyone(self) -> str:
        return f"caller {self.random.choice(self._script.callers or (1,))}"

    def _use(self, who: str, run: Run, permit: str, name: str, arguments: Mapping[str, Any]) -> Actor:
        job = yield Do(who, f"run {name}", run, subjects.run, (permit, name, arguments))
        if isinstance(result := job.result, Result):
            self.confirm(job)
            values = [(self._call(run, effect_id), it) for effect_id, it in result.values.items()]
            if result.operation_receipt and not result.code:
                wanted = [it["id"] for it in arguments.get("effects", ())]
                values += [(self._call(run, it), "nothing") for it in wanted if it not in result.values]
            for call, _ in values:
                call.seen_finished = min(call.seen_finished, job.ended)
            fields = json.loads(permit)
            self.ledger.uses.append(
                Use(job, fields["permit_id"], fields["expected_revision"], result.operation_receipt, values)
            )
        return job

    def _misuse(self, who: str, run: Run, permit: str, arguments: Mapping[str, Any]) -> Actor:
        *others, last = arguments["effects"]
        changed = {**arguments, "effects": [*others, last | {"payload": [*last["payload"], 0]}]}
        what = self.random.choice(("", "", "replay", "replay", "other work", "other payload", "forgery"))
        if what == "replay":
            yield from self._use(self._anyone(), run, permit, "perform", arguments)
        elif what == "other payload":
            job = yield Do(
                who, "issue_permit, with another payload", run, subjects.issue, (run.id, "perform", changed)
            )
            self.ledger.commands.append(
                Command(job, "an id, again", None, None if has_raised(job) else "new work")
            )
        elif what:
            if what == "forgery" and (seen := (yield from self._look(who, run))):
                permit = json.dumps(
                    json.loads(permit) | {"expected_revision": seen.revision, "permit_id": "mine"}
                )
            words = (permit, "perform", arguments if what == "forgery" else changed)
            job = yield Do(who, f"run, with {what}", run, subjects.run, words)
            is_taken = (
                not has_raised(job)
                and job.result.operation_receipt
                and "mine" in permit + "mine" * (what != "forgery")
            )
            self.ledger.commands.append(
                Command(job, f"a permit, with {what}", None, "good" if is_taken else None)
            )

    def _look(self, who: str, run: Run) -> Actor:
        ids = [it.id for it in run.calls] if self.random.random() < 0.6 else None
        job = yield Do(who, "status", run, subjects.status, (run.id, ids))
        if has_raised(job):
            return None
        seen: Seen = job.result
        calls = [(self._call(run, name), _STATES.get(it[0], it[0])) for name, it in seen.effects.items()]
        # One that may be made again stays `started` while it is in doubt.
        calls = [
            (call, "open" if state == "running" and call.effect_class != "irreversible" else state)
            for call, state in calls
        ]
        values = [(call, seen.effects[call.id][1]) for call, state in calls if state == "completed"]
        self.ledger.uses.append(Use(job, "", "", None, values))
        for call, _ in values:
            call.seen_finished = min(call.seen_finished, job.ended)
        run.looks.append(Look(job, "cancelled" if seen.ending == "stop" else "open", calls, seen.used))
        return seen

    def _decide(self, who: str, run: Run) -> Actor:
        if run in self._deciding:
            return
        self._deciding.add(run)
        seen = yield from self._look(who, run)
        for call in [it for it, state in run.looks[-1].calls if state == "unknown"][:1] if seen else ():
            if (happened := self.truth_about(call)) is None:
                break
            node = next(
                it["node"]
                for each, it in self._work
                if each is run and call.id in [e["id"] for e in it["effects"]]
            )
            call.rulings.append(
                Verdict(len(self.world.story), happened, seen=call.result if happened else None)
            )
            arguments = {
                "node": node,
                "effect_id": call.id,
                "happened": happened,
                "value": call.rulings[-1].seen,
            }
            yield from self._operate(who, run, "decide", arguments)
        self._deciding.remove(run)

    def _cancel(self, run: Run) -> Actor:
        run.orders.append(order := Order("cancel", len(self.world.story)))
        job = yield Do(self._anyone(), "cancel", run, subjects.cancel, (run.id,))
        if not has_raised(job) and job.result.operation_receipt:
            order.accepted = job.ended

    def look_back(self) -> Actor:
        for run in self.ledger.runs:
            if run in self._made and (yield from self._look(AUDITOR, run)):
                run.last_look = run.looks[-1]
            elif run in self._made:
                self.ledger.errors.append((len(self.world.story), "a subject that was created is refused"))

    def read_everything(self) -> Actor:
        found = []
        for run in self.ledger.runs:
            job = yield Do(AUDITOR, "status", run, subjects.status, (run.id, [it.id for it in run.calls]))
            if has_raised(job) and not (is_refused(job) and job.result.code == "subject-not-found"):
                return None
            found.append(job.result)
        return found

    def describe(self, result: Any) -> str:
        if isinstance(result, Seen):
            return ", ".join(f"{name} {it.phase}" for name, it in result.nodes.items())
        return f"{result.outcome} {result.code or ''}".strip() if isinstance(result, Result) else ""

    def disturb(self, kind: str, process: Process, thread: int) -> None:
        runs = [it.job.run for it in self.world.running.values() if it.process is process and it.job.run]
        if kind == "interrupt":  # For a `Kernel` it acts as a crash.
            self._interrupted.add(job := self.world.running[thread].job)
            self.expose(job, None)
        elif kind == "look" and runs:
            self.world.start(self._decide("operator", runs[0]))
        elif kind == "cancel" and runs:
            self.world.start(self._cancel(runs[0]))

    def _call(self, run: Run, effect_id: str) -> Call:
        if (run, effect_id) not in self._calls:
            run.calls.append(
                Call(repr(effect_id[-20:]), run, 0, "", "irreversible", None, None, is_valid=False)
            )
            self._calls[run, effect_id] = run.calls[-1]
        return self._calls[run, effect_id]

    def _enter(self, caller: Caller, effect_id: str, payload: Any, *, compensates: bool) -> Part:
        assert caller.job.run is not None
        call = self._call(caller.job.run, effect_id)
        script = self._scripts.get(call, EffectScript(""))
        attempts = call.compensations if compensates else call.attempts
        conduct = [*(script.compensations if compensates else script.attempts)[len(attempts) :], "succeed"][0]
        is_lazy = script.is_lazy and not compensates
        conduct = "act-and-raise" if is_lazy and conduct == "report-nothing" else conduct
        is_reported = conduct in ("succeed", "refuse") or is_lazy
        cost = {"tokens": self.random.randint(20, 120), "commands": 1} if is_reported else {}
        name = f"the compensation of {call.name}" if compensates else call.name
        attempts.append(attempt := self.attempt(caller, f"enters {name}", effect_id, (payload,), cost))
        if attempt.in_the_callers_thread:
            self.confirm(caller.job)
        attempt.may_be_lost = caller.job in self._interrupted
        result = "It is refused." if conduct == "refuse" else call.result[0] if is_lazy else call.result
        return Part(
            self.follow(caller, name, call.effect_class, attempt, is_async=True), conduct, result, cost
        )

    def on_entered(self, caller: Caller, effect_id: str, payload: Any) -> Part:
        return self._enter(caller, effect_id, payload, compensates=False)

    def on_compensated(self, caller: Caller, effect_id: str, payload: Any) -> Part:
        return self._enter(caller, effect_id, payload, compensates=True)

    def on_probed(self, caller: Caller, effect_id: str, payload: Any) -> object:
        assert caller.job.run is not None
        call = self._call(caller.job.run, effect_id)
        return self.probe(caller, call, effect_id, (payload,), call.result)
