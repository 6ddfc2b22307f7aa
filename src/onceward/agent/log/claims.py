"""Takes each piece of a run's work through the authority: permit, preflight, claim, report and commit.

Work is done on lanes, which are the subject's nodes. A lane has one ticket, so it runs one effect at a time.
"""

import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from onceward.agent.log import overdue
from onceward.agent.log.notes import UNMETERED, Unmetered
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.authority.reports import Call, Done, Failed, Report, report_of
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.authority.state import Entry, Refusal
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.errors import Refused
from onceward.runner import stepping

MODEL_CALL = "call_provider"
_WALL_TIME = "wall_time_minutes"
_LOST = ("cas-conflict", "ticket-lost")


class Wait(Protocol):
    """A handler calls a user's functions through this, and awaits nothing else. No event loop runs it."""

    usage: dict[str, Amount]  # What the call has cost so far. It is charged if the call is given up.
    is_overdue: bool  # It has timed out, so a person may have ruled on it.

    async def before(self, function: object) -> None:
        """Go to a thread that `function` may block."""

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """What the function returns, awaited if it can be."""

    async def finish(self, returned: object) -> object:
        """With all of its lazy work done, at any depth."""

    async def sleep(self, seconds: float) -> None: ...


Handler = Callable[[Call, Wait], Coroutine[Any, Any, Report]]


class Job(NamedTuple):
    effect: Effect
    # None if it touches only the run's own log. Then it is done, with `value`, in the write that claims it.
    act: Handler | None
    value: object = None
    in_the_callers_thread: bool = False
    is_unmetered: Callable[[Report], bool] = lambda report: False
    timeout: float | None = None  # Seconds. Only a call that is not in the caller's thread can have one.
    is_clocked: bool = False  # It is charged the time that it takes, unless it reports more.

    @property
    def may_be_late(self) -> bool:
        return self.timeout is not None and self.effect.effect_class != "pure"


class Dispatch(NamedTuple):
    """A call that may be made once the write that claims it is durable."""

    attempt: Attempt
    call: Call
    job: Job

    async def act(self, wait: Wait) -> Report:
        assert self.job.act is not None
        began = time.monotonic()
        return self._charged(await self.job.act(self.call, wait), time.monotonic() - began)

    def given_up(self, usage: Mapping[str, Amount]) -> Report | None:
        """What stands for its report once it has timed out. None if its own is still wanted."""
        assert self.job.timeout is not None
        why = f"timed out after {self.job.timeout:g} s"
        if self.call.verb == "probe":
            report = Report(self.call.effect.id, "cannot-tell", "probe", error=f"the probe {why}")
        elif self.call.effect.effect_class == "pure":
            report = report_of(self.call, Failed(f"The tool {why}.", usage))
        else:
            return None
        return self._charged(report, self.job.timeout)

    def _charged(self, report: Report, seconds: float) -> Report:
        if not self.job.is_clocked:
            return report
        taken = max(1, int(seconds * 1000), report.usage.get(_WALL_TIME, 0))
        return replace(report, usage=report.usage | {_WALL_TIME: taken})

    @property
    def is_harmless_to_cut(self) -> bool:
        return self.call.effect.kind == MODEL_CALL or self.call.effect.effect_class == "pure"


Reported = tuple[Dispatch, Report]


def local_job(effect_id: str, kind: str, value: object = None) -> Job:
    return Job(Effect(effect_id, kind, effect_class="pure"), None, value)


