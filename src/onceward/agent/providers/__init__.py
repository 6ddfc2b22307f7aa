"""Models behind the official SDKs. An SDK is imported when its model is made, and not before."""

from onceward.agent.models import Model
from onceward.agent.providers.anthropic import AnthropicModel
from onceward.agent.providers.openai import OpenAIModel
from onceward.kernel.authority import inputs

PROVIDERS: dict[str, type[OpenAIModel | AnthropicModel]] = {
    "openai": OpenAIModel,
    "anthropic": AnthropicModel,
}

__all__ = ["AnthropicModel", "OpenAIModel", "resolve_model"]


def resolve_model(model: str | Model) -> Model:
    """A callable stands for itself. Whether it is async shows in what it returns."""
    if callable(model):
        return model
    provider, _, name = model.partition(":") if isinstance(model, str) else ("", "", "")
    if provider not in PROVIDERS or not name:
        inputs.reject("model", '"openai:MODEL", "anthropic:MODEL" or a function from Request to Reply', model)
    return PROVIDERS[provider](name)
