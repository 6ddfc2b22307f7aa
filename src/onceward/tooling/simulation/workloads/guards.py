"""Callers of guarded functions race for the same keys, from threads, loops and processes."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from onceward.guard.operating import GuardedCall
from onceward.model.promises.ledger import Budget, Call, Command, GuardedReply, Job, Look, Run, Use, Verdict
from onceward.tooling.simulation.inside import guards
from onceward.tooling.simulation.inside.guards import (
    ASYNC,
    BUDGETED,
    CLASSES,
    GATED,
    GIVEN,
    LARGE,
    LIMITS,
    RECLASSED,
    RESERVES,
    UNSTORABLE,
    Told,
)
from onceward.tooling.simulation.inside.spellings import RESULTS
from onceward.tooling.simulation.inside.work import Part
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised
from onceward.tooling.simulation.workloads.guard_scripts import THEMES, GuardScript, KeyScript, draw_script
from onceward.tooling.simulation.world import Actor, Caller, Do, World

_OPERATOR = "operator"
_SLOW = 1.0  # Seconds.
_FINAL = ("value", "key-reused", "denied", "budget-exhausted")
_STATES = {"ready": "not-started", "denied": "skipped", "failed": "open"}


def _is_lost(call: Call, told: str | None) -> bool:
    """As it should be, since it would not come back whole."""
    is_whole = call.tool != GIVEN or RESULTS[call.arguments[1] % len(RESULTS)].is_stored
    return told == "result-not-stored" and not is_whole


class Guards(Workload):
    """In the ledger each key is a run, and each amount that it is called with is a call."""

    name, layer, script_type, themes, cycles = "guards", "authority", GuardScript, THEMES, 2
    draw = staticmethod(draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, GuardScript)
        self._script, self._version = world.episode, 1
        self._keys: dict[Run, KeyScript] = {}
        # Answers that landed.
        self._given: dict[Run, list[tuple[str, str, dict[str, Any]]]] = defaultdict(list)
        self._interrupted: set[Job] = set()
        self._contested: set[Run] = set()  # Other arguments have been tried under it while it was in doubt.
        self._requests: dict[Call, int] = {}  # The number of each one's next.
        for number, key in enumerate(self._script.keys):
            # Two functions have the same keys, and one function's differ only in their last letter's case.
            earlier = sum(it.function == key.function for it in self._script.keys[:number])
            run = Run(f"{'x' * self._script.padding}{self._script.name}{earlier // 2}{'kK'[earlier % 2]}")
            for cents in key.amounts:
                name = f"{key.function} #{number + 1} of {cents}"
                effect_class = CLASSES.get(key.function, "irreversible")
                arguments = [run.id, cents, json.loads(key.note)]
                result: object = [name, json.loads(key.value)]
                if key.function == GIVEN:
                    result = repr(RESULTS[cents % len(RESULTS)].value)
                run.calls.append(Call(name, run, 0, key.function, effect_class, arguments, result))
                self._requests[run.calls[-1]] = number + cents
            self.ledger.runs.append(run)
            self._keys[run] = key

    def actors(self) -> Sequence[Actor]:
        return [self._caller(f"caller {it}", at) for at, it in enumerate(self._script.callers)]

    def _caller(self, who: str, number: int) -> Actor:
        runs, first = self.ledger.runs, self.random.choice((0, number))
        for run in runs[first:] + runs[:first]:
            for call in self.random.sample(run.calls, len(run.calls)):
                for pause in self.persisting(who):
                    yield pause
                    if (told := (yield from self._make(who, call))) in _FINAL or _is_lost(call, told):
                        break

    def _make(self, who: str, call: Call) -> Actor:
        """Returns what the caller was told."""
        began, words = self.world.now, (call.tool, self._version, call.arguments, self._requests[call])
        self._requests[call] += 1
        job = yield Do(who, call.name, call.run, guards.call, words)
        if not isinstance(told := job.result, Told):
            return None
        self.confirm(job)
        self.ledger.guarded.append(GuardedReply(job, call, told.kind, self.world.now - began))
        if told.kind == "value":
            call.seen_finished = min(call.seen_finished, job.ended)
            self.ledger.uses.append(Use(job, "", "", None, [(call, told.detail)]))
        elif told.kind == "reconciliation-required":
            call.run.looks.append(Look(job, "open", [(call, "unknown")], {}))
            if rivals := [it for it in call.run.calls if it is not call and call.run not in self._contested]:
                self._contested.add(call.run)
                yield from self._make(who, rivals[0])
            yield from self._rule_on(call, told.detail)
        elif told.kind == "approval-required" and not self.is_put_off(_OPERATOR):
            yield from self._answer(call.run, told.detail)
        elif told.kind == "result-not-stored" and call.tool == UNSTORABLE:
            yield Do(_OPERATOR, "correct", call.run, guards.correct, (call.tool, call.arguments, call.result))
        return told.kind

    def _rule_on(self, call: Call, name: str) -> Actor:
        yield from self._repeat_old_commands(call.run)
        if (happened := self.truth_about(call)) is not None:
            ruling = Verdict(len(self.world.story), happened, seen=call.result if happened else None)
            call.rulings.append(ruling)
            result = guards.receipt(call.result) if happened else None
            yield from self._command(call.run, "resolve", name, {"happened": happened, "result": result})

    def _answer(self, run: Run, name: str) -> Actor:
        yield from self._repeat_old_commands(run)
        shown = (yield Do(_OPERATOR, "status", run, guards.operate, ("status", name, {}))).result
        if isinstance(shown, GuardedCall) and shown.state == "waiting":
            call = self._call_shown(run, shown)
            is_yes = shown.arguments["cents"] not in self._keys[run].denied
            call.answers.append(
                verdict := Verdict(len(self.world.story), is_yes, seen=shown.arguments.get("currency", "USD"))
            )
            job = yield from self._command(run, "approve" if is_yes else "deny", shown.id, {})
            verdict.accepted = verdict.accepted if has_raised(job) else job.ended
            if not has_raised(job):
                words: tuple[Any, ...] = "deny" if is_yes else "approve", shown.id, {}
                yield from self.contradict(Do(_OPERATOR, words[0], run, guards.operate, words))
            self.world.come_to("answered", self.world.process(_OPERATOR))

    def _command(self, run: Run, verb: str, name: str, options: dict[str, Any]) -> Actor:
        job = yield Do(_OPERATOR, verb, run, guards.operate, (verb, name, options))
        if not has_raised(job):
            self._given[run].append((verb, name, options))
        return job

    def _repeat_old_commands(self, run: Run) -> Actor:
        """An answer that is repeated changes nothing, and a ruling is refused."""
        for words in self._given[run][-2:]:
            job = yield Do(_OPERATOR, f"{words[0]} again", run, guards.operate, words)
            took = None if has_raised(job) or words[0] != "resolve" else "a later run"
            self.ledger.commands.append(Command(job, f"{words[0]} again", None, took))

    def _call_shown(self, run: Run, shown: GuardedCall) -> Call:
        return self._call_of(run, [shown.arguments[it] for it in ("order", "cents", "note")])

    def _call_of(self, run: Run, given: list[Any]) -> Call:
        """If no call has that amount, the first is taken to have been given it."""
        return next((it for it in run.calls if it.arguments[1] == given[1]), run.calls[0])

    def look_back(self) -> Actor:
        limits, self._version = LIMITS[self._version], 2  # Whatever has finished stays so, across a deploy.
        for call in (it for it in self.ledger.calls if it.seen_finished < len(self.world.story)):
            if (told := (yield from self._make(AUDITOR, call))) == "result-not-stored":
                told = yield from self._make(AUDITOR, call)
            if told != "value" and not _is_lost(call, told):
                self.ledger.errors.append((len(self.world.story), f"{call.name} no longer gives its result"))
        job = yield Do(AUDITOR, "status", None, guards.listed)
        for run, key in () if has_raised(job) else self._keys.items():
            for shown in (
                it for it in job.result if (it.name, it.arguments.get("order")) == (key.function, run.id)
            ):
                calls = [(self._call_shown(run, shown), _STATES.get(shown.state, shown.state))]
                run.last_look = Look(
                    Job(run, job.began, job.ended), "open", calls, defaultdict(int, shown.used)
                )
                run.looks.append(run.last_look)
        if credits := [it for it in self.ledger.calls if it.tool in BUDGETED and it.attempts]:
            job = yield Do(AUDITOR, "budget", None, guards.operate, ("budget", BUDGETED[0], {}))
            used, held = ({"tokens": 0}, {}) if has_raised(job) else (job.result.used, job.result.held)
            self.ledger.budgets += [
                Budget(credits, it, limit, used.get(it), held.get(it, 0)) for it, limit in limits.items()
            ]

    def read_everything(self) -> Actor:
        return (yield from self.unless_refused([Do(AUDITOR, "status", None, guards.listed)]))

    def describe(self, result: Any) -> str:
        return result.kind if isinstance(result, Told) else getattr(result, "state", "")

    def disturb(self, kind: str, process: Process, thread: int) -> None:
        if kind == "interrupt":
            self._interrupted.add(job := self.world.running[thread].job)
            self.expose(job, thread)
        elif kind == "deploy":
            self._version = 2

    def on_entered(self, caller: Caller, given: list[Any], currency: str, key: str) -> Part:
        call, script = self._call_of(caller.run, given), self._keys[caller.run]
        conduct = [*script.attempts[len(caller.run.attempts) :], "succeed"][0]
        acts = conduct in ("succeed", "act-and-raise")
        credited = {name: it * acts for name, it in RESERVES[self._version].items()}
        is_charged_its_reserve = call.tool in BUDGETED and self.ledger.calls.index(call) % 2
        credited |= {} if is_charged_its_reserve else {"tokens": credited["tokens"] * 4 // 5}
        cost = credited if call.tool in BUDGETED else {"tokens": self.random.randint(1, 50)}
        cost, unreported = ({}, cost) if call.tool in BUDGETED and conduct != "succeed" else (cost, {})
        attempt = self.attempt(caller, f"enters {call.name}", key, (given,), cost)
        attempt.unreported = unreported
        attempt.needs_approval = call.tool in GATED and given[1] > LARGE and self._version == 1
        attempt.may_be_lost = caller.job in self._interrupted
        attempt.default = currency
        is_afresh = all(any(it.given > each.entered for it in call.rulings) for each in call.attempts)
        if call.tool == RECLASSED and self._version > 1 and is_afresh:
            call.effect_class = "idempotent-keyed"
        call.attempts.append(attempt)
        number = self.follow(caller, call.name, call.tool, attempt, is_async=call.tool in ASYNC)
        return Part(
            number, conduct, call.result, {} if is_charged_its_reserve else cost, _SLOW * script.is_slow
        )

    def on_probed(self, caller: Caller, given: list[Any], key: str) -> object:
        call = self._call_of(caller.run, given)
        return self.probe(caller, call, key, (given,), call.result)