class Claims:
    """One write's worth of claims and reports."""

    def __init__(
        self,
        run: RunTransaction,
        owner: str,
        lane_limits: Mapping[str, Amount | None],
        in_flight: set[str],
        given_up: dict[str, Refusal],
        call_owners: overdue.CallOwners,
    ):
        self.run = run
        self.dispatches: list[Dispatch] = []
        self.refusals: list[Refusal] = []
        self.in_flight = in_flight
        self.given_up = given_up  # Effects that are not tried again until the run is resumed.
        self._owner, self._call_owners, self._lane_limits = owner, call_owners, lane_limits
        # A node's budget binds the whole run only if the whole run is on that node.
        self._has_one_lane = any(limit is not None for limit in lane_limits.values())

    def record(self, dispatch: Dispatch, report: Report) -> None:
        effect, operation = dispatch.call.effect, dispatch.attempt.operation
        self.in_flight.discard(effect.id)
        step = stepping.take_step(self.run.authority, dispatch.attempt.with_reports([report]), self._owner)
        if step.result is None or step.result.code not in _LOST:
            self._follow(step, dispatch.job)
        elif (entry := self.run.entry(effect.id)) and entry.status == "completed":
            with suppress(Refused):  # Then the run has ended, or the lane's next commit takes the result up.
                self.run.begin(operation)
        if dispatch.job.is_unmetered(report):  # It is charged even if the run no longer wants the reply.
            self.run.note(Unmetered(effect.id, "the model did not report all of its usage"), log=UNMETERED)
        if effect.kind == MODEL_CALL and report.kind != "done":
            self.given_up[effect.id] = Refusal("model-error", str(report.error))

    def settle(self, effect_id: str, lane: str, job: Callable[[Entry | None], Job | None]) -> Entry | None:
        """The effect's entry, once it has a result. Until then, this starts its job if the authority allows.

        RUN-1, RUN-4.
        """
        if effect_id in self.in_flight:
            return None
        entry = self.run.entry(effect_id)
        if entry and (entry.status == "completed" or (entry.status == "failed" and entry.kind != MODEL_CALL)):
            self.run.settled[effect_id] = entry
            return entry
        if effect_id in self.given_up and entry and entry.status in ("started", "failed"):
            self.refusals.append(self.given_up[effect_id])
            return None
        if entry and overdue.is_still_running(self.run, effect_id):
            self.refusals.append(
                Refusal("effect-in-doubt", f"{entry.kind} ({effect_id}): {overdue.STILL_RUNNING}")
            )
            return None
        lane = entry.node if entry else ROOT if self._has_one_lane else lane
        try:
            if work := job(entry):
                self._claim(lane, work, entry)
        except Refused as refused:
            self.refusals.append(Refusal(refused.code, refused.detail, refused.dimension))
        return self.run.settled.get(effect_id)

    def _claim(self, lane: str, job: Job, entry: Entry | None) -> None:
        """RUN-3."""
        self._prepare(lane)
        owner = self._call_owners.of(job.effect.id) if job.may_be_late else self._owner
        step = self.run.begin(Operation("perform", node=lane, effects=[job.effect]), owner)
        if step.calls and entry and entry.kind == MODEL_CALL and entry.status == "started":
            self.run.note(Unmetered(job.effect.id, "an attempt never reported its usage"), log=UNMETERED)
        if self._lane_limits.get(_WALL_TIME) is not None and job.act:
            job = job._replace(is_clocked=True)
        self._follow(step, job)

    def _prepare(self, lane: str) -> None:
        """Bring a lane to `started`, from nothing or from a failure. Raises `Refused`."""
        if lane not in self.run.subject.nodes:
            self.run.begin(Operation("add-nodes", nodes={lane: self._lane_limits}))
        if self.run.clear_failure(lane) == "pending":
            self.run.begin(Operation("start", node=lane))

    def _follow(self, step: AttemptStep, job: Job) -> None:
        effect_id = job.effect.id
        if step.attempt is not None:
            dispatch = Dispatch(step.attempt, step.calls[0], job)
            if dispatch.call.verb == "compensate":  # A tool that fails for certain has changed nothing.
                self.record(dispatch, report_of(dispatch.call, None))
            elif job.act is None:
                self.record(dispatch, report_of(dispatch.call, Done(job.value, {})))
            else:
                if job.may_be_late and dispatch.call.verb == "execute":
                    overdue.note_start(self.run, effect_id, step.attempt.fence, self._owner)
                self.in_flight.add(effect_id)
                self.dispatches.append(dispatch)
            return
        assert step.result is not None
        entry = step.change.entries.get(effect_id) if step.change else None
        if entry and entry.status == "completed":
            self.run.settled[effect_id] = entry
        elif step.result.code and not step.result.operation_receipt:
            self.given_up[effect_id] = Refusal(step.result.code, step.result.detail or "")
