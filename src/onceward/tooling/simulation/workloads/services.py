"""Two agents share a store. Their runs are submitted or streamed, and only servers resume them."""

from collections.abc import Sequence
from random import Random
from typing import Any, Literal

from attrs import frozen

from onceward.agent.outcomes import Outcome
from onceward.model.promises.ledger import NEVER, Call, Job, Look, Run, Service, Shift, Stream, Verdict
from onceward.tooling.simulation.drawing import Author, Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import agents, services
from onceward.tooling.simulation.inside.services import (
    ASYNC,
    CLASSES,
    GATED,
    SLOW,
    TIMED,
    TOOLS,
    TWIN,
    Script,
    Served,
)
from onceward.tooling.simulation.inside.work import Conduct, Part
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised
from onceward.tooling.simulation.world import Actor, Caller, Do, World

Mishap = Literal["retry", "other-text", "error", "charged-error"]
_MISHAPS: tuple[Mishap, ...] = ("retry", "other-text", "error")
_CONDUCTS: tuple[Conduct, ...] = ("succeed", "succeed", "refuse", "raise", "act-and-raise")
_WEB = "web"
_GIVEN_UP = 20.0  # Seconds. By then a server would have made a fifth try.
_ON_DISK = ("sqlite", "file")
_THEMES = (
    Theme(("pay",), (("kill", "acted"),), (*_ON_DISK, "two agents"), "SERVE-1"),
    Theme(("pay",), (), (*_ON_DISK, "slow", "restarts"), "SERVE-2"),
    Theme(("wire", "send"), (), (*_ON_DISK, "slow"), "LATE-1"),
    Theme(("book", "charge", "look"), (), (*_ON_DISK, "slow")),
    Theme(("refund", "pay"), (), (*_ON_DISK, "streamed"), "STREAM-1"),
    Theme(("wire", "send", "charge", "book"), (), (*_ON_DISK, "slow again")),
    Theme(("refund",), (), (*_ON_DISK, "workflow")),
    Theme(("charge",), (), (*_ON_DISK, "slow", "raises", "calm")),
    Theme(("pay",), (), (*_ON_DISK, "outage", "fixed"), "SERVE-3"),
    Theme(("resend",), (), (*_ON_DISK, "keeps raising", "fixed")),
    Theme(("post",), (), (*_ON_DISK, "slow")),
    Theme(("look",), (), (*_ON_DISK, "slow", "fixed")),
    Theme(("pay",), (), (*_ON_DISK, "twins", "fixed")),
    Theme(("refund",), (), (*_ON_DISK, "workflow", "fixed")),
)
_WEIGHTS: dict[Kind, int] = {"kill": 4, "store-busy": 3, "write-unknown": 3, "stall": 1, "disconnect": 3}


@frozen
class RunScript:
    account: str = "ours"
    tool: Literal["pay", "refund", "wire", "send", "charge", "book", "look", "resend", "post"] = "pay"
    attempts: tuple[Conduct, ...] = ()  # After these, it succeeds.
    slow: tuple[int, ...] = ()  # Which attempts are, from 0.
    is_streamed: bool = False
    mishaps: tuple[Mishap, ...] = ()  # Of its model, one for each time that it is asked.


@frozen
class ServiceScript(Episode):
    runs: tuple[RunScript, ...] = ()
    is_a_workflow: bool = False  # They are the branches of one run, which a person approves one at a time.
    has_a_spare_server: bool = False
    restarts: bool = False  # The first server to enter a tool is told to stop.
    is_redeployed: bool = False  # The servers' agents have a tool more than the runs began with.


