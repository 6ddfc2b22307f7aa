"""What `from onceward import ...` offers for agents. It is loaded only when one of these is asked for."""

from onceward.runner.agent.agent import Agent, Node, Workflow
from onceward.runner.agent.models import (
    ContextOverflow,
    Message,
    ModelError,
    Reply,
    Request,
    ToolCall,
    ToolSpec,
)
from onceward.runner.agent.notes import Answer
from onceward.runner.agent.outcomes import CallStatus, Outcome
from onceward.runner.agent.providers import AnthropicModel, OpenAIModel
from onceward.runner.agent.runs import Runs
from onceward.runner.agent.story import Event
from onceward.runner.agent.tools import Tool, ToolContext, ToolError, tool

__all__ = [
    "Agent",
    "Answer",
    "AnthropicModel",
    "CallStatus",
    "ContextOverflow",
    "Event",
    "Message",
    "ModelError",
    "Node",
    "OpenAIModel",
    "Outcome",
    "Reply",
    "Request",
    "Runs",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolSpec",
    "Workflow",
    "tool",
]
