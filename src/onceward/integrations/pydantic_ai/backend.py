"""Gives each of Pydantic AI's durable operations its place in the run's record."""

from collections.abc import Callable, Sequence
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.durable_exec import (
    BoundDurableOperation,
    CapabilityOperationParams,
    DurableOperation,
    DurableOperationBackend,
    EventStreamHandlerParams,
    JournalOperationNamer,
    ModelCancelSuspendedResponseId,
    ModelRequestId,
    ToolsetCallToolId,
    WorkspaceCallParams,
    durable_unit_scope,
    record_durable_unit,
)

from onceward.integrations.pydantic_ai.journal import digest
from onceward.integrations.pydantic_ai.run import RESPONSES, Run

_NAMER = JournalOperationNamer("")


@dataclass
class ToolUnit:
    """Carries a tool's outcome, in Pydantic AI's own encoding, to the toolset that records it, or back."""

    place: str
    payload: object = None
    sub_agents: int = 0


tool_unit: ContextVar[ToolUnit] = ContextVar("onceward_tool_unit")


class OperationBackend(DurableOperationBackend[None]):
    """Not a `CallableOperationBackend`, which is not told whose run or which call an operation is."""

    def __init__(self, run_of: Callable[[RunContext[Any]], Run]):
        self._run_of = run_of

    def bind(self, operation: DurableOperation[Any, Any, Any]) -> BoundDurableOperation[Any, Any, Any]:
        return _Bound(operation, self._run_of)

    def config_for_tool(self, operation: object, *, tool: object, tool_name: str) -> None:
        return None

    def registrations(self) -> Sequence[Callable[..., object]]:
        return ()


class _Bound(BoundDurableOperation[Any, Any, Any]):
    def __init__(self, operation: DurableOperation[Any, Any, Any], run_of: Callable[[RunContext[Any]], Run]):
        self._operation, self._run_of = operation, run_of

    @property
    def operation(self) -> DurableOperation[Any, Any, Any]:
        return self._operation

    async def __call__(self, params: Any, *, config: object = None) -> Any:
        match self.operation.operation_id:
            case ToolsetCallToolId():
                if (unit := tool_unit.get()).payload is None:
                    unit.payload = await self._perform(params)
                return self.operation.result_codec.load(unit.payload)
            case ModelCancelSuspendedResponseId():  # It has no result, and may have no run.
                return self.operation.result_codec.load(await self._perform(params))
        run = self._run_of(params.ctx if hasattr(params, "ctx") else params.run_context)
        if not isinstance(self.operation.operation_id, ModelRequestId):
            place = run.journal.take_place(self._series(run, params))
            return await self._step(run, place, params, copy_context())
        # Only a response takes a place. So a replay does not ask a model that failed, whose answer would
        # differ from that of the fallback, on which the run has acted.
        async with run.asking:
            response = await self._step(run, run.journal.next_place(RESPONSES), params, run.request_context)
            run.journal.take_place(RESPONSES)
        return response

    async def _step(self, run: Run, place: str, params: object, context: Context) -> Any:
        executed = False

        async def perform() -> object:
            nonlocal executed
            executed = True
            return await self._perform(params)

        payload = await run.journal.step(place, perform)
        context.run(record_durable_unit, executed=executed)
        try:
            return self.operation.result_codec.load(payload)
        except ValidationError as error:
            raise run.journal.mismatch(f"has a result at {place} that is not of today's type") from error

    async def _perform(self, params: object) -> object:
        with durable_unit_scope():
            return self.operation.result_codec.dump(await self.operation.handler(params))

    def _series(self, run: Run, params: Any) -> str:
        """Operations that may overlap are in different series: a replay starts them in another order."""
        call_id = run.call.tool_call_id if run.call else None
        apart: object
        match params:
            case CapabilityOperationParams():  # Its other arguments may hold the time, or the whole history.
                apart = {name: it for name, it in params.arguments.items() if isinstance(it, str | int)}
            case WorkspaceCallParams():
                apart = params.call
            case EventStreamHandlerParams():
                apart = [params.event.event_kind, getattr(params.event, "tool_call_id", None)]
            case _:
                apart = params.ctx.tool_call_id if hasattr(params, "ctx") else None
        name = _NAMER.operation_name(self.operation.operation_id).removeprefix("__")
        return f"{run.turn}/{name}/{digest([call_id, apart])}"
