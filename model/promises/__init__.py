"""The manual's promises, as rules over what the outside world saw. The simulation checks them."""

from onceward.model.promises import approvals, calls, costs, endings, permits, prompts, stores  # noqa: F401
from onceward.model.promises.book import BOOK, LAYERS, breaches

__all__ = ["BOOK", "LAYERS", "breaches"]
