"""Calls a guarded function or its probe, and says what came of it."""

from collections.abc import Callable, Mapping
from inspect import BoundArguments

from msgspec.structs import replace

from onceward.guard import claims
from onceward.guard.budgets import log_of
from onceward.guard.claims import Decision
from onceward.guard.function import Guarded
from onceward.guard.key_caller import KeyCaller, logger
from onceward.guard.log import BUDGET, Budgeted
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
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.functions import ToolContext, ToolError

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
        if self._cost and (refusal := await self._way.block(self._take_a_hold)):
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

    def _hopeless(self) -> Refused | None:
        """If its budget were to refuse it only once it is claimed, a crash then would put it in doubt."""
        if self._cost is None or (not self._log.is_new and self._log.subject.open):
            return None
        return self._store().budgets[self._cost.budget].refusal(self._cost, self._log.id_of_hold)

    def _decide(self) -> Decision:
        decision = super()._decide()
        if self._cost and isinstance(decision, AttemptStep):
            self._log.note(Budgeted(log_of(self._cost.budget)), [BUDGET])
        return decision

    def _take_a_hold(self) -> Refused | StoreError | None:
        assert self._cost is not None
        try:
            held = self._store().budgets[self._cost.budget].hold(self._cost, self._log.id_of_hold)
        except StoreError as error:
            return error
        if isinstance(held, Refused):
            return held
        self._hold = held
        return None

    def _charge(self, report: Report) -> None:
        hold, self._hold = self._hold, None
        if hold and self._cost:
            try:
                self._store().budgets[self._cost.budget].charge(hold, report)
            except StoreError as error:  # The result is stored, and must reach its caller.
                logger.warning("the reserve of %s may stay held: %s", self._log.id, error)

    def _stored(self, entry: Entry) -> Outcome:
        code, problem = "result-not-stored", f"was not stored: {entry.error}"
        for result in self._log.results(entry):
            try:
                return Outcome(self._results.decode(result))
            except ValueError as error:
                code, problem = "result-mismatch", f"is not of the declared type ({error})"
        said = f"{self._log.id} has happened, and will not run again, but its result {problem}"
        return Outcome(error=Refused(code, f"{said}; `guard.correct` gives it another"))


def _of_doubt(call: Call, error: BaseException, usage: Usage) -> Report:
    return replace(report_of_exception(call, error, ToolError), usage=parse_amounts("usage", usage))
