"""The person who looks after the runs. They tell the truth, but take short cuts and repeat themselves."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from onceward.agent.outcomes import CallStatus, Outcome
from onceward.model.promises.ledger import NEVER, Call, Command, Job, Look, Order, Run, Verdict
from onceward.model.promises.prompts import reason_against
from onceward.tooling.simulation.inside import agents, system
from onceward.tooling.simulation.inside.tools import as_given
from onceward.tooling.simulation.workloads.agent_scripts import AgentScript
from onceward.tooling.simulation.workloads.base import Workload, has_raised, is_refused
from onceward.tooling.simulation.world import Actor, Do

OPERATOR = "operator"
_RULINGS = {True: "--happened", False: "--not-happened", None: ""}


class _Typed(NamedTuple):
    method: str
    call: CallStatus
    options: Mapping[str, Any]


def calls_with_id(run: Run, call_id: str) -> list[Call]:
    """The latest first. Of two in one reply that have the same id, the second is renamed."""
    found = []
    for turn in run.turns:
        found += [it for it in turn.calls if it.id == call_id][:1]
        found += [it for it in turn.calls if call_id.startswith(f"{it.id}_")][1:]
    return found[::-1]


class Operator:
    def __init__(self, workload: Workload, who: str, denies: Callable[[Call], bool], script: AgentScript):
        self._workload, self._who, self._denies = workload, who, denies
        self._postscript = '"\n' * (script.signal_padding // 2)  # Of each signal.
        self._gives_more = script.is_given_more
        self._ledger, self._random = workload.ledger, workload.random
        # A command opens the store each time.
        self._is_a_command = who == OPERATOR and self._random.random() < 0.5
        self._busy: set[Run] = set()
        self._typed: dict[Run, list[_Typed]] = {}

    def note(self, job: Job, *, is_a_workers: bool = False) -> list[tuple[Call | None, CallStatus]]:
        """Enters an outcome in the ledger. Leaves out a call that could be either of two."""
        run, outcome, found, alike = job.run, job.result, [], []
        assert run is not None
        for status in outcome.calls:
            named = calls_with_id(run, status.call_id)
            fitting = [it for it in named if it.turn and _was_open(it.turn.after, job)] or named[:1]
            if len(fitting) < 2:
                found.append((next(iter(fitting), None), status))
            else:
                alike += fitting
        calls = [(call, status.state) for call, status in found if call]
        for call in (it for it, state in calls if state == "completed"):
            call.seen_finished = min(call.seen_finished, job.ended)
        figures = outcome.used, outcome.code, outcome.text, outcome.outputs, outcome.unmetered
        run.looks.append(Look(job, outcome.state, calls, *figures, is_a_workers=is_a_workers, alike=alike))
        return found

    def look(self, run: Run, who: str = "") -> Actor:
        job = yield Do(who or self._who, "status", run, agents.operate, ("status", [run.id], {}))
        return None if has_raised(job) else (job.result, self.note(job))

    def attend(self, run: Run) -> Actor:
        """Says whether there was nothing to do."""
        if run in self._busy:
            return False
        self._busy.add(run)
        seen: tuple[Outcome, list[tuple[Call | None, CallStatus]]] | None = yield from self.look(run)
        outcome, calls = seen or (None, [])
        wanted = [it for it in calls if it[1].state == "waiting" or it[1].needs_ruling]
        if any(status.state == "waiting" for _, status in wanted) and self._workload.is_put_off(self._who):
            wanted, outcome = [], None
        for call, status in self._random.sample(wanted, self._random.choice((len(wanted), bool(wanted)))):
            yield from self._retype(run, status)
            yield from (self._answer if status.state == "waiting" else self._rule)(run, call, status)
        if outcome and outcome.code == "budget-exhausted":
            is_owed = self._gives_more and not (run.raised and run.raised.accepted < run.looks[-1].job.began)
            yield from self._double_the_limits(run) if is_owed else self.order(run, "cancel")
        yield from self._workload.search_for(self._who, run) if wanted else ()
        self._busy.remove(run)
        if self._is_a_command:
            yield Do(self._who, "close", None, system.close_everything)
        return outcome is not None and not wanted

    def order(self, run: Run, kind: Literal["cancel", "signal", "urgent"]) -> Actor:
        moment = len(self._workload.world.story)
        run.orders.append(order := Order(kind, moment, f"<signal {moment}.{len(run.orders)}>"))
        words = (
            ("cancel", [run.id], {})
            if kind == "cancel"
            else ("signal", [run.id, order.text + self._postscript], {"urgent": kind == "urgent"})
        )
        job = yield Do(self._who, kind, run, agents.operate, words)
        if not has_raised(job):
            order.accepted = job.ended
            if kind == "cancel":
                self.note(job)

    def _double_the_limits(self, run: Run) -> Actor:
        doubled = {name: 2 * it for name, it in run.limits.items()}
        run.raised = run.raised or Verdict(len(self._workload.world.story), True, seen=doubled)
        job = yield Do(self._who, "raise_limit", run, agents.operate, ("raise_limit", [run.id], doubled))
        if is_refused(job) or not has_raised(job):  # It is refused if an earlier try has landed.
            run.raised.accepted = min(run.raised.accepted, job.ended)

    def _answer(self, run: Run, call: Call | None, status: CallStatus) -> Actor:
        if call is None:
            return
        try:
            seen = as_given(status.arguments)
        except (KeyError, TypeError):  # Its defaults were not filled in.
            seen = status.arguments
        is_yes = not self._denies(call)
        typed = _Typed(
            "approve" if is_yes else "deny", status, {} if is_yes else {"reason": reason_against(call)}
        )
        verdict = Verdict(
            len(self._workload.world.story), is_yes, seen=seen, is_of_a_repeat=bool(status.repeats)
        )
        yield from self._give(run, typed, call.answers, verdict)

    def _rule(self, run: Run, call: Call | None, status: CallStatus) -> Actor:
        """A call that is not in the script is a `remember`, which may be made again."""
        if (happened := self._workload.truth_about(call) if call else False) is None:
            return
        result = call.result if call and happened and self._random.random() < 0.8 else None
        value = json.loads(result) if result in ("0", "false", "[]") else result
        verdict = Verdict(len(self._workload.world.story), happened, seen=result)
        typed = _Typed("resolve", status, {"happened": happened, "value": value})
        yield from self._give(run, typed, call.rulings if call else [], verdict)
        if call and happened:
            call.seen_finished = min(call.seen_finished, verdict.accepted)

    def _give(self, run: Run, typed: _Typed, verdicts: list[Verdict], verdict: Verdict) -> Actor:
        verdicts.append(verdict)
        # A short form is meant for whatever is open when it is typed, so it is used only when that is sure.
        is_sure = not (
            self._ledger.was_disturbed(run.looks[-1].job.began) or len(self._workload.world.running)
        )
        name = self._random.choice((None, typed.call.call_id, typed.call.id)) if is_sure else typed.call.id
        job = yield from self._type(run, typed, name, typed.method, typed.call)
        if is_refused(job) and name != typed.call.id:
            job = yield from self._type(run, typed, typed.call.id, typed.method, typed.call)
        if is_refused(job):
            verdicts.remove(verdict)
        elif not has_raised(job):
            verdict.accepted = job.ended
            self._typed.setdefault(run, []).append(typed)
            self._workload.world.come_to("answered", self._workload.world.process(self._who))

    def _retype(self, run: Run, open_now: CallStatus) -> Actor:
        """The last command that could be taken for this call, in each of its forms."""
        is_a_ruling = open_now.state != "waiting"
        earlier = [it for it in self._typed.get(run, ()) if (it.method == "resolve") == is_a_ruling]
        for typed in earlier[-1:] if self._random.random() < 0.6 else ():
            for name in (None, typed.call.call_id, typed.call.id):
                yield from self._type(
                    run, typed, name, f"{typed.method}, again", None if is_a_ruling else typed.call
                )
            if not is_a_ruling:
                other = _Typed("deny" if typed.method == "approve" else "approve", typed.call, {})
                yield from self._type(run, other, typed.call.id, f"{other.method}, against an answer", None)

    def _type(self, run: Run, typed: _Typed, name: str | None, what: str, meant: CallStatus | None) -> Actor:
        says = " ".join(filter(None, (what, name, _RULINGS[typed.options.get("happened")])))
        job = yield Do(self._who, says, run, agents.operate, (typed.method, [run.id, name], typed.options))
        field = "call_id" if typed.method == "resolve" else "id"
        took = None if has_raised(job) else getattr(job.result, field)
        self._ledger.commands.append(Command(job, what, meant and getattr(meant, field), took))
        return job


def _was_open(next_turn: Any, job: Job) -> bool:
    return min((it.entered for it in next_turn.askings), default=NEVER) > job.began if next_turn else True
