"""People send messages to threads, a server picks up what is queued, and an operator looks after it."""

from collections.abc import Sequence
from random import Random
from typing import Any, Literal

from attrs import frozen

from onceward.agent.models import Message, Reply, ToolCall
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.model.promises.conversations import marks_of
from onceward.model.promises.endings import ENDED
from onceward.model.promises.ledger import NEVER, Call, Order, Run, Said, Verdict
from onceward.stores.bundles import RUN_PREFIX
from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import agents, threads
from onceward.tooling.simulation.inside.agents import HELPER, Response
from onceward.tooling.simulation.inside.threads import FREE, GATED
from onceward.tooling.simulation.inside.tools import ACCOUNT, as_given, meaning
from onceward.tooling.simulation.inside.work import Conduct, Part
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised, is_refused
from onceward.tooling.simulation.world import Actor, Caller, Do, World

ROOMY, TIGHT = 128_000, 450
_OPERATOR = "worker 2"
_WEIGHTS: dict[Kind, int] = {
    "kill": 5, "stall": 4, "store-busy": 2, "write-unknown": 2, "power-cut": 1, "lose-locks": 1, "cancel": 3,
}  # fmt: skip


@frozen
class MessageScript:
    """Its model makes at most one call, and then answers."""

    calls: Literal["", "pay", "refund", "read_result"] = ""
    order: int = 0
    thread: int = 0
    sender: int = 1  # Each sends its own in order.
    conduct: Conduct = "succeed"
    # Once it needs a person, or has ended. Its sender's next message comes before a plain erasure.
    then: Literal["", "cancel", "erase", "erase-at-once", "erase-thread", "erase-thread-at-once"] = ""
    is_spent: bool = False
    is_last: bool = False  # It is sent when all the others are done with.
    is_delegated: bool = False  # A sub-agent makes its payment.
    overflows: tuple[int, ...] = ()  # What its model bills each time that it finds a request too long.


@frozen
class ThreadScript(Episode):
    messages: tuple[MessageScript, ...] = ()
    window: int = ROOMY
    is_served: bool = False  # By `serve`, and not by a loop over the ready runs.


_OPENINGS = {
    "queue": (MessageScript("refund"), MessageScript(is_spent=True), MessageScript(sender=2)),
    "doubt": (MessageScript("pay", conduct="act-and-raise", then="cancel"), MessageScript("pay")),
    "repeat": (MessageScript("pay"), MessageScript("pay"), MessageScript("read_result")),
    "erase": (MessageScript("pay", then="erase"), MessageScript(), MessageScript("pay")),
    "withdrawn": (MessageScript("refund"), MessageScript("pay", then="cancel"), MessageScript("pay")),
    "erase-the-repeat": (MessageScript("pay"), MessageScript("pay", then="erase"), MessageScript("pay")),
    "erase-in-doubt": (MessageScript(then="erase-thread"), MessageScript("pay", conduct="act-and-raise")),
    "erase-what-was-read": (MessageScript(then="erase"), MessageScript(), MessageScript()),
    "erase-the-newest": (MessageScript("pay", then="erase-at-once"), MessageScript("pay")),
    "ruled-out": (
        MessageScript("pay", conduct="raise", then="cancel"),
        MessageScript(),
        MessageScript("pay"),
    ),
    "erase-past-a-doubt": (
        MessageScript(),
        MessageScript("pay", conduct="act-and-raise", then="cancel"),
        MessageScript(then="erase-thread-at-once"),
    ),
    "overflow": (MessageScript("pay"), MessageScript(overflows=(37,)), MessageScript("pay", overflows=(0,))),
    "delegated": (MessageScript("pay", is_delegated=True), MessageScript("pay", is_delegated=True)),
}
_THEMES = (
    Theme(faults=(("kill", "written"),), features=("queue",), hard_case="TALK-1"),
    Theme(features=("doubt",), hard_case="TALK-2"),
    Theme(features=("repeat",), hard_case="TALK-3"),
    Theme(features=("erase",), hard_case="TALK-4"),
    Theme(features=("erase-what-was-read", "calm")),
    Theme(features=("withdrawn",)),
    Theme(features=("erase-the-repeat",)),
    Theme(features=("erase-in-doubt",)),
    Theme(features=("queue", "served", "sqlite", "file")),
    Theme(features=("erase-the-newest",)),
    Theme(features=("ruled-out",)),
    Theme(features=("delegated",)),
    Theme(features=("erase-past-a-doubt", "fixed")),
    Theme(features=("overflow", "fixed")),
)


