"""Calls the host's executor, probe and compensation, and turns whatever comes back into reports."""

import logging
from collections.abc import Callable, Sequence
from contextvars import copy_context

from attrs import frozen

from onceward.kernel.authority.reports import (
    Call,
    Done,
    Failed,
    Happened,
    Report,
    report_of,
    report_of_exception,
)
from onceward.kernel.authority.requests import Effect

logger = logging.getLogger(__name__)

Executor = Callable[[Effect], Done | Failed]
Compensation = Callable[[Effect], Done | Failed | None]
Probe = Callable[[Effect], Happened | bool | None]

MAX_THREADS = 64


@frozen
class Host:
    execute: Executor | None
    probe: Probe | None
    compensate: Compensation | None

    def answer(self, calls: Sequence[Call]) -> list[Report]:
        return [self._answer(calls[0])] if len(calls) == 1 else self._answer_together(calls)

    def _answer(self, call: Call) -> Report:
        function = getattr(self, call.verb)
        try:
            return report_of(call, function(call.effect) if function else None)
        except Exception as error:
            logger.debug("%s of effect %r raised", call.verb, call.effect.id, exc_info=True)
            return report_of_exception(call, error)

    def _answer_together(self, calls: Sequence[Call]) -> list[Report]:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(min(len(calls), MAX_THREADS), "onceward-effect")
        try:
            futures = [pool.submit(copy_context().run, self._answer, call) for call in calls]
            return [future.result() for future in futures]
        finally:
            # Even after Ctrl-C the ticket must outlast running effects, or a peer could repeat one.
            pool.shutdown(cancel_futures=True)
