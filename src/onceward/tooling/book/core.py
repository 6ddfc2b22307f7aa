"""The core, `model/core.py`, with which our own book opens."""

from functools import cache
from inspect import cleandoc
from typing import Any

from attrs import frozen

from onceward.model import core
from onceward.spec.rules import Rule, RuleBook
from onceward.tooling.traceability import Place, place_of

FILE = "model/core.py"
CONTRACTS = "contracts/core.py"


@frozen
class CoreRule:
    id: str
    text: str
    reason: str
    place: Place
    is_headline: bool  # Or else it follows from those.


def paragraphs() -> list[str]:
    """What the core says of itself, after its first line."""
    return cleandoc(core.__doc__ or "").split("\n\n")[1:]


@cache
def core_rules() -> dict[str, CoreRule]:
    """In the core's own words, which are written as any rule's are."""
    declare = RuleBook[Any]().rule()
    functions: list[Any] = [*core.RULES.values(), *core.CONSEQUENCES.values()]
    stated = map(declare, functions)
    return {
        it.id: CoreRule(it.id, it.text, it.reason, place_of(it.invariant), it.id in core.RULES)
        for it in stated
    }


def is_refinement(rule: Rule[Any]) -> bool:
    """It says that a full model's steps are the core's."""
    return rule.invariant.__module__.endswith(".refinement")
