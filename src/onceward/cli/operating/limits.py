"""A limit as an operator types it: `tokens=9000`."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Shown, whose_budget

_LIMIT = re.compile(r"(\w+)=(?:(\d+(?:_\d+)*(?:\.\d+)?)|none)", re.ASCII)


def parse(text: str) -> dict[str, Decimal | None]:
    if (found := _LIMIT.fullmatch(text)) is None:
        inputs.reject("LIMIT", "a dimension and its new limit, such as tokens=9000 or usd=2.50", text)
    whose_budget("limits", found[1])
    return {found[1]: None if found[2] is None else Decimal(found[2])}


def suggestions(used: Mapping[str, Shown], limits: Mapping[str, Shown], detail: str) -> Iterator[str]:
    """For each limit that is spent, or that `detail` says a reserve would pass: one that is twice as high."""
    for name, limit in limits.items():
        if used[name] >= limit or detail.startswith(f"{name} "):
            amount = 2 * max(used[name], limit) or 1
            yield f"{name}={Decimal(str(amount)):f}"