def _draw_script(random: Random, values: Values, theme: Theme) -> ThreadScript:
    messages = list(_OPENINGS[theme.features[0]])
    messages += [
        MessageScript(
            random.choice(("", "pay", "pay", "refund", "read_result")),
            order=random.randrange(2),
            thread=int(random.random() < 0.2),
            sender=random.randint(1, 2),
            conduct=random.choice(("succeed", "succeed", "succeed", "refuse", "raise", "act-and-raise")),
            then=random.choice(("", "", "", "", "cancel", "erase", "erase-at-once", "erase-thread")),
            is_spent=random.random() < 0.15,
            is_delegated=random.random() < 0.2,
        )
        for _ in range(0 if theme.is_fixed else random.randint(1, 2))
    ]
    messages.append(MessageScript(random.choice(("", "pay")), is_last=True))
    reach: dict[Point, int] = {"writing": 20, "written": 20, "read": 80, "model": 6, "calling": 2, "acted": 2}
    setting = draw_setting(random, theme, Chances(_WEIGHTS, reach, (), 3))
    window = random.choice((ROOMY, ROOMY, TIGHT))
    is_served = "served" in theme.features or (setting["store"] != "memory" and random.random() < 0.2)
    return ThreadScript(**setting, messages=tuple(messages), window=window, is_served=is_served)


