"""The capability that a developer gives an agent. `docs/pydantic-ai.md` is its manual."""

import copy
from collections.abc import Mapping
from contextvars import copy_context
from functools import partial
from typing import Any, Self

from pydantic_ai import (
    AbstractToolset,
    AgentRunResult,
    CallToolsNode,
    ModelResponse,
    RunContext,
    ToolCallPart,
    UserError,
    UserPromptNode,
)
from pydantic_ai.agent import EventStreamHandler
from pydantic_ai.capabilities import AgentNode, WrapRunHandler
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    conversation_id_from_run_id,
    replay_scope,
)
from pydantic_ai.models import Model
from pydantic_ai.output import OutputContext
from pydantic_ai.tools import AgentDepsT

from onceward.guard.guard import Guard
from onceward.integrations.pydantic_ai.backend import OperationBackend, tool_unit
from onceward.integrations.pydantic_ai.journal import Journal, Recorder
from onceward.integrations.pydantic_ai.outputs import process_once
from onceward.integrations.pydantic_ai.run import Run, current_call
from onceward.integrations.pydantic_ai.tools import GuardedToolset
from onceward.stores.backend import Backend
from onceward.stores.urls import DEFAULT_URL


class OncewardDurability(BaseDurabilityCapability[AgentDepsT]):
    """Records each run under its `run_id`. To run that id again resumes it."""

    engine_spec = DurabilityEngineSpec(
        engine_name="onceward",
        durable_unit_noun="step",
        durable_container_noun="run",
        codec=JSON_CODEC,
        unsupported_runtime_toolset_kinds=frozenset({"function", "mcp", "dynamic"}),
    )

    def __init__(
        self,
        store: str | Backend | Guard = DEFAULT_URL,
        *,
        name: str | None = None,
        models: Mapping[str, Model] | None = None,
        event_stream_handler: EventStreamHandler[AgentDepsT] | None = None,
        replay_output_functions: bool = False,
    ):
        """`name` scopes the run ids, and is the agent's unless said. The next two are as for any engine.

        `replay_output_functions` says that those have no effect, or guard their own, and may run again.
        """
        super().__init__(name=name, models=models, event_stream_handler=event_stream_handler)
        self.guard = store if isinstance(store, Guard) else Guard(store)
        self._replays_outputs = replay_output_functions
        self._recorder = Recorder(self.guard)
        self._run: Run | None = None  # Only the copy that `for_run` makes has one.

    @property
    def in_durable_context(self) -> bool:
        return True

    def get_durable_operation_backend(self) -> OperationBackend:
        return OperationBackend(self._run_of)

    def get_default_run_id(self) -> str:
        """A sub-agent's run is named after the call that starts it. A random id would protect nothing."""
        unit, current = tool_unit.get(None), current_call.get()
        if unit is None or current is None:
            raise UserError(
                f"A run of {self.name} needs `run_id=`, by which onceward knows it after a crash. "
                "Use the id of the ticket, message or job that it serves."
            )
        unit.sub_agents += 1
        journal = current[0].journal
        return f"{journal.agent}/{journal.run_id}/{unit.place}/{unit.sub_agents}"

    def get_default_conversation_id(self, run_id: str) -> str:
        return conversation_id_from_run_id(run_id)

    async def for_run(self, ctx: RunContext[AgentDepsT]) -> Self:
        assert ctx.run_id is not None
        own = copy.copy(self)
        own._run = Run(Journal(self._recorder, self.name, ctx.run_id))
        return own

    def get_wrapper_toolset(self, toolset: AbstractToolset[AgentDepsT]) -> AbstractToolset[AgentDepsT]:
        guarded = toolset.visit_and_replace(lambda leaf: GuardedToolset(leaf, self._run_of))
        return super().get_wrapper_toolset(guarded) or guarded

    async def wrap_run(self, ctx: RunContext[AgentDepsT], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        with replay_scope():
            return await super().wrap_run(ctx, handler=handler)

    async def before_node_run(
        self, ctx: RunContext[AgentDepsT], *, node: "AgentNode[AgentDepsT]"
    ) -> "AgentNode[AgentDepsT]":
        run = self._run_of(ctx)
        await run.end_turn()
        if isinstance(node, UserPromptNode):
            await run.begin(ctx, node)
        elif isinstance(node, CallToolsNode):
            run.begin_turn(node.model_response)
        return await super().before_node_run(ctx, node=node)

    async def after_run(
        self, ctx: RunContext[AgentDepsT], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        await self._run_of(ctx).end_turn()
        return result

    async def wrap_model_request(self, ctx: RunContext[AgentDepsT], **rest: Any) -> ModelResponse:
        self._run_of(ctx).request_context = copy_context()
        return await super().wrap_model_request(ctx, **rest)

    async def wrap_tool_execute(self, ctx: RunContext[AgentDepsT], *, call: ToolCallPart, **rest: Any) -> Any:
        run = self._run_of(ctx)
        token = current_call.set((run, call))
        try:
            result = await super().wrap_tool_execute(ctx, call=call, **rest)
        except Exception:
            run.journal.raise_if_halted()
            raise
        finally:
            current_call.reset(token)
        run.journal.raise_if_halted()
        return result

    async def wrap_output_process(
        self, ctx: RunContext[AgentDepsT], *, output_context: OutputContext, **rest: Any
    ) -> Any:
        process = partial(super().wrap_output_process, ctx, output_context=output_context, **rest)
        if self._replays_outputs or ctx.partial_output or not output_context.has_function:
            return await process()
        return await process_once(self._run_of(ctx), output_context.function_name or "output", process)

    def _run_of(self, ctx: RunContext[Any]) -> Run:
        own = self if self._run else self.from_run_context(ctx)
        if own is None or own._run is None:
            raise UserError(
                "onceward can record an operation only once its run has begun, and not in `for_run`."
            )
        return own._run
