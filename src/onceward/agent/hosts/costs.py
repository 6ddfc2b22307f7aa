"""What a model call holds of the run's budget while it runs, and what it is charged."""

from decimal import Decimal
from math import ceil
from typing import NamedTuple

from onceward.agent.hosts.past import Fit
from onceward.agent.hosts.pending import Pending
from onceward.agent.models import Model, ModelError, Reply, name_of
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, parse_amounts, shown
from onceward.kernel.authority.state import Entry, Refusal
from onceward.kernel.driver.context.memory import estimate_tokens
from onceward.kernel.errors import InvalidInput

ROOM_FOR_A_REPLY = 1024  # Tokens.
_MAX_COUNT = 2**32 - 1


class Cost(NamedTuple):
    tokens: int | None
    usd: Amount | None
    is_partial: bool  # The call may have cost more.

    @property
    def usage(self) -> dict[str, Amount]:
        return {"tokens": self.tokens or 0, **({"usd": self.usd} if self.usd else {})}


def limits_usd(pending: Pending) -> bool:
    return "usd" in pending.run.subject.charter.limits


def refusal(pending: Pending) -> Refusal | None:
    """A provider's model is refused before it is asked. A function can only be judged by its reply."""
    model = pending.definition.model
    if limits_usd(pending) and hasattr(model, "estimate_usd") and _estimate(model, 1, 1) is None:
        example = 'price={"input": 3, "output": 15}'
        return Refusal(
            "model-error",
            f"the run has a usd limit, and the price of {model!r} is not known: state it in dollars for a "
            f"million tokens, as in ProviderModel(MODEL, {example})",
        )
    return None


def reserve(pending: Pending, entry: Entry | None, fit: Fit | None) -> dict[str, Amount]:
    """A guess never refuses a call that has the budget to itself. It only keeps others from sharing it."""
    if entry and entry.hold:
        return {name: shown(name, held) for name, held in entry.hold.items()}
    subject, stated = pending.run.subject, pending.definition.reserve_tokens
    size, limits = pending.state.progress.context_tokens, subject.charter.limits
    if fit and limits.keys() & {"tokens", "usd"}:
        size += fit(pending.definition.max_context_tokens, size).tokens
    guesses = {"tokens": size + ROOM_FOR_A_REPLY}
    if "usd" in limits:
        guesses |= parse_amounts(
            "usd", {"usd": _estimate(pending.definition.model, size, ROOM_FOR_A_REPLY) or 0}
        )
    held = {
        name: shown(
            name, max(1, min(guess, limits[name] - subject.used.get(name, 0) - subject.held.get(name, 0)))
        )
        for name, guess in guesses.items()
        if name in limits
    }
    return held | {"tokens": stated} if stated else held


def of_a_reply(model: Model, reply: Reply, context_tokens: int, *, needs_usd: bool) -> Cost:
    """With an estimate for what the model does not say. Raises `ModelError` if `usd` cannot be told."""
    tokens, usd = count(reply.tokens), _usd(reply.usd)
    is_partial = reply.usage_unknown or tokens is None or (needs_usd and usd is None)
    output_tokens = count(reply.output_tokens) or estimate_tokens(inputs.storable_text(str(reply.text or "")))
    tokens = context_tokens + output_tokens if tokens is None else tokens
    if usd is None:
        usd = _estimate(model, max(tokens - output_tokens, 0), output_tokens)
    if usd is None and needs_usd:
        problem = f"the run has a usd limit, and {name_of(model)} did not say what its reply cost"
        raise ModelError(f"{problem}: return Reply(usd=...), with 0 if it is free", tokens=tokens)
    return Cost(tokens, usd, is_partial)


def of_an_error(error: ModelError, *, needs_usd: bool) -> Cost:
    tokens, usd = count(error.tokens), _usd(error.usd)
    return Cost(tokens, usd, tokens is None or (needs_usd and tokens > 0 and usd is None))


def count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MAX_COUNT:
        return None
    return ceil(value)


def _usd(value: Amount | None) -> Amount | None:
    """None for what is no amount."""
    if value is None:
        return None
    try:
        parse_amounts("usd", {"usd": value})
    except InvalidInput:
        return None
    return value


def _estimate(model: Model | None, input_tokens: int, output_tokens: int) -> Decimal | None:
    estimate = getattr(model, "estimate_usd", None)
    return estimate(input_tokens, output_tokens) if estimate else None
