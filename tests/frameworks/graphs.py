"""A scripted model, and both kinds of graph that the middleware serves."""

import asyncio
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

REFUND = ("refund", {"order": "7", "cents": 900})


class Scripted(BaseChatModel):
    """To each user's message it gives `replies`, each a list of calls, and then the last result."""

    replies: list
    numbers_its_calls: bool = False  # Otherwise every call has a new id, as a real model's would.
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *more, **options):
        asked = max(at for at, it in enumerate(messages) if isinstance(it, HumanMessage))
        turn = sum(isinstance(it, AIMessage) for it in messages[asked:])
        calls = [
            {"name": name, "args": args, "id": str(at) if self.numbers_its_calls else uuid4().hex}
            for at, (name, args) in enumerate(self.replies[turn] if turn < len(self.replies) else [])
        ]
        reply = AIMessage("" if calls else messages[-1].text, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def agent(model, tools, guarded, checkpointer, state=None, before=(), after=()):
    middleware = [*before, guarded, *after]
    return create_agent(model, tools, middleware=middleware, checkpointer=checkpointer, state_schema=state)


def bare(model, tools, guarded, checkpointer, state=MessagesState, **options):
    node = ToolNode(
        tools, wrap_tool_call=guarded.wrap_tool_call, awrap_tool_call=guarded.awrap_tool_call, **options
    )
    graph = StateGraph(state).add_node("tools", node)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer)


class Chat:
    """One thread. Each method returns the graph's last word, or the value of its first interrupt."""

    def __init__(self, graph, is_async=False, thread="alice"):
        self.graph, self._is_async = graph, is_async
        self.config = {"configurable": {"thread_id": thread}}

    def say(self):
        return self.invoke({"messages": [HumanMessage("Refund order 7")]})

    def go_on(self):
        return self.invoke(None)

    def answer(self, question, by_id=False, **said):
        answer = {"onceward_id": question["onceward_id"], **said}
        return self.invoke(Command(resume={self.interrupts[0].id: answer} if by_id else answer))

    def travel_to_before(self, node):
        *_, first = (it for it in self.graph.get_state_history(self.config) if node in it.next)
        return self.invoke(None, first.config)

    def invoke(self, given, config=None):
        invoke = self.graph.ainvoke if self._is_async else self.graph.invoke
        state = invoke(given, config or self.config)
        self.state = asyncio.run(state) if self._is_async else state
        self.interrupts = self.state.get("__interrupt__", [])
        return self.interrupts[0].value if self.interrupts else self.state["messages"][-1].text

    @property
    def results(self):
        """Each answers a call of the reply before it, as a provider demands."""
        asked = [call["id"] for it in self.state["messages"] for call in getattr(it, "tool_calls", [])]
        results = [it for it in self.state["messages"] if isinstance(it, ToolMessage)]
        assert sorted(it.tool_call_id for it in results) == sorted(asked)
        return results
