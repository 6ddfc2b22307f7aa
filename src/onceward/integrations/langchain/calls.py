"""One tool call, from the model's request to a message or an interrupt."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.tools.base import _handle_validation_error
from langgraph.errors import GraphBubbleUp, ParentCommand, is_invalid_resume
from pydantic import ValidationError

from onceward.guard.errors import InDoubt, NeedsApproval
from onceward.guard.forms import Form
from onceward.guard.guard import Guard
from onceward.integrations.langchain import arguments, results
from onceward.integrations.langchain.history import History
from onceward.integrations.langchain.policy import ToolPolicy
from onceward.integrations.langchain.questions import Kind, Task
from onceward.integrations.langchain.results import log, message
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner.functions import ToolContext, ToolError

NAMESPACE = "langchain."  # The results of its calls have a form of their own, so their keys are apart too.
KEY_REUSED = "Not run: it has been called for the same thing before, with other arguments."
_context: ContextVar[ToolContext] = ContextVar("onceward_langchain_context")


def tool_context() -> ToolContext:
    """For a guarded tool or its probe. Its `idempotency_key` is the same on every attempt at the call."""
    if (context := _context.get(None)) is None:
        raise Refused("not-guarded", "only a tool that GuardMiddleware runs, or its probe, has a context")
    return context


class GuardedTool:
    """The guarded functions for one name. `arguments` and `within` name a call, for the store."""

    def __init__(self, guard: Guard, policy: ToolPolicy):
        self.guard, self.policy = guard, policy

        def plain(call: "Call", context: ToolContext, arguments: Any, within: Any) -> Any:
            with call.attempt(context):
                call.output = call.tool.invoke(call.asked, call.config)
            return call.record()

        async def awaited(call: "Call", context: ToolContext, arguments: Any, within: Any) -> Any:
            with call.attempt(context):
                call.output = await call.tool.ainvoke(call.asked, call.config)
            return call.record()

        async def probe_on_the_loop(call: "Call", context: ToolContext) -> Any:
            with _given(context):
                found = arguments.apply(policy.probe, call.values)
                return await found if isinstance(found, Awaitable) else found

        def probe(call: "Call", context: ToolContext) -> Any:
            with _given(context):
                return arguments.apply(policy.probe, call.values)

        options: Any = {
            "name": NAMESPACE + policy.name,
            "ignore": ["call"],
            "key": policy.key and (lambda call: arguments.apply(policy.key, call.values)),
            "approval": lambda call: arguments.apply(policy.approval, call.values),
            "effect_class": policy.effect_class,
        }
        probes: Any = (probe, probe_on_the_loop) if policy.probe else (None, None)
        self.plain: Callable[..., Any] = guard.once(plain, probe=probes[0], **options)
        self.awaited: Callable[..., Any] = guard.once(awaited, probe=probes[1], **options)


class _ErrorMessage(Exception):
    """The tool returned a message whose status is "error", as its `handle_tool_error` has it do."""


class Call:
    def __init__(
        self,
        guarded: GuardedTool,
        tool: BaseTool,
        task: Task,
        state: Any,
        asked: ToolCall,
        config: RunnableConfig,
    ):
        self.tool, self.asked, self.config = tool, asked, config
        self.values: dict[str, Any] = {}
        self.output: Any = None  # What the tool gave, if it has run here.
        self._guarded, self._policy, self._task = guarded, guarded.policy, task
        self._history = History(state, asked)
        self._stated = arguments.stated(tool, asked["args"])
        self._failures: list[Exception] = []
        self._problems: dict[str, str | None] = {}  # For each question that has come up, with its answer.

    def invoke(self) -> Any:
        answer = self._validate()
        while answer is None:
            try:
                record = self._guarded.plain(self, self._stated, self._scope())
            except Exception as error:
                answer = self._after(error)
            else:
                return self._result(record)
        return answer

    async def ainvoke(self) -> Any:
        answer = self._validate()
        while answer is None:
            try:
                record = await self._guarded.awaited(self, self._stated, self._scope())
            except Exception as error:
                answer = await asyncio.to_thread(self._after, error)
            else:
                return self._result(record)
        return answer

    @contextmanager
    def attempt(self, context: ToolContext) -> Iterator[None]:
        self.output = None
        try:
            with _given(context):
                yield
            if isinstance(self.output, ToolMessage) and self.output.status == "error":
                raise _ErrorMessage(self.output.text)
        except ParentCommand as command:  # How a graph that the tool ran hands over to this one.
            self.output = command
        except Exception as error:
            self._failures.append(error)
            if self._is_its_own_question(error):
                raise ToolError("it asks a question first") from error
            raise

    def record(self) -> dict[str, Any]:
        return results.stored(self.output, self.asked, self._history.request)

    def _validate(self) -> ToolMessage | None:
        """Before the guard: once inside it, a ValidationError may be from a tool that has paid."""
        try:
            self.values = arguments.validated(self.tool, self.asked)
        except ValidationError as error:
            if not (handler := self.tool.handle_validation_error):
                raise
            return message(self.asked, _handle_validation_error(error, flag=handler), "error")
        return None

    def _scope(self) -> dict[str, str]:
        """Not the call's id: after time travel, or a crash, the model asks for the same under a new one."""
        if self._policy.key:
            return {}
        if (thread := self.config.get("configurable", {}).get("thread_id")) in (None, ""):
            raise InvalidInput(
                "invalid-argument",
                f"{self.tool.name} runs once in a thread, so it needs one: pass "
                '{"configurable": {"thread_id": ...}}, or give its ToolPolicy key= or effect_class="pure"',
            )
        request = {"request": self._history.request} if self._policy.repeatable else {}
        return {"thread": str(thread), **request}

    def _result(self, record: Any) -> Any:
        if isinstance(self.output, ParentCommand):
            raise self.output
        if self.output is not None:
            return self.output
        earlier = (arguments.stated(self.tool, it) for it in self._history.earlier_arguments())
        in_history = not self._policy.repeatable and self._stated in earlier
        return results.replayed(record, self.asked, self._history.request, in_history=in_history)

    def _after(self, error: Exception) -> ToolMessage | None:
        """None if the guard is to be asked again."""
        if self._failures and self._is_its_own_question(self._failures[-1]) and isinstance(error, ToolError):
            raise self._failures[-1]
        if error in self._failures:
            return self._after_its_own(error)
        match error:
            case NeedsApproval():
                self._settle("approval", error)
            case InDoubt():
                self._settle("in-doubt", error)
            case Refused(code="denied"):
                return message(self.asked, f"Not run: {error.detail.removeprefix(NAMESPACE)}", "error")
            case Refused(code="key-reused"):
                return message(self.asked, KEY_REUSED, "error")
            case Refused(code="result-not-stored"):
                return message(self.asked, results.NO_RESULT)
            case _:
                raise error
        return None

    def _after_its_own(self, error: Exception) -> ToolMessage | None:
        """The guard is asked again at once. A model that was shown the error might pay again."""
        output, self.output = self.output, None
        is_safe = isinstance(error, ToolError) or self._policy.effect_class == "idempotent-keyed"
        if not is_safe and len(self._failures) == 1:
            log.warning("%s may have happened", self.tool.name, exc_info=error)
            return None
        if isinstance(output, ToolMessage):
            return output
        raise error

    def _is_its_own_question(self, error: Exception) -> bool:
        return self._policy.asks_first and (isinstance(error, GraphBubbleUp) or is_invalid_resume(error))

    def _settle(self, kind: Kind, question: InDoubt | NeedsApproval) -> None:
        guard = self._guarded.guard
        if question.id not in self._problems:
            self._problems[question.id] = self._task.record_answer(guard, kind, question.id)
            return
        text = question.detail
        if self._failures and isinstance(self._failures[-1], GraphBubbleUp):
            text += (
                ". The tool interrupted the graph itself; if it does nothing before that, say asks_first=True"
            )
        shown = {
            "tool": self.tool.name,
            "arguments": Form("an argument", self._stated).shown,
            "message": text,
        }
        if problem := self._problems[question.id]:
            shown["problem"] = problem
        raise self._task.interrupt(kind, question.id, **shown)


@contextmanager
def _given(context: ToolContext) -> Iterator[None]:
    token = _context.set(context)
    try:
        yield
    finally:
        _context.reset(token)
