"""A LangChain agent whose refund is killed after it has paid, and is still paid only once.

    python examples/langchain_agent.py --die    # pays, and is killed before that is recorded
    python examples/langchain_agent.py          # interrupted: the call is in doubt, under this ID
    onceward resolve ID --happened --result Refunded.
    python examples/langchain_agent.py          # finishes

It needs the `langchain` extra and `langgraph-checkpoint-sqlite`. It writes onceward.db, checkpoints.db and
bank.txt in the current folder.
"""

import os
import signal
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver

from onceward import Guard
from onceward.integrations.langchain import GuardMiddleware


def refund(order: str, cents: int) -> str:
    """Pay a customer back."""
    with Path("bank.txt").open("a") as bank:
        print(order, cents, file=bank)
    if "--die" in sys.argv:
        os.kill(os.getpid(), signal.SIGKILL)
    return "Refunded."


class Scripted(BaseChatModel):
    """Stands in for "openai:MODEL"."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *more, **options):
        call = {"name": "refund", "args": {"order": "7", "cents": 900}, "id": f"call-{os.getpid()}"}
        last = messages[-1]
        reply = (
            AIMessage(f"Order 7: {last.text}") if last.type == "tool" else AIMessage("", tool_calls=[call])
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


if __name__ == "__main__":
    with Guard("sqlite:///onceward.db") as guard, SqliteSaver.from_conn_string("checkpoints.db") as saver:
        agent = create_agent(Scripted(), [refund], middleware=[GuardMiddleware(guard)], checkpointer=saver)
        thread = {"configurable": {"thread_id": "ticket-81"}}
        message = None if agent.get_state(thread).next else {"messages": [("user", "Refund order 7")]}
        state = agent.invoke(message, thread)
        print(
            state["__interrupt__"][0].value["message"]
            if "__interrupt__" in state
            else state["messages"][-1].text
        )
