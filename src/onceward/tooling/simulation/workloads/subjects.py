"""Callers of `Kernel` race for the same effects, from threads and processes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from onceward.kernel.authority.results import Result
from onceward.model.promises.ledger import Call, Command, Job, Look, Order, Run, Use, Verdict
from onceward.tooling.simulation.inside import subjects, system
from onceward.tooling.simulation.inside.subjects import LAZY, Seen
from onceward.tooling.simulation.inside.work import Part
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised
from onceward.tooling.simulation.workloads.subject_scripts import (
    THEMES,
    Batch,
    EffectScript,
    SubjectScript,
    draw_script,
)
from onceward.tooling.simulation.world import Actor, Caller, Do, World

Arguments = Mapping[str, Any]  # Of an operation, with those of each effect in place of the effect.
NODES = ("a", "b")
_LONGEST_ID = 400
_STATES = {"started": "open", "planned": "not-started"}
_OPERATOR = "operator"
_IDLE = ("c", "d", "e")  # Nodes for a neighbour to start.
_SLOW = 0.3  # Seconds.
_MISSING = "no value at all"


class Subjects(Workload):
    name, layer, script_type, themes, cycles = "subjects", "authority", SubjectScript, THEMES, 2
    draw = staticmethod(draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, SubjectScript)
        self._script, self._padding = world.episode, "x" * world.episode.padding
        self._runs: dict[int, Run] = {}
        self._calls: dict[tuple[Run, str], Call] = {}
        self._scripts: dict[Call, tuple[EffectScript, str]] = {}  # With its node.
        self._work = [(self._run(it.subject), self._arguments(it)) for it in self._script.batches]
        self._made: set[Run] = set()
        self._deciding: set[Run] = set()
        self._interrupted: set[Job] = set()
        self._applied = 0

    def _run(self, number: int) -> Run:
        if number not in self._runs:
            name = f"{self._padding[:_LONGEST_ID]}{self._script.name}{'sS'[number % 2]}{number // 2}"
            self._runs[number] = Run(name, {"tokens": self._script.tokens} if self._script.tokens else {})
            self.ledger.runs.append(self._runs[number])
        return self._runs[number]

    def _arguments(self, batch: Batch) -> Arguments:
        run, node, effects = self._run(batch.subject), NODES[batch.node % 2], []
        for it in batch.effects:
            if (run, effect_id := self._padding[:_LONGEST_ID] + it.id) in self._calls:
                continue
            call, value = self._call(run, effect_id), json.loads(it.value)
            call.is_valid, call.effect_class, call.reserve = True, it.effect_class, it.reserve
            call.arguments = [self._padding, json.loads(it.payload)]
            # An empty value stays as it is, since those are the ones that are taken for none.
            call.result = {"later": [0, {"it": [value]}, 0]} if it.is_lazy else value and [call.name, value]
            self._scripts[call] = it, node
            effect = {"id": effect_id, "kind": LAZY if it.is_lazy else "work", "payload": call.arguments}
            effects.append(effect | {"effect_class": it.effect_class, "reserve": {"tokens": it.reserve}})
        return {"node": node, "effects": effects, "together": batch.together}

    def _call(self, run: Run, effect_id: str) -> Call:
        if (run, effect_id) not in self._calls:
            name = f"effect #{len(self._calls) + 1}"
            run.calls.append(Call(name, run, 0, "", "irreversible", None, None, id=effect_id, is_valid=False))
            self._calls[run, effect_id] = run.calls[-1]
        return self._calls[run, effect_id]

    def actors(self) -> Sequence[Actor]:
        return [self._caller(f"caller {it}", at) for at, it in enumerate(self._script.callers)]

    def progress(self) -> int:
        return super().progress() + len({it.permit for it in self.ledger.uses if it.receipt}) + self._applied

    def _caller(self, who: str, number: int) -> Actor:
        first = self.random.choice((0, number, number))
        for run, arguments in self._work[first:] + self._work[:first]:
            for pause in self.persisting(who) if arguments["effects"] else ():
                yield pause
                if (yield from self._create(who, run)) and (yield from self._perform(who, run, arguments)):
                    break

    def _anyone(self) -> str:
        return f"caller {self.random.choice(self._script.callers or (1,))}"

    def _create(self, who: str, run: Run) -> Actor:
        if run not in self._made:
            nodes = {it: {"turns": None, "commands": None} for it in (*NODES, *_IDLE)}
            words = run.id, nodes, {"effect_attempts": None, **run.limits}
            if not has_raised((yield Do(who, "create", run, subjects.create, words))):
                self._made.add(run)
        return run in self._made

    def _perform(self, who: str, run: Run, arguments: Arguments) -> Actor:
        """Or else does what stands in the way. Says whether it is over, one way or the other."""
        if self._script.is_shuffled:
            effects = arguments["effects"]
            arguments = {**arguments, "effects": self.random.sample(effects, len(effects))}
        job, permit = yield from self._operate(who, run, "perform", arguments)
        if isinstance(job.result, Result) and not job.result.code:
            yield from self._misuse(who, run, permit, arguments) if permit else ()
            return True
        if (seen := (yield from self._look(who, run, job.result.code))) is None:
            return False
        node = seen.nodes[name := arguments["node"]]
        is_beyond_repair = "ambiguous_effect" in node.causes
        if node.phase == "interrupted":
            yield from self._decide(who, run)
        elif node.phase in ("pending", "failed") and not is_beyond_repair:
            way_on = "start" if node.phase == "pending" else "replan"
            job, _ = yield from self._operate(who, run, way_on, {"node": name})
        return bool(seen.ending) or job.result.code == "budget-exhausted" or is_beyond_repair

    def _operate(self, who: str, run: Run, name: str, arguments: Arguments) -> Actor:
        if self._script.applies:
            job = yield Do(who, f"apply {name}", run, subjects.apply, (run.id, name, arguments))
            self._note(job, run, arguments, "", "")
            self._applied += isinstance(job.result, Result) and not job.result.code
            return job, None
        job = yield Do(who, f"issue_permit for {name}", run, subjects.issue, (run.id, name, arguments))
        if has_raised(job):
            return job, None
        permit = job.result
        if name == "perform" and self.random.random() < 0.15:  # A queue delivers it twice.
            self.world.start(self._use(self._anyone(), run, permit, name, arguments))
        job = yield from self._use(who, run, permit, name, arguments)
        if has_raised(job) and job.result.kind == "StoreError" and self._script.exits_on_an_error:
            yield from self._exit(who, job)
        if has_raised(job) and self.random.random() < 0.5:
            job = yield from self._use(who, run, permit, name, arguments)
        return job, permit

    def _exit(self, who: str, job: Job) -> Actor:
        """The program ends on the error. That loses nothing."""
        process = self.world.retire(who)
        if process and not has_raised((yield Do(process, "exit", None, system.join_the_threads))):
            self.confirm(job)
            self.world.kill(process)

    def _use(self, who: str, run: Run, permit: str, name: str, arguments: Arguments) -> Actor:
        fields = json.loads(permit)
        job = yield Do(
            who, f"run {name}", run, subjects.run, (self.random.choice((permit, fields)), name, arguments)
        )
        self._note(job, run, arguments, fields["permit_id"], fields["expected_revision"])
        return job

    def _note(self, job: Job, run: Run, arguments: Arguments, permit: str, revision: str) -> None:
        if isinstance(result := job.result, Result):
            self.confirm(job)
            owed = [] if result.code else [it["id"] for it in arguments.get("effects", ())]
            values = self._seen_finished(job, run, dict.fromkeys(owed, _MISSING) | result.values)
            receipt = result.operation_receipt if permit else None
            self.ledger.uses.append(Use(job, permit, revision, receipt, values))

    def _seen_finished(self, job: Job, run: Run, values: Mapping[str, Any]) -> list[tuple[Call, Any]]:
        found = [(self._call(run, effect_id), it) for effect_id, it in values.items()]
        for call, _ in found:
            call.seen_finished = min(call.seen_finished, job.ended)
        return found

    def _misuse(self, who: str, run: Run, permit: str, arguments: Arguments) -> Actor:
        """After the permit has been spent."""
        *others, last = arguments["effects"]
        changed = {**arguments, "effects": [*others, last | {"payload": [*last["payload"], 0]}]}
        match self.random.choice(("nothing", "replay", "replay", "payload", "work", "forgery")):
            case "replay":
                yield from self._use(self._anyone(), run, permit, "perform", arguments)
            case "payload":
                words = run.id, "perform", changed
                yield from self._refused(Do(who, "an id, with another payload", run, subjects.issue, words))
            case "work":
                yield from self._refused(
                    Do(who, "a permit, again", run, subjects.run, (permit, "perform", changed))
                )
            case "forgery" if seen := (yield from self._look(who, run)):
                forged = json.loads(permit) | {"expected_revision": seen.revision}
                yield from self._refused(
                    Do(who, "a forgery", run, subjects.run, (forged, "perform", arguments))
                )

    def _refused(self, wish: Do) -> Actor:
        job = yield wish
        is_refused = has_raised(job) or (isinstance(job.result, Result) and not job.result.operation_receipt)
        self.ledger.commands.append(Command(job, wish.says, None, None if is_refused else "good"))

    def _look(self, who: str, run: Run, stopped_by: str | None = None) -> Actor:
        ids = [it.id for it in run.calls] if self.random.random() < 0.6 else None
        job = yield Do(who, "status", run, subjects.status, (run.id, ids))
        if has_raised(job):
            return None
        seen: Seen = job.result
        calls = [
            (self._call(run, name), _STATES.get(it.status, it.status)) for name, it in seen.effects.items()
        ]
        values = {name: it.value for name, it in seen.effects.items() if it.status == "completed"}
        self.ledger.uses.append(Use(job, "", "", None, self._seen_finished(job, run, values)))
        run.looks.append(
            Look(job, "cancelled" if seen.ending == "stop" else "open", calls, seen.used, stopped_by)
        )
        return seen

    def _decide(self, who: str, run: Run) -> Actor:
        if run in self._deciding:
            return
        self._deciding.add(run)
        calls = run.looks[-1].calls if (yield from self._look(who, run)) else []
        for call in [it for it, state in calls if state == "unknown"][:1]:
            if (happened := self.truth_about(call)) is not None:
                value = call.result if happened else None
                call.rulings.append(Verdict(len(self.world.story), happened, seen=value))
                ruling = {"effect_id": call.id, "happened": happened, "value": value}
                yield from self._operate(who, run, "decide", {"node": self._scripts[call][1], **ruling})
        self._deciding.remove(run)
        if who == _OPERATOR:  # As a command does when it ends.
            yield Do(who, "close", None, system.close_everything)

    def _cancel(self, run: Run) -> Actor:
        run.orders.append(order := Order("cancel", len(self.world.story)))
        job = yield Do(self._anyone(), "cancel", run, subjects.cancel, (run.id,))
        if not has_raised(job):
            order.accepted = job.ended

    def look_back(self) -> Actor:
        for run in (it for it in self.ledger.runs if it in self._made):
            if (yield from self._look(AUDITOR, run)):
                run.last_look = run.looks[-1]
            else:
                self.ledger.errors.append((len(self.world.story), "a subject that was created is refused"))

    def read_everything(self) -> Actor:
        wishes = [
            Do(AUDITOR, "status", it, subjects.status, (it.id, [call.id for call in it.calls]))
            for it in self.ledger.runs
        ]
        return (yield from self.unless_refused(wishes, "subject-not-found"))

    def describe(self, result: Any) -> str:
        if isinstance(result, Seen):
            return ", ".join(f"{name} {it.phase}" for name, it in result.nodes.items())
        return f"{result.outcome} {result.code or ''}".strip() if isinstance(result, Result) else ""

    def disturb(self, kind: str, process: Process, thread: int) -> None:
        run = self.world.run_in(process)
        if kind == "interrupt":  # For a `Kernel` it acts as a crash.
            self._interrupted.add(job := self.world.running[thread].job)
            self.expose(job, thread)
        elif kind == "look" and run:
            self.world.start(self._decide(_OPERATOR, run))
        elif kind == "cancel" and run:
            self.world.start(self._cancel(run))

    def on_entered(self, caller: Caller, effect_id: str, payload: Any, compensates: bool) -> Part:
        call = self._call(caller.run, effect_id)
        script, node = self._scripts.get(call, (EffectScript(""), ""))
        attempts = call.compensations if compensates else call.attempts
        conduct = [*(script.compensations if compensates else script.attempts)[len(attempts) :], "succeed"][0]
        is_lazy = script.is_lazy and not compensates  # Then its usage is stated before it runs.
        conduct = "act-and-raise" if is_lazy and conduct == "report-nothing" else conduct
        is_reported = conduct in ("succeed", "refuse") or is_lazy
        cost = {"tokens": self.random.randint(20, 120), "commands": 1} if is_reported else {}
        name = f"the compensation of {call.name}" if compensates else call.name
        attempts.append(attempt := self.attempt(caller, f"enters {name}", effect_id, (payload,), cost))
        if attempt.in_the_callers_thread:
            self.confirm(caller.job)
        attempt.may_be_lost = caller.job in self._interrupted
        number = self.follow(caller, name, call.effect_class, attempt, is_async=True)
        if is_slow := self._script.is_hasty and not (compensates or self._script.faults):
            ruling = {"node": node, "effect_id": effect_id, "happened": False}
            words = caller.run.id, "decide", ruling
            hasty = Do(_OPERATOR, "a ruling on a run under way", caller.run, subjects.apply, words)
            self.world.start(self._refused(hasty))
        elif is_slow := self._script.has_a_neighbour and (made := len(caller.run.attempts)) <= len(_IDLE):
            self.world.start(self._operate(_OPERATOR, caller.run, "start", {"node": _IDLE[made - 1]}))
        result = json.loads(script.value) if is_lazy else call.result
        return Part(number, conduct, result, cost, _SLOW * is_slow)

    def on_probed(self, caller: Caller, effect_id: str, payload: Any) -> object:
        call = self._call(caller.run, effect_id)
        return self.probe(caller, call, effect_id, (payload,), call.result)
