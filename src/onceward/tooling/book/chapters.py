"""What the source says about one rule: what enforces it, what answers for it, and the faults aimed at it."""

import ast
import sys
from collections.abc import Sequence
from typing import Any

from attrs import frozen

from onceward.contracts.registry import CONTRACTS
from onceward.spec.declarations import Layer
from onceward.spec.rules import Rule
from onceward.tooling import prove
from onceward.tooling.mutants.catalogue import Mutant
from onceward.tooling.traceability import Place, citing, in_model, in_product, place_of, places


@frozen
class Chapter:
    layer: Layer
    rule: Rule[Any]
    invariant: Place
    enforcers: list[Place]  # In the model.
    counterparts: list[Place]
    contracts: list[Place]
    kernel_faults: list[Mutant]
    model_faults: list[Mutant]

    @property
    def title(self) -> str:
        return self.invariant.name.replace("_", " ").capitalize()

    @property
    def topic(self) -> str:
        """What the file that states the rule says of itself."""
        return (sys.modules[self.rule.invariant.__module__].__doc__ or "").partition("\n")[0]


def chapter(
    layer: Layer, rule: Rule[Any], kernel_faults: Sequence[Mutant], model_faults: Sequence[Mutant]
) -> Chapter:
    invariant, invariants = in_model(rule), {in_model(it) for it in layer.book.rules.values()}
    enforcers = [place for place in citing(rule.id, "model") if place not in invariants]
    return Chapter(
        layer,
        rule,
        invariant._replace(
            source="\n\n\n".join([_without_docstring(invariant.source), *_helpers(invariant)])
        ),
        sorted(enforcers, key=lambda place: place.file != invariant.file),
        in_product(rule.id),
        [place_of(it) for it in prove.contracts(layer).values() if rule.id in CONTRACTS[it]],
        [fault for fault in kernel_faults if fault.rule == rule.id],
        [fault for fault in model_faults if fault.rule == rule.id],
    )


def _helpers(invariant: Place) -> list[str]:
    """The private functions and tables without which it cannot be read."""
    used = {node.id for node in ast.walk(ast.parse(invariant.source)) if isinstance(node, ast.Name)}
    return [it.source for it in places(invariant.file) if it.name in used and it.name.startswith("_")]


def _without_docstring(source: str) -> str:
    """The page has just given it, as the rule's text and reason."""
    function = ast.parse(source).body[0]
    assert isinstance(function, ast.FunctionDef)
    lines, docstring = source.split("\n"), function.body[0]
    return "\n".join([*lines[: docstring.lineno - 1], *lines[docstring.end_lineno :]])
