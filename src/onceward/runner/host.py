"""Calls the host's executor, probe and compensation, and turns whatever comes back into reports."""

import logging
from collections.abc import Callable, Sequence
from contextvars import copy_context
from inspect import iscoroutine

from attrs import Factory, evolve, frozen
from msgspec.structs import replace

from onceward.kernel.authority.reports import (
    Call,
    Done,
    Failed,
    Happened,
    Report,
    clipped,
    report_of,
    report_of_exception,
)
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.results import NotStored, Result
from onceward.kernel.sizes import SIZES
from onceward.runner.lazy import finish, holds_lazy, refuse_to_wait

logger = logging.getLogger(__name__)

Wait = Callable[[], None]
Executor = Callable[[Effect], Done | Failed]
Compensation = Callable[[Effect], Done | Failed | None]
Probe = Callable[[Effect], Happened | bool | None]


@frozen
class Unstored:
    """What a caller's own functions gave, by effect. The caller is told of it, though the store is not."""

    errors: dict[str, Exception] = Factory(dict)  # A report names only the type.
    values: dict[str, object] = Factory(dict)  # Those that JSON cannot hold.

    def added_to(self, result: Result) -> Result:
        if own := {
            name: it for name, it in self.values.items() if isinstance(result.values.get(name), NotStored)
        }:
            result = replace(result, values=result.values | own)
        for effect_id, error in self.errors.items():
            detail, name = result.detail or "", type(error).__name__
            if repr(effect_id) in detail and detail.endswith(name):
                return replace(result, detail=detail.removesuffix(name) + clipped(f"{name}: {error}"))
        return result


@frozen
class HostFunctions:
    execute: Executor | None
    probe: Probe | None
    compensate: Compensation | None

    def answer(self, calls: Sequence[Call], unstored: Unstored, waits: list[Wait]) -> list[Report]:
        """If this is interrupted while effects are running, `waits` is left with what waits for them."""
        if len(calls) == 1:
            return [self._answer(calls[0], unstored)]
        return self._answer_together(calls, unstored, waits)

    def _answer(self, call: Call, unstored: Unstored) -> Report:
        function = getattr(self, call.verb)
        returned = None
        try:
            returned = function(call.effect) if function else None
            report = report_of(call, finished := _finished(returned))
            if report.error and isinstance(finished, Done | Happened) and call.verb != "compensate":
                unstored.values[call.effect.id] = finished.value
            return report
        except Exception as error:
            logger.debug("%s of effect %r raised", call.verb, call.effect.id, exc_info=True)
            report, unstored.errors[call.effect.id] = report_of_exception(call, error), error
            # What a `Done` states was spent, even if its value then fails.
            return (
                replace(report, usage=report_of(call, returned).usage) if type(returned) is Done else report
            )

    def _answer_together(self, calls: Sequence[Call], unstored: Unstored, waits: list[Wait]) -> list[Report]:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(min(len(calls), SIZES.effect_threads), "onceward-effect")
        waits.append(pool.shutdown)
        try:
            futures = [pool.submit(copy_context().run, self._answer, call, unstored) for call in calls]
            return [future.result() for future in futures]
        finally:
            # Even after Ctrl-C the ticket must outlast running effects, or a peer could repeat one.
            pool.shutdown(cancel_futures=True)
            waits.clear()


def _finished(returned: object) -> object:
    """A value that has yet to be worked out is no proof that the effect happened."""
    if isinstance(returned, Done | Happened) and holds_lazy(returned.value):
        return evolve(returned, value=finish(returned.value, refuse_to_wait))
    if iscoroutine(returned):
        returned.close()  # It is reported as an answer of the wrong type.
    return returned
