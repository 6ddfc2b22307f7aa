"""The classes by which a user names a provider's model, with its settings and its price."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

from onceward.agent.loops import background_loop
from onceward.agent.models import Reply, Request
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.errors import InvalidInput

if TYPE_CHECKING:
    from pydantic_ai.models import Model as PydanticModel

Price = Mapping[str, Amount]  # Dollars for a million tokens of each kind.
_WANTED = (
    '"PROVIDER:MODEL" (such as "openai:MODEL"), a Pydantic AI model, or a function from Request to Reply'
)


class ProviderModel:
    """`model` is "PROVIDER:MODEL" or a Pydantic AI `Model`, and `settings` are its `ModelSettings`."""

    def __init__(self, model: "str | PydanticModel", *, price: Price | None = None, **settings: Any):
        provider, _, name = model.partition(":") if isinstance(model, str) else ("", "", "")
        if not ((provider and name) or hasattr(model, "request_stream")):
            inputs.reject("model", _WANTED, model)
        with _needing(provider if provider in ("openai", "anthropic") else "pydantic-ai"):
            from onceward.agent.providers import lookup
            from onceward.agent.providers.caller import Caller
            from onceward.agent.providers.settings import check

            check(settings)
            found = lookup.by_name(provider, name) if isinstance(model, str) else model
        self.acall = Caller(found, settings, price)
        self.name = self.acall.name

    def __call__(self, request: Request) -> Reply:
        """For a function of your own that wraps this model. In an async one, await `acall`."""
        call = asyncio.run_coroutine_threadsafe(self.acall(request), background_loop("onceward-models"))
        try:
            return call.result()
        finally:
            call.cancel()

    def __repr__(self) -> str:
        return repr(self.acall)

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        return self.acall.estimate_usd(input_tokens, output_tokens)


class _SdkModel(ProviderModel):
    _sdk: ClassVar[str]

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_retries: int | None = None,
        timeout: float | None = None,
        client: Any = None,
        price: Price | None = None,
        **keywords: Any,
    ):
        """`keywords` go into every request as they are, such as `temperature=0`.

        `client` is an SDK client of your own, in place of the four options before it.
        """
        options = {"base_url": base_url, "api_key": api_key, "max_retries": max_retries, "timeout": timeout}
        stated = {option: value for option, value in options.items() if value is not None}
        if client is not None and stated:
            raise InvalidInput("invalid-argument", f"client= takes the place of {', '.join(options)}")
        with _needing(self._sdk):
            from onceward.agent.providers.lookup import BUILDERS

            model = BUILDERS[self._sdk](inputs.identifier("a model's name", name), client, stated, keywords)
        super().__init__(model, price=price)


class OpenAIModel(_SdkModel):
    """A model at OpenAI or, with `base_url`, at any compatible server."""

    _sdk = "openai"


class AnthropicModel(_SdkModel):
    """A model at Anthropic."""

    _sdk = "anthropic"


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if extra == "pydantic-ai" and not (error.name or "").startswith(("pydantic_ai", "httpx2")):
            raise  # Pydantic AI has named the extra that this provider needs.
        raise ImportError(f"this model needs an extra: pip install 'onceward[{extra}]'") from error
