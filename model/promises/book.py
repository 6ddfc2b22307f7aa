"""How a promise is written down: a rule that is true of a whole episode, and says where it is not."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import unwrap

from onceward.model.promises.ledger import Ledger, Sighting
from onceward.spec.rules import Rule, RuleBook

Breaches = Iterable[Sighting]
AGENTS, DRIVER, KERNEL = ("agent",), ("driver",), ("authority",)
BOTH = AGENTS + KERNEL

BOOK = RuleBook[Ledger]()
LAYERS: dict[str, tuple[str, ...]] = {}  # By rule.


def promise(
    layers: tuple[str, ...], hard_case: str, witness: Callable[[Ledger], object]
) -> Callable[[Callable[[Ledger], Breaches]], Rule[Ledger]]:
    """Above a function that yields each breach: its moment, and what went wrong."""

    def declare(find: Callable[[Ledger], Breaches]) -> Rule[Ledger]:
        rule = BOOK.rule(hard_case, witness)(wraps(find)(lambda ledger: not any(find(ledger))))
        LAYERS[rule.id] = layers
        return rule

    return declare


def breaches(rule: Rule[Ledger], ledger: Ledger) -> list[Sighting]:
    """The earliest first."""
    return sorted(unwrap(rule.invariant)(ledger))
