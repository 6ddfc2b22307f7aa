"""The manual's promises, as rules over what the outside world saw. The simulation checks them."""

from onceward.model.promises import (  # noqa: F401
    approvals,
    calls,
    conversations,
    costs,
    endings,
    feeds,
    guards,
    models,
    operating,
    payments,
    permits,
    prompts,
    services,
    stores,
)
from onceward.model.promises.book import BOOK, LAYERS, breaches

__all__ = ["BOOK", "LAYERS", "breaches"]
