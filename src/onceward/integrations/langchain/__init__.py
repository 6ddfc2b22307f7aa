"""Middleware that guards each tool call of a LangChain agent, or of a LangGraph `ToolNode`."""

from importlib.util import find_spec

if find_spec("langchain") is None:
    raise ModuleNotFoundError("this needs LangChain: pip install 'onceward[langchain]'", name="langchain")

from onceward.integrations.langchain.calls import tool_context
from onceward.integrations.langchain.middleware import GuardMiddleware
from onceward.integrations.langchain.policy import ToolPolicy

__all__ = ["GuardMiddleware", "ToolPolicy", "tool_context"]
