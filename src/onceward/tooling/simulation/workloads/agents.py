"""Workers run agents and workflows, and an operator looks after them."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from onceward.agent.models import Message, Reply
from onceward.agent.outcomes import Outcome
from onceward.model.promises.endings import ENDED
from onceward.model.promises.ledger import Call, Command, Conversation, Run
from onceward.model.promises.prompts import refusal_of
from onceward.tooling.simulation.inside import agents
from onceward.tooling.simulation.inside.agents import Response, Setup
from onceward.tooling.simulation.inside.work import Part
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.workloads.agent_authors import OF_AGENTS, OF_WORKFLOWS, draw_script
from onceward.tooling.simulation.workloads.agent_scripts import AgentScript, RunScript
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised
from onceward.tooling.simulation.workloads.models import Models, goal_of
from onceward.tooling.simulation.workloads.operators import OPERATOR, Operator, calls_with_id
from onceward.tooling.simulation.world import Actor, Caller, Do, World

# By the version of the program.
GATED = {1: {"refund", "wire", "transfer", "restock"}, 2: {"pay", "refund", "transfer", "restock", "added"}}
_ASYNC = ("send_message", "deliver", "watch", "resend", "pack", "queue")
_SECONDS_A_CALL = 0.5  # Under a limit on time.
_MINUTE = 60


class Agents(Workload):
    name, layer, script_type, themes, cycles = "agents", "agent", AgentScript, OF_AGENTS, 1
    draw = staticmethod(draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, AgentScript)
        script = self._script = world.episode
        self._models, self._version = Models(script, self.random), 1
        self._began_in: dict[Conversation, int] = {}
        self._by_key: dict[str, Call] = {}
        who = OPERATOR if script.operator_is_apart else "worker 1"
        scripts = self._models.call_scripts
        self._operator = Operator(self, who, lambda call: scripts[call].is_denied, script)
        self.ledger.runs += map(self._run, {it.id: it for it in script.runs}.values())

    def _run(self, own: RunScript) -> Run:
        script = self._script
        named = ("parallel_calls", "concurrency", "max_turns", "max_context_tokens")
        settings = {it: getattr(script, it) for it in named} | {
            "instructions": "Be careful.",
            "memory": own.memory or None,
            "reserve_tokens": script.reserve_tokens or None,
            "milestones": [f"m{it}" for it in range(len(script.milestones) * (not script.is_a_workflow))],
        }
        limits = {name: it / 1000 / _MINUTE if "time" in name else it for name, it in script.limits.items()}
        self._models.cast(run := Run(own.id, limits, settings))
        return run

    def actors(self) -> Sequence[Actor]:
        workers = range(1, self._script.workers + 1)
        return [self._work(run, f"worker {it}") for run in self.ledger.runs for it in workers]

    def _call(self, run: Run, who: str, prompt: str | None, run_id: str) -> Actor:
        nodes = {it.name: (it.goal, [each.name for each in it.after]) for it in run.nodes}
        script, settings, limits = self._script, dict(run.settings), run.limits
        if self._version > 1 and any(it.turns for it in run.conversations):
            limits = {}  # A run keeps what it began with, whatever a deploy says. A later sub-agent need not.
            if not script.nodes:
                settings |= {"memory": settings["memory"] and "moved", "max_turns": settings["max_turns"] + 7}
        setup = Setup(settings, sorted(script.tools), limits, nodes, script.has_an_async_model, self._version)
        verb = agents.arun if self._script.is_awaited else agents.run
        job = yield Do(who, verb.__name__, run, verb, (setup, prompt, run_id))
        if isinstance(job.result, Outcome):
            self.confirm(job)
        return job

    def _resume(self, run: Run, who: str) -> Actor:
        """Says whether the run has ended."""
        prompt = None if run.looks and self.random.random() < 0.5 else goal_of("main")
        job = yield from self._call(run, who, prompt, run.id)
        if isinstance(job.result, Outcome):
            self._operator.note(job, is_a_workers=True)
        elif has_raised(job) and job.result.kind == "Refused":
            self.ledger.errors.append((job.ended, f"a worker was refused: {job.result.text}"))
        return isinstance(job.result, Outcome) and job.result.state in ENDED

    def _work(self, run: Run, who: str) -> Actor:
        for pause in self.persisting(who):
            yield pause
            if (yield from self._resume(run, who)):
                return
            if self.random.random() < 0.8:
                yield from self._operator.attend(run)

    def tidy_up(self) -> Actor:
        for run in self.ledger.runs:
            for pause in self.persisting("the operator") if run.ordered("cancel") else ():
                yield pause
                if (yield from self._operator.attend(run)):
                    break

    def look_back(self) -> Actor:
        for run in self.ledger.runs:
            yield from self._resume(run, AUDITOR)
            if (yield from self._operator.look(run, AUDITOR)):
                run.last_look = run.looks[-1]
        for run in self.ledger.runs[: self.random.random() < 0.3]:
            prompt, run_id = self.random.choice(((None, f"{run.id}?"), (goal_of("main") + " ", run.id)))
            job = yield from self._call(run, AUDITOR, prompt, run_id)
            took = None if has_raised(job) else "a run"
            self.ledger.commands.append(Command(job, "run, with another id or prompt", None, took))

    def read_everything(self) -> Actor:
        return (yield from self.statuses("store-not-found"))

    def describe(self, result: Any) -> str:
        if not isinstance(result, Outcome):
            return ""
        calls = ", ".join(f"{it.tool} {it.state}" for it in result.calls)
        return " ".join(filter(None, (result.state, result.code, calls and f"({calls})")))

    def disturb(self, kind: Any, process: Process, thread: int) -> None:
        run = self.world.run_in(process) or next(iter(self.ledger.runs), None)
        if kind == "interrupt":
            self.expose(self.world.running[thread].job, thread)
        elif kind == "deploy":
            self._version = 2
        elif run and kind == "peer":
            self.world.start(self._resume(run, "worker 2"))
        elif run and kind == "look":
            self.world.start(self._operator.attend(run))
        elif run and kind in ("cancel", "signal", "urgent"):
            self.world.start(self._operator.order(run, kind))

    def on_left(self, caller: Caller, number: int, how: Any) -> None:
        super().on_left(caller, number, how)
        followed = self._followed[number]
        followed.attempt.may_be_lost |= how == "cut" and followed.kind in ("model", "watch")

    def on_asked(self, caller: Caller, messages: list[Message], offered: list[str], key: str) -> Response:
        run, models = caller.run, self._models
        turn = models.turn_for(run, messages, offered, len(self.world.story))
        speaker, reply, mishaps = turn.conversation, models.replies[turn], models.turn_scripts[turn].mishaps
        self._began_in.setdefault(speaker, self._version)
        mishap = mishaps[len(turn.askings)] if len(turn.askings) < len(mishaps) else ""
        if mishap == "overflow" and turn.before and turn.before.kind == "recall":
            # Compaction might keep only the notes, and this model finds its place by its replies.
            mishap = ""
        if mishap == "empty":
            is_first = turn.kind == "calls" and not (turn.before and models.replies[turn.before].truncated)
            mishap, reply = ("empty", Reply(tokens=reply.tokens)) if is_first else ("", reply)
        elif mishap:
            reply = Reply(tokens={"error": 0, "overflow": 0, "billed-error": 37}.get(mishap))
        for call in turn.before.calls if turn.before else ():
            call.seen_finished = min(call.seen_finished, len(self.world.story))
        name = f"the model of {speaker.name}"
        says = f"asks {name}: {mishap or ', '.join(it.name for it in turn.calls) or turn.kind}"
        asking = self.attempt(caller, says, key, messages, {"tokens": reply.tokens or 0})
        turn.askings.append(asking := evolve(asking, offered=offered, mishap=mishap))
        self.confirm(caller.job, speaker)
        number = self.follow(caller, name, "model", asking, self._script.has_an_async_model, speaker)
        return Response(
            number, reply, "" if mishap == "empty" else mishap or "fatal" * (turn.kind == "fatal")
        )

    def _call_of(self, run: Run, tool: str, given: Any, key: str, call_id: str) -> Call:
        known = self._by_key.get(key)
        found = [it for it in calls_with_id(run, call_id) if it.tool == tool]
        call = known if known in found and known and known.arguments == given[0] else next(iter(found), None)
        if call is None:
            call = Call(tool, run, 0, tool, "irreversible", given[0], "", is_valid=False)
            run.calls.append(call)
        self._by_key.setdefault(key, call)
        return call

    def on_entered(self, caller: Caller, tool: str, given: Any, key: str, call_id: str) -> Part:
        run, random = caller.run, self.random
        call = self._call_of(run, tool, given, key, call_id)
        script = self._models.call_scripts.get(call)
        conduct = [*(script.attempts if script else ())[len(call.attempts) :], "succeed"][0]
        conduct = "report-nothing" if tool == "audited" and conduct != "succeed" else conduct
        seconds = _SECONDS_A_CALL * ("wall_time_minutes" in run.limits)
        cost: dict[str, float] = {"tokens": random.randint(0, 50), "commands": 1}
        cost |= {"wall_time_minutes": seconds / _MINUTE} if seconds and conduct != "trespass" else {}
        attempt = self.attempt(caller, f"enters {call.name}", key, given, cost)
        began_in = self._began_in[call.turn.conversation] if call.turn else self._version
        attempt.needs_approval = tool in GATED[self._version] | GATED[began_in] and not (
            call.may_be_resent and call.attempts
        )
        attempt.in_the_callers_thread |= tool in _ASYNC or self._script.is_awaited
        call.attempts.append(attempt)
        number = self.follow(
            caller, call.name, tool, attempt, tool in _ASYNC, call.turn and call.turn.conversation
        )
        result = refusal_of(call) if conduct == "refuse" else self._models.returns.get(call, "")
        return Part(number, conduct, result, cost, seconds)

    def on_probed(self, caller: Caller, tool: str, given: Any, key: str, call_id: str) -> object:
        call = self._call_of(caller.run, tool, given, key, call_id)
        return self.probe(caller, call, key, given, call.result)

    def on_judged(self, caller: Caller, name: str, answer: str) -> bool | str | None:
        """None has the milestone raise."""
        run = caller.run
        if self.random.random() < 0.2:
            return None
        seen = list(dict.fromkeys([it for _, judge, it, _ in run.judged if judge == name] + [answer]))
        passes = seen.index(answer) >= self._script.milestones[run.settings["milestones"].index(name)]
        moment = self.world.tell(caller.process.name, f"asks the milestone {name}", "passed" * passes)
        run.judged.append((moment, name, answer, passes))
        return passes or self.random.choice((False, "It lacks a date."))


class Workflows(Agents):
    name, themes, cycles = "workflows", OF_WORKFLOWS, 2
