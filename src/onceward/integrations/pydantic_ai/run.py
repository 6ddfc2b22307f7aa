"""Where a run stands, and the checks that a resumed run is still on its recorded path."""

import asyncio
from collections.abc import Sequence
from contextvars import Context, ContextVar
from typing import Any

from pydantic_ai import (
    DeferredToolResults,
    ModelMessage,
    ModelResponse,
    RunContext,
    TextPart,
    ToolCallPart,
    UserPromptNode,
    UserPromptPart,
)

from onceward.integrations.pydantic_ai.journal import Journal, digest

RESPONSES = "model"  # The series of places that the model's responses take.

# The model's call whose hooks or tool this task is running.
current_call: ContextVar[tuple["Run", ToolCallPart] | None] = ContextVar("onceward_call", default=None)


class Run:
    def __init__(self, journal: Journal):
        self.journal = journal
        self.scope = journal.run_id  # The run within which a call is a repeat.
        self.turn = "start"  # Names the response whose calls are being made.
        self.origin = ""  # The same, in terms that hold in any run that is handed that response.
        self.request_context = Context()  # Has the request's span, which the task that streams it lacks.
        self.asking = asyncio.Lock()
        self._calls: Sequence[ToolCallPart] = ()

    @property
    def call(self) -> ToolCallPart | None:
        """None in a sub-agent, outside any call of its own."""
        current = current_call.get()
        return current[1] if current and current[0] is self else None

    async def begin(self, ctx: RunContext[Any], node: UserPromptNode[Any, Any]) -> None:
        given = {
            "prompt": digest(node.user_prompt),
            "message_history": digest([_said(it) for message in ctx.messages for it in message.parts]),
            "deferred_tool_results": digest(_answers(node.deferred_tool_results)),
            "user_id": digest(ctx.user_id),
        }

        async def state() -> dict[str, str]:
            return given

        recorded = await self.journal.step("inputs", state)
        if changed := [name for name, it in recorded.items() if given[name] != it]:
            raise self.journal.mismatch(
                f"began with another {' and '.join(changed)}; a new run needs a new id"
            )
        if _continues(ctx.messages):
            self.scope = _last_prompted_run(ctx.messages) or self.scope

    def begin_turn(self, response: ModelResponse) -> None:
        self.turn, self._calls = self.journal.next_place(RESPONSES), response.tool_calls
        is_own = response.run_id == self.journal.run_id
        self.origin = f"{response.run_id}/{self.turn if is_own else response.timestamp.timestamp()}"

    async def end_turn(self) -> None:
        """A call that a deploy keeps from its tool would be asked for again, though it may have happened."""
        self.journal.raise_if_halted()
        calls, self._calls = self._calls, ()
        for call in calls:
            if await self.journal.has(plan_of(self.journal.next_place(self.series_of(call.tool_call_id)))):
                raise self.journal.mismatch(
                    f"has called {call.tool_name}, and now that call does not reach its tool; "
                    "put back the tool, its parameters and its need for approval as they were"
                )

    async def refuse_a_call_in_the_past(self, tool: str) -> None:
        """The recorded model was told that this call was not made, and may have made up for it since."""
        if await self.journal.has(self.journal.next_place(RESPONSES)):
            raise self.journal.mismatch(
                f"went on without a call of {tool} that would now be made; put back what turned it away"
            )

    def series_of(self, tool_call_id: str | None) -> str:
        return f"{self.turn}/call/{tool_call_id}"


def plan_of(place: str) -> str:
    return f"{place}/plan"


def _said(part: object) -> object:
    """Without times and ids, which a history that is built anew for each attempt does not keep."""
    match part:
        case UserPromptPart() | TextPart():
            return part.content
        case ToolCallPart():
            return [part.tool_name, part.args_as_dict()]
    return None


def _answers(results: DeferredToolResults | None) -> object:
    return results and [results.approvals, sorted(results.calls)]


def _continues(history: Sequence[ModelMessage]) -> bool:
    """Whether the last run ended with calls that were deferred to this one."""
    answered: set[object] = set()
    for message in reversed(history):
        if isinstance(message, ModelResponse):
            return any(it.tool_call_id not in answered for it in message.tool_calls)
        answered.update(getattr(it, "tool_call_id", None) for it in message.parts)
    return False


def _last_prompted_run(history: Sequence[ModelMessage]) -> str | None:
    prompted = (it for it in reversed(history) if any(isinstance(part, UserPromptPart) for part in it.parts))
    return next((it.run_id for it in prompted), None)
