"""Calls a guarded function or its probe, and says what came of it."""

import logging
from collections.abc import Callable, Mapping
from inspect import BoundArguments

from msgspec.structs import replace

from onceward.guard import claims
from onceward.guard.function import Guarded
from onceward.guard.key_caller import KeyCaller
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
from onceward.kernel.authority.steps import Attempt
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.functions import ToolContext, ToolError

logger = logging.getLogger("onceward.guard")

Usage = Mapping[str, Amount]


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
