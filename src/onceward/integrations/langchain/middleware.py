"""`GuardMiddleware`."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from onceward.guard.guard import Guard
from onceward.integrations.langchain.calls import Call, GuardedTool
from onceward.integrations.langchain.policy import ToolPolicy
from onceward.integrations.langchain.questions import Task
from onceward.integrations.langchain.results import message
from onceward.kernel.authority import inputs
from onceward.kernel.errors import InvalidInput
from onceward.runner.functions import ToolError

Output = ToolMessage | Command[Any]
_ORIGINAL = "_onceward_original"


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Runs each tool call at most once. A needed approval, or a call in doubt, interrupts the graph.

    Give it to `create_agent(middleware=[...])`, or its two methods to a `ToolNode`.
    """

    def __init__(self, guard: Guard, policies: Iterable[ToolPolicy] = ()):
        if not isinstance(guard, Guard):
            inputs.reject("guard", "a Guard", guard)
        self._guard = guard
        self._tools: dict[str, GuardedTool] = {}
        for policy in policies:
            if not isinstance(policy, ToolPolicy):
                inputs.reject("each policy", "a ToolPolicy", policy)
            if policy.name in self._tools:
                raise InvalidInput("invalid-argument", f"{policy.name} has two policies")
            self._tools[policy.name] = GuardedTool(guard, policy)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Output]
    ) -> Output:
        try:
            return handler(self._request(request, Task.of(request.runtime.config)))
        except ToolError as error:
            return message(request.tool_call, str(error), "error")

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Output]]
    ) -> Output:
        task = Task.of(request.runtime.config)
        try:
            with task.under_way():
                return await handler(self._request(request, task))
        except ToolError as error:
            return message(request.tool_call, str(error), "error")
        except GraphBubbleUp:
            await task.calls_finished()
            raise

    def _request(self, request: ToolCallRequest, task: Task) -> ToolCallRequest:
        return _Request(**vars(request), guard=partial(self._with_the_guard_inside, task, request.state))

    def _with_the_guard_inside(self, task: Task, state: Any, tool: BaseTool) -> BaseTool:
        """To guard the handler would not do.

        Later middleware could then retry or edit the call within one guarded attempt, and `ToolNode` could
        pass an exception off as a result.
        """
        if _ORIGINAL in vars(tool):
            tool = _unguarded(tool)
        if (guarded := self._tools.get(tool.name)) is None:
            guarded = self._tools[tool.name] = GuardedTool(self._guard, ToolPolicy(tool))
        if guarded.policy.effect_class == "pure":
            return tool

        def invoke(asked: ToolCall, config: RunnableConfig) -> Any:
            return Call(guarded, tool, task, state, asked, config).invoke()

        async def ainvoke(asked: ToolCall, config: RunnableConfig) -> Any:
            return await Call(guarded, tool, task, state, asked, config).ainvoke()

        return tool.model_copy(update={"invoke": invoke, "ainvoke": ainvoke, _ORIGINAL: tool})


def _unguarded(copy: BaseTool) -> BaseTool:
    """The developer's own object, which may keep state, unless middleware has changed the copy."""
    fields = {name: it for name, it in vars(copy).items() if name not in ("invoke", "ainvoke", _ORIGINAL)}
    original: BaseTool = vars(copy)[_ORIGINAL]
    changed = {name: it for name, it in fields.items() if it is not vars(original).get(name, it)}
    return original.model_copy(update=changed) if changed else original


@dataclass
class _Request(ToolCallRequest):
    """Its tool is guarded, whichever one later middleware puts there."""

    guard: Callable[[BaseTool], BaseTool]

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("tool", "guard") and "guard" in vars(self) and self.tool is not None:
            vars(self)["tool"] = self.guard(self.tool)
