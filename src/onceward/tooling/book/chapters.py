"""What the source says about one rule: what enforces it, what answers for it, and the faults aimed at it."""

import ast
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from attrs import Factory, evolve, frozen

from onceward.contracts.registry import CONTRACTS
from onceward.spec.declarations import Spec
from onceward.spec.rules import Rule
from onceward.tooling import prove
from onceward.tooling.book import core
from onceward.tooling.book.core import CoreRule
from onceward.tooling.book.listings import Listings
from onceward.tooling.mutants.catalogue import Mutant
from onceward.tooling.traceability import Place, in_product, place_of


@frozen
class Chapter:
    spec: Spec[Any]
    rule: Rule[Any]
    invariant: Place | None  # None if its source cannot be had.
    enforcers: list[Place]  # In the model.
    in_core: CoreRule | None = None
    simulated_in: list[str] = Factory(list)  # The specs whose workloads it judges, if it is no model's rule.
    in_kernel: list[Place] = Factory(list)
    contracts: list[Place] = Factory(list)
    kernel_faults: list[Mutant] = Factory(list)
    model_faults: list[Mutant] = Factory(list)

    @property
    def title(self) -> str:
        return self.rule.invariant.__name__.replace("_", " ").strip().capitalize() or self.rule.id

    @property
    def is_simulated(self) -> bool:
        return bool(self.simulated_in)

    @property
    def is_refinement(self) -> bool:
        return core.is_refinement(self.rule)

    @property
    def has_guards(self) -> bool:
        """Some function of the model can be said to enforce it, and not only the model as a whole."""
        return not (self.is_simulated or self.is_refinement or self.rule.leads_to)

    @property
    def topic(self) -> str:
        """What the file that states the rule says of itself."""
        module = sys.modules.get(self.rule.invariant.__module__)
        return ((module and module.__doc__) or "").strip().partition("\n")[0]


def chapter(spec: Spec[Any], rule: Rule[Any], listings: Listings, invariants: Sequence[Place]) -> Chapter:
    """`invariants` are those of every rule, which enforce nothing."""
    invariant = listings.place_of(rule.invariant)
    # A rule with no id goes by its function's name, which may be any word.
    cited = listings.citing(rule.id) if rule.id != rule.invariant.__name__ else []
    enforcers = [it for it in cited if it not in invariants and it.file != core.FILE]
    if invariant:
        enforcers.sort(key=lambda place: place.file != invariant.file)
        parts = [without_docstring(invariant.source), *_helpers(invariant, listings)]
        return Chapter(spec, rule, invariant._replace(source="\n\n\n".join(parts)), enforcers)
    return Chapter(spec, rule, None, enforcers)


def with_our_kernel(it: Chapter, kernel_faults: Sequence[Mutant], model_faults: Sequence[Mutant]) -> Chapter:
    rule_id = it.rule.id
    return evolve(
        it,
        in_kernel=in_product(rule_id),
        contracts=[
            place_of(each) for each in prove.contracts(it.spec.name).values() if rule_id in CONTRACTS[each]
        ],
        kernel_faults=[fault for fault in kernel_faults if fault.rule == rule_id],
        model_faults=[fault for fault in model_faults if fault.rule == rule_id],
    )


def _helpers(invariant: Place, listings: Listings) -> list[str]:
    """The private functions and tables without which it cannot be read."""
    used = set(re.findall(r"(?<![\w.])_\w+", invariant.source)) - {invariant.name}
    return [it.source for it in listings.places(invariant.file) if it.name in used]


def without_docstring(source: str) -> str:
    """The page has just given it, as the rule's text and reason."""
    with suppress(SyntaxError):  # A lambda's lines need not stand alone.
        function = ast.parse(source).body[0]
        if isinstance(function, ast.FunctionDef) and ast.get_docstring(function):
            lines, docstring = source.split("\n"), function.body[0]
            return "\n".join([*lines[: docstring.lineno - 1], *lines[docstring.end_lineno :]])
    return source
