"""One call of a guarded function: claim it, make it, and record what came of it."""

import logging
import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from inspect import BoundArguments

from msgspec.structs import replace

from onceward.guard import claims
from onceward.guard.claims import Decision
from onceward.guard.function import Guarded, Intent
from onceward.guard.log import CallLog
from onceward.guard.store import GuardStore
from onceward.guard.ways import Outcome, Way
from onceward.kernel.authority.dimensions import Amount, parse_amounts
from onceward.kernel.authority.reports import (
    Call,
    Done,
    Failed,
    Happened,
    Report,
    report_of,
    report_of_exception,
)
from onceward.kernel.authority.state import Entry
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.digests import digest
from onceward.kernel.errors import Refused, StoreError
from onceward.runner import keeping, stepping
from onceward.runner.functions import ToolContext, ToolError
from onceward.runner.owners import IdleOwners
from onceward.stores.backend import Backend
from onceward.stores.backoff import pauses_for_a_peer

logger = logging.getLogger("onceward.guard")

Usage = Mapping[str, Amount]
_inside: ContextVar[tuple["KeyCaller", ...]] = ContextVar("onceward_guarded", default=())


class KeyCaller:
    """The methods that are not coroutines block, and `way` decides in which thread."""

    def __init__(self, intent: Intent, open_store: Callable[[], tuple[Backend, IdleOwners]], way: Way):
        self._intent, self._open_store, self._way = intent, open_store, way
        self._process, self._owner = os.getpid(), ""
        self._unrecorded: Attempt | None = None  # With its report.

    async def _probe(self, call: Call, context: ToolContext) -> Report:
        raise NotImplementedError

    async def _execute(self, call: Call, context: ToolContext) -> tuple[Outcome, Report]:
        raise NotImplementedError

    def _stored(self, entry: Entry) -> Outcome:
        raise NotImplementedError

    def _charge(self, report: Report) -> None:
        """Once it is recorded."""

    def _decide(self) -> Decision:
        return claims.decide(self._log, self._intent, self._owner)

    async def run(self) -> Outcome:
        try:
            return await self._run()
        except BaseException:
            self._wind_down()
            raise

    async def _run(self) -> Outcome:
        decision, pauses = await self._way.block(self._begin), pauses_for_a_peer()
        while True:
            match decision:
                case Refused():
                    return Outcome(error=decision)
                case Entry():
                    return self._stored(decision)
                case AttemptStep():
                    outcome = await self._make(decision)
                    decision = await self._way.block(self._record)
                    if outcome is not None:
                        return outcome
                case "wait":
                    self._refuse_to_wait_for_itself()
                    await self._way.sleep(next(pauses))
                    decision = await self._way.block(self._begin)

    def _begin(self) -> Decision:
        backend, self._owners = self._open_store()
        self._log = log = CallLog(backend, self._intent.id)
        if entry := log.completed():
            return claims.reuse(self._intent, entry) or entry
        keeping.offer_now(backend, log.log)
        self._owner = self._owners.take()
        decision = log.transact(self._decide)
        if not isinstance(decision, AttemptStep):
            self._give_back()
        return decision

    async def _make(self, step: AttemptStep) -> Outcome | None:
        """None after a probe, which only says what is to be done next."""
        assert step.attempt is not None
        (call,), log = step.calls, self._log
        key = digest(log.backend.permit_key, log.id, call.effect.id).hex()[:32]
        context, token = ToolContext(key, call_id=log.id), _inside.set((*_inside.get(), self))
        try:
            if call.verb == "probe":
                outcome, report = None, await self._probe(call, context)
            else:
                outcome, report = await self._execute(call, context)
        finally:
            _inside.reset(token)
        if os.getpid() == self._process:  # A child that the function forked has no ticket.
            self._unrecorded = step.attempt.with_reports([report])
        return outcome

    def _record(self) -> Decision:
        if (attempt := self._unrecorded) is None:
            return "wait"
        log = self._log
        step = log.transact(lambda: stepping.take_step(log.authority, attempt, self._owner))
        self._unrecorded = None
        if step.attempt is not None:
            return step
        self._give_back()
        self._charge(attempt.reports[0])
        return "wait"

    def _refuse_to_wait_for_itself(self) -> None:
        own = self._log.log, self._log.backend.permit_key
        if any(it._owner and (it._log.log, it._log.backend.permit_key) == own for it in _inside.get()):
            raise Refused("effect-in-flight", f"{self._intent.name} called itself with the same key")

    def _give_back(self) -> None:
        owner, self._owner = self._owner, ""
        self._owners.give_back(owner)

    def _wind_down(self) -> None:
        """A result keeps its ticket until it is stored. With no result, the call is left in doubt."""
        if not self._owner or os.getpid() != self._process:
            return
        if self._unrecorded:
            keeping.keep(self._log.backend, self._log.log, self._record_late, self._release)
        else:
            self._release()

    def _record_late(self) -> None:
        log, attempt = self._log, self._unrecorded
        assert attempt is not None

        def decide() -> None:
            if not stepping.has_moved_on(log.authority, attempt):
                stepping.take_the_last_step(log.authority, attempt, self._owner)

        log.reopen()
        log.transact(decide)
        self._charge(attempt.reports[0])

    def _release(self, is_stored: bool = False) -> None:
        owner, self._owner = self._owner, ""
        self._log.backend.release_owner(owner)


