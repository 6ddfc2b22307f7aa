"""What `from onceward import ...` offers for agents. It is loaded only when one of these is asked for."""

from onceward.agent.agent import Agent, Node, Workflow
from onceward.agent.conversations.reading import Exchange
from onceward.agent.images import Image
from onceward.agent.log.notes import Answer
from onceward.agent.models import ContextOverflow, Message, ModelError, Reply, Request, ToolCall, ToolSpec
from onceward.agent.operating.history import Event
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.providers import AnthropicModel, OpenAIModel, ProviderModel
from onceward.agent.runs import Runs
from onceward.agent.streaming import StreamEvent
from onceward.agent.tools.mcp import MCPTools
from onceward.agent.tools.tool import Tool, tool

__all__ = [
    "Agent",
    "Answer",
    "AnthropicModel",
    "CallStatus",
    "ContextOverflow",
    "Event",
    "Exchange",
    "Image",
    "MCPTools",
    "Message",
    "ModelError",
    "Node",
    "OpenAIModel",
    "Outcome",
    "ProviderModel",
    "Reply",
    "Request",
    "Runs",
    "StreamEvent",
    "Tool",
    "ToolCall",
    "ToolSpec",
    "Workflow",
    "tool",
]