def _draw_script(random: Random, values: Values, theme: Theme) -> ServiceScript:
    author = Author(random, values, theme)

    def run(account: str, tools: Sequence[Any], *sure: str) -> RunScript:
        is_streamed = "streamed" in sure or author.chance(0.2)
        mishaps = random.sample(_MISHAPS, random.randint(1, 2) if is_streamed else author.chance(0.2))
        attempts = [random.choice(_CONDUCTS) for _ in range(2)]
        slow = [it for it in range(2) if ("slow" in sure and not it) or author.chance(0.3)]
        if "raises" in sure:
            attempts[0] = random.choice(("raise", "act-and-raise"))
        if "slow again" in sure:
            attempts, slow = ["raise", random.choice(("succeed", "act-and-raise"))], [*slow, 1]
        if "keeps raising" in sure:
            attempts, slow = ["act-and-raise"] * 3, []
        return RunScript(account, random.choice(tools), (*attempts,), (*slow,), is_streamed, (*mishaps,))

    runs = [run("ours", theme.among, *theme.features)]
    if author.has("outage"):
        runs = [RunScript(mishaps=_MISHAPS[-1:] * it) for it in (1, 2, 3)]
        runs.append(RunScript(mishaps=("charged-error",) * 9))
    elif author.has("twins"):
        runs += [run(it, theme.among) for it in (TWIN, "ours", TWIN)]
    elif author.has("workflow") and theme.is_fixed:
        runs = [RunScript(tool="refund")] * 2
    elif author.has("workflow"):
        runs.append(run("ours", theme.among))
    elif author.has("two agents", 0.3):
        runs.append(run("theirs" if author.chance(0.8) else "ours", TOOLS))
    reach: dict[Point, int] = {"writing": 8, "written": 8, "read": 80, "model": 5, "calling": 2, "acted": 2}
    setting = draw_setting(random, theme, Chances(_WEIGHTS, reach, [it.tool for it in runs], 2))
    return ServiceScript(
        **setting,
        runs=tuple(runs),
        is_a_workflow=author.has("workflow")
        or (len(runs) > 1 and not (theme.hard_case or author.has("twins")) and author.chance(0.3)),
        has_a_spare_server=author.has("a spare server", 0.3),
        restarts=author.has("restarts", 0.2),
        is_redeployed=len(runs) == 1 and author.chance(0.4),
    )


