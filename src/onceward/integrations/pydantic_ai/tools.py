"""Makes a tool call once.

A call's outcome is a step at its place in the run, which is all that a replay reads. Inside that step, a
call that is not pure is an effect whose key is its arguments: one effect, however often the model asks.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import anyio
from pydantic_ai import (
    CallDeferred,
    RunContext,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
    ToolsetTool,
    UserError,
    WrapperToolset,
)
from pydantic_ai.durable_exec import record_durable_unit
from pydantic_ai.toolsets import DynamicToolset
from pydantic_core import to_jsonable_python

from onceward.guard.errors import InDoubt
from onceward.integrations.pydantic_ai.backend import ToolUnit, tool_unit
from onceward.integrations.pydantic_ai.journal import digest
from onceward.integrations.pydantic_ai.policy import (
    Policy,
    check_remote_arguments,
    meant_arguments,
    policy_of,
    proves_no_effect,
)
from onceward.integrations.pydantic_ai.run import Run, plan_of
from onceward.kernel.authority import inputs
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.functions import ToolError

_QUOTED = 2_000  # Characters of a result that the model is shown again when it repeats the call.
_RECEIPT = {"result", "call", "outcome"}  # The keys of an effect's result, unless a person gave it.


class Outcome(NamedTuple):
    """A "unit" is in Pydantic AI's encoding, which also holds the events and messages that the tool sent."""

    kind: Literal["unit", "value", "failed"]
    content: Any


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    """Around one leaf. Pydantic AI puts its durable wrapper in between, if it knows that kind of leaf."""

    run_of: Callable[[RunContext[Any]], Run]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        invoke = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        if tool.tool_def.durable is False:
            return await invoke()
        run, policy = self.run_of(ctx), policy_of(tool.tool_def)
        if not isinstance(self.wrapped, WrapperToolset):
            if policy.effect_class == "pure":
                return await invoke()
            raise run.journal.halt(
                UserError(
                    f"{name} was not called: Pydantic AI cannot record the calls of {self.wrapped.label}. "
                    "Give the agent `DynamicToolset(lambda ctx: toolset, id=...)` in its place."
                )
            )
        call = _Call(run, self.wrapped, name, tool.tool_def, tool_args, ctx.tool_call_id, policy, invoke)
        if policy.effect_class == "pure":
            return await call.answer()
        check_remote_arguments(tool.tool_def, tool_args)
        return await _to_its_end(call.answer())


@dataclass
class _Call:
    run: Run
    toolset: WrapperToolset[Any]
    name: str
    tool: ToolDefinition
    arguments: dict[str, Any]
    id: str | None
    policy: Policy
    invoke: Callable[[], Awaitable[Any]]

    def __post_init__(self) -> None:
        place = self.run.journal.take_place(self.run.series_of(self.id))
        self._unit = ToolUnit(place)
        self._identity = self.run.origin + place.removeprefix(self.run.turn)
        self._has_run, self._value = False, None
        self._error: Exception | None = None

    async def answer(self) -> Any:
        work = self._attempt if self.policy.effect_class == "pure" else self._once
        kind, content = await self.run.journal.step(self._unit.place, work)
        record_durable_unit(executed=self._has_run)
        if kind == "failed":
            raise ToolFailed(content)
        if kind == "value":
            return content
        if not self._has_run:
            self._unit.payload = content
            await self._invoke()
        if self._error:
            raise self._error
        return self._value

    async def _invoke(self) -> None:
        token = tool_unit.set(self._unit)
        try:
            self._value = await self.invoke()
        except Exception as error:
            self._error = error
        finally:
            tool_unit.reset(token)

    async def _attempt(self) -> Outcome:
        self._has_run = True
        await self._invoke()
        is_denied = isinstance(self._error, Refused) and self._error.code == "denied"
        if is_denied or isinstance(self._error, ToolError):
            return Outcome("failed", str(self._error))
        if self._error and self._unit.payload is None:
            raise self._error
        return Outcome("unit", self._unit.payload)

    async def _once(self) -> Outcome:
        journal = self.run.journal
        plan = await journal.step(plan_of(self._unit.place), self._plan)
        try:
            return _outcome_of(await journal.effect(**plan, work=self._act), self._identity)
        except _NothingHappened as nothing:
            return nothing.outcome
        except Exception as error:
            is_irreversible = plan["effect_class"] == "irreversible"
            # A refusal from inside a tool that may run again is that of a guarded function or a sub-agent.
            if isinstance(error, Refused | StoreError) and not (is_irreversible and error is self._error):
                raise
            if is_irreversible:
                try:  # Only a second call gives the id that `resolve` takes. It must run nothing.
                    with suppress(ToolError):
                        await journal.effect(**plan, work=_decline)
                except InDoubt as doubt:
                    raise doubt from error
            problem = f"{self.name} raised {type(error).__name__}; resume the run to go on"
            raise Refused("effect-in-doubt", problem) from error

    async def _plan(self) -> dict[str, Any]:
        """Recorded before the effect, so that no deploy and no validator can give the call another key."""
        await self.run.refuse_a_call_in_the_past(self.name)
        sent = self.run.call.args_as_dict() if self.run.call else self.arguments
        arguments = meant_arguments(self.tool, self.arguments, sent)
        apart = self._identity if self.policy.repeatable else None
        return {
            "tool": self.name,
            "effect_class": self.policy.effect_class,
            "key": digest([self.run.scope, self.toolset.id, arguments.exact, apart]),
            "run": self.run.scope,
            "arguments": arguments.shown,
        }

    async def _act(self) -> dict[str, str]:
        outcome, error = await self._attempt(), self._error
        validates_late = isinstance(self.toolset.wrapped, DynamicToolset)
        if error is None:
            value = self._value.return_value if isinstance(self._value, ToolReturn) else self._value
            shown = to_jsonable_python(value, bytes_mode="base64", fallback=repr)
        elif proves_no_effect(error, self.tool, validates_late=validates_late):
            raise _NothingHappened(outcome, error)
        elif isinstance(error, CallDeferred) or outcome.kind == "failed":  # It may have done a part.
            shown = str(error) or "deferred"
        else:
            raise error
        result = inputs.storable_text(json.dumps(shown, ensure_ascii=False)[:_QUOTED])
        return {"result": result, "call": self._identity, "outcome": json.dumps(outcome)}


def _outcome_of(stored: Any, call: str) -> Outcome:
    if stored is None:
        return Outcome("value", "This call happened, but its result was lost.")
    if not isinstance(stored, dict) or stored.keys() != _RECEIPT:
        return Outcome("value", stored)
    if stored["call"] == call:
        return Outcome(*json.loads(stored["outcome"]))
    return Outcome("value", f"Not run again: this call was already made, with the result {stored['result']}")


async def _decline() -> None:
    raise ToolError("left for the next resume")


class _NothingHappened(ToolError):
    def __init__(self, outcome: Outcome, cause: Exception):
        super().__init__(type(cause).__name__)
        self.outcome = outcome


async def _to_its_end(call: Coroutine[Any, Any, Any]) -> Any:
    """When one call raises, Pydantic AI cancels the others, which would put them in doubt as well."""
    task = asyncio.create_task(call)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with anyio.CancelScope(shield=True), suppress(Exception):
            await task
        raise
