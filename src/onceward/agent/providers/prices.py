"""What a call costs: at the user's price, or else by the table that comes with genai-prices."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Context, Decimal, localcontext

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import parse_amounts, shown

_KINDS = ("input", "output", "cache_read", "cache_write")


class Prices:
    def __init__(self, models: Sequence[Model], stated: Mapping[str, object] | None):
        self._models = models
        self._stated = None if stated is None else _checked(stated)

    def of(self, response: ModelResponse) -> Decimal | None:
        """A server may answer under a name that the table lacks, and then the name asked for serves."""
        if self._stated is None and response.usage.cost is not None:
            return response.usage.cost  # A gateway has said what it charged.
        for name in (response.model_name, *(it.model_name for it in self._models if len(self._models) == 1)):
            if (cost := self._cost(replace(response, model_name=name))) is not None:
                return cost
        return self._dearest(response.usage)

    def estimate(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        return self._dearest(RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens))

    def _dearest(self, usage: RequestUsage) -> Decimal | None:
        """None unless every model that may answer has a price."""
        costs = [
            self._cost(
                ModelResponse(
                    [],
                    usage=usage,
                    model_name=it.model_name,
                    provider_name=it.system,
                    provider_url=it.base_url,
                )
            )
            for it in self._models
        ]
        return None if None in costs else max(it or Decimal(0) for it in costs)

    def _cost(self, response: ModelResponse) -> Decimal | None:
        with localcontext(Context()):  # The program's own may round, or raise.
            if self._stated is not None:
                return _at(self._stated, response.usage)
            with suppress(LookupError, ValueError):
                found = response.cost()
                # The table lists some models with no price at all, which does not make them free.
                return (
                    found.total_price
                    if any(it is not None for it in vars(found.model_price).values())
                    else None
                )
        return None


def _checked(stated: Mapping[str, object]) -> dict[str, Decimal]:
    if not {"input", "output"} <= inputs.mapping("price", stated, _KINDS).keys():
        inputs.reject("price", 'dollars for a million tokens, such as {"input": 3, "output": 15}', stated)
    amounts = {
        kind: parse_amounts(f"price[{kind!r}]", {"usd": stated.get(kind, stated["input"])}) for kind in _KINDS
    }
    return {kind: Decimal(shown("usd", it.get("usd", 0))) for kind, it in amounts.items()}


def _at(price: Mapping[str, Decimal], usage: RequestUsage) -> Decimal:
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    counts = (max(usage.input_tokens - read - written, 0), usage.output_tokens, read, written)
    return sum((price[kind] * count for kind, count in zip(_KINDS, counts, strict=True)), Decimal(0)) / 10**6