class Caller(KeyCaller):
    """Of a guarded function. An agent's tool that has a key has a `KeyCaller` of its own."""

    def __init__(
        self, guarded: Guarded, bound: BoundArguments, open_store: Callable[[], GuardStore], way: Way
    ):
        super().__init__(guarded.intent(bound), lambda: (open_store().backend, open_store().owners), way)
        self._guarded, self._bound, self._store = guarded, bound, open_store
        self._cost, self._results = guarded.cost(bound), guarded.results
        self._hold: Attempt | None = None

    async def _probe(self, call: Call, context: ToolContext) -> Report:
        assert self._guarded.probe is not None
        found, error = await self._way.call(self._guarded.probe, self._bound, context)
        if error is not None:
            logger.warning("the probe of %s raised", self._log.id, exc_info=error)
            return report_of_exception(call, error)
        if isinstance(found, Happened):
            return self._with_value(report_of(call, True), found.value)
        return report_of(call, found)

    async def _execute(self, call: Call, context: ToolContext) -> tuple[Outcome, Report]:
        if self._cost and (refusal := await self._way.block(self._take_a_hold, call)):
            return self._failed(call, refusal, refusal.code, {})
        value, error = outcome = await self._way.call(self._guarded.call, self._bound, context)
        if error is None:
            usage = context.usage or (self._cost.reserve if self._cost else {})
            return outcome, self._with_value(report_of(call, Done(None, usage)), value)
        if isinstance(error, ToolError):
            return self._failed(call, error, error, context.usage)
        if call.effect.effect_class == "pure":
            return outcome, report_of(call, Failed(type(error).__name__, context.usage))
        return outcome, _of_doubt(call, error, context.usage)

    def _failed(self, call: Call, error: Exception, reason: object, usage: Usage) -> tuple[Outcome, Report]:
        """That speaks for this attempt alone. An earlier one with the same key may have happened."""
        entry = self._log.subject.open[call.effect.id]
        if entry.effect_class != "idempotent-keyed" or entry.unanswered == 1:
            return Outcome(error=error), report_of(call, Failed(reason, usage))
        doubt = claims.in_doubt(self._log, entry)
        doubt.__cause__ = error
        return Outcome(error=doubt), _of_doubt(call, error, usage)

    def _with_value(self, report: Report, value: object) -> Report:
        try:
            return replace(report, value=self._results.encode(value))
        except ValueError as error:
            logger.warning(
                "the result of %s is not stored, so a repeat cannot return it: %s", self._log.id, error
            )
            return replace(report, error=str(error))

    def _take_a_hold(self, call: Call) -> Refused | StoreError | None:
        assert self._cost is not None
        try:
            self._hold = (
                self._store().budgets[self._cost.budget].hold(self._cost, f"{self._log.id}:{call.effect.id}")
            )
        except (Refused, StoreError) as error:
            return error
        return None

    def _charge(self, report: Report) -> None:
        hold, self._hold = self._hold, None
        if hold and self._cost:
            try:
                self._store().budgets[self._cost.budget].charge(hold, report)
            except StoreError as error:  # The result is stored, and must reach its caller.
                logger.warning("the reserve of %s may stay held: %s", self._log.id, error)

    def _stored(self, entry: Entry) -> Outcome:
        happened = f"{self._log.id} has happened, and will not run again, but"
        if not entry.stored:
            return Outcome(
                error=Refused("result-not-stored", f"{happened} its result was not stored: {entry.error}")
            )
        try:
            return Outcome(self._results.decode(entry.value))
        except ValueError as error:
            return Outcome(
                error=Refused(
                    "result-mismatch", f"{happened} its result is not of the declared type: {error}"
                )
            )


def _of_doubt(call: Call, error: BaseException, usage: Usage) -> Report:
    return replace(report_of_exception(call, error, ToolError), usage=parse_amounts("usage", usage))
