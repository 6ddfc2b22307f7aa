"""Models behind the official SDKs. An SDK is imported when its model is made, and not before."""

from onceward.runner.agent.providers.anthropic import AnthropicModel
from onceward.runner.agent.providers.openai import OpenAIModel

PROVIDERS: dict[str, type[OpenAIModel | AnthropicModel]] = {
    "openai": OpenAIModel,
    "anthropic": AnthropicModel,
}

__all__ = ["PROVIDERS", "AnthropicModel", "OpenAIModel"]