class Services(Workload):
    """Each run, or each branch of one, has one call. Then its model answers with what it was told of that."""

    name, layer, script_type, themes, cycles = "services", "agent", ServiceScript, _THEMES, 1
    draw = staticmethod(_draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, ServiceScript)
        self._script = world.episode
        self._services: dict[str, tuple[Service, RunScript]] = {}
        self.customers, self._first_to_enter = len(self._script.runs), list[Job]()
        names = [f"r{it + 1}" for it in range(len(self._script.runs))]
        self._branches = tuple(names) if self._script.is_a_workflow else ()
        for name, it in zip(names, self._script.runs, strict=True):
            if not (self._branches and self.ledger.runs):
                self.ledger.runs.append(Run(name))
            run, effect_class, title = (
                self.ledger.runs[-1],
                CLASSES.get(it.tool, "irreversible"),
                f"{it.tool} of {name}",
            )
            call = Call(
                title, run, 0, it.tool, effect_class, name, f"{title} is done", has_a_timeout=it.tool in TIMED
            )
            run.calls.append(call)
            self.ledger.services.append(service := Service(call, "ours" if self._branches else it.account))
            self._services[name] = service, it

    def actors(self) -> Sequence[Actor]:
        accounts = [*dict.fromkeys(it.agent for it in self.ledger.services)]
        accounts += accounts[: self._script.has_a_spare_server]
        servers = [self._server(f"server {at}", it) for at, it in enumerate(accounts, 1)]
        return [*(self._customer(*it) for it in self._services.values()), *servers]

    def _server(self, who: str, account: str) -> Actor:
        served = Served(account, self._branches, self._script.is_redeployed)
        has_twins = any(it.agent == TWIN for it in self.ledger.services)
        return self.server(who, services.serve, lambda: (served, [Served("ours"), Served(TWIN)] * has_twins))

    def _customer(self, service: Service, script: RunScript) -> Actor:
        run, is_streamed = service.call.run, script.is_streamed and not self._branches
        for pause in self.persisting(_WEB):
            yield pause
            start = services.stream if is_streamed else services.submit
            job = yield Do(
                _WEB,
                f"{start.__name__} {run.id}",
                run,
                start,
                (Served(service.agent, self._branches), run.id),
            )
            if job.result and not has_raised(job):
                if is_streamed:
                    self.ledger.streams.append(Stream(job, service, job.result))
                break
        if "charged-error" in script.mishaps:
            yield _GIVEN_UP
        for pause in () if "charged-error" in script.mishaps else self.persisting("its server"):
            yield max(pause, 0.15)
            if (outcome := (yield from self._look(_WEB, service))) and outcome.state == "completed":
                break
            if outcome:
                yield from self._attend(service.call, outcome)
        yield SLOW * (service.call.effect_class == "pure")  # One that was given up may still be running.
        self.customers -= 1

    def _look(self, who: str, service: Service) -> Actor:
        call = service.call
        job = yield Do(who, f"status {call.run.id}", call.run, agents.operate, ("status", [call.run.id], {}))
        if not isinstance(it := job.result, Outcome):
            return None
        unknown = [(self._services[each.arguments["of"]][0].call, "unknown") for each in it.unknown]
        text = " ".join(sorted(it.outputs.values())) if self._branches else it.text
        call.run.looks.append(Look(job, it.state, unknown, it.used, text=text))
        return it

    def _attend(self, call: Call, outcome: Outcome) -> Actor:
        """The operator is hasty: a call that has yet to act is taken not to have happened."""
        run, moment = call.run, len(self.world.story)
        options: dict[str, Any] = {}
        waiting, unknown = (
            [it for it in calls if it.arguments["of"] == call.arguments]
            for calls in (outcome.waiting, outcome.unknown)
        )
        if waiting and all(it.attempts for it in run.calls[: run.calls.index(call)]):
            verb, meant = "approve", waiting[0]
            call.answers.append(verdict := Verdict(moment, True, seen=(call.arguments, "")))
        elif unknown and (unknown[0].needs_ruling or call.tool == "resend" or self.random.random() < 0.3):
            verb, meant = "resolve", unknown[0]
            options = {"happened": call.has_acted, "value": call.result if call.has_acted else None}
            call.rulings.append(verdict := Verdict(moment, call.has_acted))
        else:
            return
        job = yield Do(_WEB, f"{verb} {run.id}", run, agents.operate, (verb, [run.id, meant.id], options))
        verdict.accepted = NEVER if has_raised(job) else job.ended
        if verb == "resolve" and verdict.is_yes:
            call.seen_finished = min(call.seen_finished, verdict.accepted)

    def look_back(self) -> Actor:
        for service in (
            it for it, script in self._services.values() if "charged-error" not in script.mishaps
        ):
            if (yield from self._look(AUDITOR, service)):
                service.call.run.last_look = service.call.run.looks[-1]

    def read_everything(self) -> Actor:
        return (yield from self.statuses())

    def describe(self, result: Any) -> str:
        if isinstance(result, list):
            return " ".join(kind for kind, _ in result)
        return result if isinstance(result, str) else getattr(result, "state", "")

    def on_is_to_stop(self, caller: Caller) -> bool:
        if is_told := not self.customers or (self._script.restarts and caller.job in self._first_to_enter):
            self.ledger.shifts.append(
                Shift(caller.job, self.world.tell(caller.process.name, "is told to stop"))
            )
        return is_told

    def on_asked(self, caller: Caller, account: str, name: str, told: str | None) -> Script:
        service, script = self._services[name]
        mishap = [*script.mishaps[len(service.askings) :], None][0]
        text = f"{name} takes a moment." if told is None else f"{name} was told: {told}"
        asking = self.attempt(caller, f"asks the model of {name}: {mishap or 'reply'}", "", text, {})
        asking.mishap, tokens = mishap or "", int(mishap == "charged-error")
        asking.cost = {"tokens": tokens}
        service.askings.append(asking)
        service.done_as.append((asking.entered, account, service.call.run.id))
        if told is not None:
            service.call.seen_finished = min(service.call.seen_finished, asking.entered)
        pieces: list[str | None] = [text[:4], text[4:9]]
        wrong: list[str | None] = ["Never ", "mind."]
        pieces = [*wrong, None, *pieces] if mishap == "retry" else wrong if mishap else pieces
        number = self.follow(caller, f"the model of {name}", "model", asking, is_async=True)
        has_failed = mishap in ("error", "charged-error")
        return Script(
            number, pieces, None if has_failed else text, script.tool if told is None else None, tokens
        )

    def on_entered(self, caller: Caller, account: str, deps: str, name: str, key: str) -> Part:
        service, script = self._services[name]
        call, tries = service.call, len(service.call.attempts)
        may_be_dropped = call.effect_class == "pure" and (self._script.faults or self._script.restarts)
        cost = {"tokens": 0 if may_be_dropped else self.random.randint(1, 50)}
        call.attempts.append(attempt := self.attempt(caller, f"enters {call.name}", key, (name, ""), cost))
        attempt.needs_approval = call.tool in GATED
        is_its_own = account == services.account_of(service.agent)
        service.done_as.append((attempt.entered, service.agent if is_its_own else account, deps))
        self._first_to_enter = self._first_to_enter or [caller.job]
        number = self.follow(caller, call.name, call.tool, attempt, is_async=call.tool in ASYNC)
        conduct = [*script.attempts[tries:], "succeed"][0]
        result = "It is declined." if conduct == "refuse" else call.result
        return Part(number, conduct, result, cost, SLOW * (tries in script.slow))

    def on_probed(self, caller: Caller, account: str, deps: str, name: str, key: str) -> object:
        call = self._services[name][0].call
        return self.probe(caller, call, key, (name, ""), call.result)