class Threads(Workload):
    name, layer, script_type, themes, cycles = "threads", "agent", ThreadScript, _THEMES, 2
    draw = staticmethod(_draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, ThreadScript)
        self._window, self._is_served = world.episode.window, world.episode.is_served
        self._scripts: dict[Said, MessageScript] = {}
        for number, script in enumerate(world.episode.messages):
            run, thread = Run(f"m{number}"), f"customer{script.thread}@example.com"
            self._scripts[Said(run, thread, f"<says {number}>", f"<answers {number}>")] = script
            self.ledger.runs.append(run)
        self.ledger.said += self._scripts
        self._by_id = {it.run.id: it for it in self._scripts}
        self._done: set[Said] = set()
        self._raises = 0

    def actors(self) -> Sequence[Actor]:
        return [self._send(sender, are_last=False) for sender in (1, 2)]

    def tidy_up(self) -> Actor:
        self.customers = int(self._is_served)
        self.world.start(self.server("server", threads.serve, lambda: (self._window,)))
        yield from self._serve_all()
        for sender in (1, 2):
            yield from self._send(sender, are_last=True)
        yield from self._serve_all()
        self.customers = 0

    def _serve_all(self) -> Actor:
        for pause in self.persisting("the server"):
            yield max(pause, 0.3 * self._is_served)
            if (yield from self._serve()):
                return

    def look_back(self) -> Actor:
        for thread in dict.fromkeys(it.thread for it in self._scripts):
            job = yield Do(AUDITOR, "read a thread back", None, threads.read_back, (thread,))
            self.ledger.threads |= {} if has_raised(job) else {thread: job.result}
        marks = [[*marks_of(it), *[it.thread] * self._has_lost_its_thread(it)] for it in self._scripts]
        job = yield Do(AUDITOR, "read every log", None, threads.logs_with, (marks,))
        for said, logs in zip(self._scripts, () if has_raised(job) else job.result, strict=False):
            own = RUN_PREFIX + said.run.id
            said.copies = [it for it in logs if it != own or said.erased < NEVER]
            # A search that misses the original would miss a copy too.
            if said.askings and own not in logs and not self._may_be_gone(said):
                self.ledger.errors.append((job.ended, f"the text of {said.run.id} is not found in its log"))

    def read_everything(self) -> Actor:
        return (yield from self.statuses("erased", "store-not-found"))

    def progress(self) -> int:
        return super().progress() + len(self._done) + self._raises

    def describe(self, result: Any) -> str:
        return " ".join(filter(None, (result.state, result.code))) if isinstance(result, Outcome) else ""

    def disturb(self, kind: Any, process: Any, thread: int) -> None:
        if kind == "cancel" and (run := self.world.run_in(process)):
            self.world.start(self._cancel(self._by_id[run.id]))

    def _send(self, sender: int, *, are_last: bool) -> Actor:
        """Each message until it is taken. Only the server resumes it after that."""
        earlier = None
        for said in [
            key for key, it in self._scripts.items() if (it.sender, it.is_last) == (sender, are_last)
        ]:
            said.sent = len(self.world.story)
            for pause in self.persisting(f"sender {sender}"):
                yield pause
                job = yield from self._run(said, f"worker {sender}", said.text)
                if is_refused(job) and self._may_be_gone(said):
                    self._done.add(said)
                if said in self._done or not has_raised(job):
                    break
            if self._scripts[said].then.endswith(("cancel", "at-once")) or self.random.random() < 0.3:
                yield from self._attend(said)
            if earlier and self._scripts[earlier].then:  # By now a later run has read it.
                yield from self._attend(earlier)
            earlier = said

    def _run(self, said: Said, who: str, prompt: str | None) -> Actor:
        words = self._window, self._scripts[said].is_spent, prompt, said.run.id, prompt and said.thread
        job = yield Do(who, f"run {said.run.id}", said.run, threads.run, words)
        if isinstance(job.result, Outcome):
            self.confirm(job)
            said.taken = min(said.taken, job.ended)
            said.was_queued |= bool(job.result.behind)
        elif is_refused(job) and not self._may_be_gone(said):
            self.ledger.errors.append((job.ended, f"a worker was refused: {job.result.text}"))
        return job

    def _serve(self) -> Actor:
        """One round. Says whether all is done."""
        sent = [it for it in self._scripts if it.sent < NEVER]
        for said in sent:
            if said not in self._done:
                yield from self._attend(said)
        job = yield from self._operate(None, "ids", state="ready")
        for run_id in () if has_raised(job) or self._is_served else job.result:
            yield from self._run(self._by_id[run_id], self.random.choice(("worker 1", "worker 2")), None)
        return self._done.issuperset(sent)

    def _operate(self, said: Said | None, method: str, *arguments: object, **options: object) -> Actor:
        says = " ".join([method, *map(str, arguments)])
        return (
            yield Do(
                _OPERATOR, says, said.run if said else None, agents.operate, (method, arguments, options)
            )
        )

    def _attend(self, said: Said) -> Actor:
        job, then = (yield from self._operate(said, "status", said.run.id)), self._scripts[said].then
        if has_raised(job):
            if is_refused(job) and self._may_be_gone(said):
                self._done.add(said)
            return
        outcome: Outcome = job.result
        if then == "cancel" and outcome.state in ("waiting", "blocked", "queued"):
            yield from self._cancel(said)
            return
        for status in outcome.calls:
            yield from self._settle(said, status, job.ended)
        yield from self.search_for(_OPERATOR, said.run) if outcome.calls or outcome.behind else ()
        if outcome.code == "model-error" and not self._is_served:
            yield from self._run(said, _OPERATOR, None)
        if outcome.code == "budget-exhausted":
            self._raises += outcome.limits["tokens"] == 1
            yield from self._operate(said, "raise_limit", said.run.id, tokens=1000)
        said.used = outcome.used["tokens"] if outcome.state == "completed" else None
        if outcome.state not in ENDED or outcome.unknown or outcome.in_flight:
            return
        if not then.startswith("erase") or (yield from self._erase(said, whole="thread" in then)):
            self._done.add(said)

    def _settle(self, said: Said, status: CallStatus, seen: int) -> Actor:
        for call in (it for it in said.run.calls if it.tool == status.tool):
            moment = len(self.world.story)
            if status.state == "completed":
                call.seen_finished = min(call.seen_finished, seen)
            elif status.state == "waiting":
                shown, is_of_a_repeat = as_given(status.arguments), bool(status.repeats)
                call.answers.append(Verdict(moment, True, seen=shown, is_of_a_repeat=is_of_a_repeat))
                yield from self._operate(said, "approve", said.run.id, status.id)
            elif status.needs_ruling and (happened := self.truth_about(call)) is not None:
                call.rulings.append(ruling := Verdict(moment, happened))
                job = yield from self._operate(said, "resolve", said.run.id, status.id, happened=happened)
                ruling.accepted = NEVER if has_raised(job) else job.ended
                if happened:
                    call.seen_finished = min(call.seen_finished, ruling.accepted)

    def _cancel(self, said: Said) -> Actor:
        said.run.orders.append(order := Order("cancel", len(self.world.story)))
        if not has_raised(job := (yield from self._operate(said, "cancel", said.run.id))):
            order.accepted = job.ended

    def _erase(self, said: Said, *, whole: bool) -> Actor:
        """Says whether it is done."""
        meant = [it for it in self._scripts if it is said or (whole and it.thread == said.thread)]
        before, was_quiet = {it: it.erasing for it in meant}, self.world.is_quiet
        for it in meant:
            it.erasing = min(it.erasing, len(self.world.story))
        words = ("delete_thread", said.thread) if whole else ("delete", said.run.id)
        if not has_raised(job := (yield from self._operate(said, *words))):
            for it in meant:
                it.erased = min(it.erased, job.ended)
        elif is_refused(job) and was_quiet and self.was_alone(job):  # Then it has erased nothing.
            for it in meant:
                it.erasing = before[it]
            for it in (it for it in meant if it.askings):
                look = yield from self._operate(it, "status", it.run.id)
                if is_refused(look) and not self._may_be_gone(it):
                    self.ledger.errors.append((look.ended, f"{it.run.id} went, though that was refused"))
        return not has_raised(job)

    def _may_be_gone(self, said: Said) -> bool:
        return said.erasing < NEVER

    def _has_lost_its_thread(self, said: Said) -> bool:
        return all(it.erased < NEVER for it in self._scripts if it.thread == said.thread)

    def on_asked(self, caller: Caller, messages: list[Message], key: str) -> Response:
        latest = (it for message in reversed(messages) for it in self._scripts if it.text == message.content)
        said = self._by_id[caller.job.run.id] if caller.job.run else next(latest)
        script, name = self._scripts[said], f"the model of {said.run.id}"
        calls = [self._call_for(said, script)] if script.calls and messages[-1].content == said.text else []
        if calls and script.is_delegated and script.calls in (FREE, GATED):
            nodes = [{"node_id": "a", "agent": HELPER, "task": {"goal": said.run.id}}]
            calls = [ToolCall(f"w-{said.run.id}", "start_workflow", {"nodes": nodes})]
        overflows = script.overflows[len(said.askings) :]
        tokens = [*overflows, 1][0]
        said.askings.append(asking := self.attempt(caller, f"asks {name}", key, messages, {"tokens": tokens}))
        asking.offered = [it.name for it in calls]
        self.confirm(caller.job)
        number = self.follow(caller, name, "model", asking, False)
        return Response(
            number, Reply("" if calls else said.answer, calls, tokens), "overflow" * bool(overflows)
        )

    def on_delegated(self, caller: Caller, goal: str) -> ToolCall:
        said = self._by_id[goal]
        return self._call_for(said, self._scripts[said])

    def _call_for(self, said: Said, script: MessageScript) -> ToolCall:
        call_id, order = f"c-{said.run.id}", f"order {script.order}"
        if script.calls not in (FREE, GATED):
            return ToolCall(call_id, script.calls, {"call_id": "earlier-1"})
        if not said.run.calls:
            given: object = order, 900, *meaning({}), ACCOUNT
            mark = f"<paid for {said.run.id}>"
            name, moment, result = f"{script.calls} of {said.run.id}", len(self.world.story), mark + "." * 400
            call = Call(name, said.run, moment, script.calls, "irreversible", given, result, id=call_id)
            call.mark = mark
            said.run.calls.append(call)
        return ToolCall(call_id, script.calls, {"order": order, "cents": 900})

    def on_entered(self, caller: Caller, tool: str, given: Any, key: str, call_id: str) -> Part:
        said = self._by_id[call_id.removeprefix("c-")]
        (call,) = said.run.calls
        conduct = "succeed" if call.attempts else self._scripts[said].conduct
        call.attempts.append(attempt := self.attempt(caller, f"enters {call.name}", key, given, {}))
        attempt.needs_approval = tool == GATED
        number = self.follow(caller, call.name, tool, attempt, False)
        return Part(number, conduct, "No." if conduct == "refuse" else call.result, {})
