"""Providers' models, through Pydantic AI's model layer, which is imported only when a model is made."""

from typing import TYPE_CHECKING, TypeAlias

from onceward.agent.models import Model
from onceward.agent.providers.model import AnthropicModel, OpenAIModel, ProviderModel

if TYPE_CHECKING:
    from pydantic_ai.models import Model as PydanticModel

AnyModel: TypeAlias = "str | Model | PydanticModel"

__all__ = ["AnthropicModel", "AnyModel", "OpenAIModel", "ProviderModel", "resolve_model"]


def resolve_model(model: AnyModel) -> Model:
    """A function stands for itself. Whether it is async shows in what it returns."""
    if not callable(model):
        model = ProviderModel(model)
    # A subclass may have put its own code round the call.
    if isinstance(model, ProviderModel) and type(model).__call__ is ProviderModel.__call__:
        return model.acall
    return model
