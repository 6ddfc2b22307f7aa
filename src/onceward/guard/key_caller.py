"""One call under a key: claim it or wait for it, have it made, and record what came of it."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextvars import ContextVar

from onceward.guard import claims
from onceward.guard.claims import Decision
from onceward.guard.function import Intent
from onceward.guard.log import CallLog
from onceward.guard.ways import Outcome, Way
from onceward.kernel.authority.reports import Call, Report
from onceward.kernel.authority.state import Entry
from onceward.kernel.authority.steps import Attempt, AttemptStep
from onceward.kernel.digests import digest
from onceward.kernel.errors import Refused
from onceward.runner import keeping, stepping
from onceward.runner.functions import ToolContext
from onceward.runner.owners import IdleOwners
from onceward.stores.backend import Backend
from onceward.stores.backoff import pauses_for_a_peer

logger = logging.getLogger("onceward.guard")

_LONG_WAIT = 30  # Seconds. Calls that wait for each other look like this.
_inside: ContextVar[tuple["KeyCaller", ...]] = ContextVar("onceward_guarded", default=())


class KeyCaller(ABC):
    """The methods that are not coroutines block, and `way` decides in which thread."""

    def __init__(self, intent: Intent, open_store: Callable[[], tuple[Backend, IdleOwners]], way: Way):
        self._intent, self._open_store, self._way = intent, open_store, way
        self._process, self._owner = os.getpid(), ""
        self._unrecorded: Attempt | None = None  # With its report.

    @abstractmethod
    async def _probe(self, call: Call, context: ToolContext) -> Report: ...

    @abstractmethod
    async def _execute(self, call: Call, context: ToolContext) -> tuple[Outcome, Report]: ...

    @abstractmethod
    def _stored(self, entry: Entry) -> Outcome: ...

    def _hopeless(self) -> Refused | None:
        """Asked before anything is claimed."""
        return None

    def _charge(self, report: Report) -> None:  # noqa: B027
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
        decision, pauses, waited = await self._way.block(self._begin), pauses_for_a_peer(), 0.0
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
                    await self._way.sleep(pause := next(pauses))
                    if waited < _LONG_WAIT <= (waited := waited + pause):
                        logger.warning("%s has waited %d s for an earlier call", self._log.id, _LONG_WAIT)
                    decision = await self._way.block(self._begin)

    def _begin(self) -> Decision:
        backend, self._owners = self._open_store()
        self._log = log = CallLog(backend, self._intent.id)
        if entry := log.completed():
            return claims.reuse(self._intent, entry) or entry
        keeping.offer_now(backend, log.log)
        if refusal := self._hopeless():
            return refusal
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
        step = log.transact(lambda: log.go_on(attempt, self._owner))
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
        log.reopen()
        log.transact(lambda: stepping.take_the_last_step(log.authority, attempt, self._owner))
        self._charge(attempt.reports[0])

    def _release(self, is_stored: bool = False) -> None:
        owner, self._owner = self._owner, ""
        self._log.backend.release_owner(owner)
